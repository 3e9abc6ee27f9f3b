"""Chosen prediction times, splits by date, own baselines and durations, from the command line. All data is made up."""

import numpy as np
import pandas as pd
import pytest

TINY = "--dim 8 --max-steps 1"


@pytest.fixture
def events():
    rng = np.random.default_rng(0)
    drawn = {"subject": rng.integers(150, size=900), "minute": rng.integers(200 * 1_440, size=900)}
    return pd.DataFrame(drawn).assign(code=rng.choice(["a", "b"], 900), value=rng.normal(50, 5, 900).round(1))


def test_fixed_dates_a_split_by_date_and_a_file_of_scores(workspace, run, events):
    events.assign(time=pd.Timestamp("2020-01-01") + pd.to_timedelta(events.pop("minute"), "min")).to_csv(
        "e.csv", index=False
    )
    pd.DataFrame({"subject": range(150), "rfm": range(150)}).to_csv("scores.csv", index=False)
    task = "--outcome no_visit --horizon 28D --at 2020-03-01,2020-04-01,2020-05-01,2020-06-01"
    run(f"evaluate e.csv {task} --split 2020-05-01 --baselines-from scores.csv {TINY} --out report")
    assert pd.read_csv("report/periods.csv")["period"].tolist() == ["All", "2020-05", "2020-06"]
    own = pd.read_parquet("report/predictions.parquet").query("features == 'rfm'")
    assert abs(own["score"].corr(own["subject"].astype(int))) == pytest.approx(1)


def test_durations_from_a_file_to_risks(workspace, run, refused, events):
    clock = (events["minute"] // 60).astype(str) + ":" + (events["minute"] % 60).astype(str).str.zfill(2)
    events = events.drop(columns="minute").assign(since=clock)
    events.to_csv("icu.csv", index=False)
    events.assign(value=1_000 * events["value"]).to_csv("shifted.csv", index=False)
    stays = events[["subject"]].drop_duplicates().assign(prediction_time="2400:00")
    stays.assign(label=stays["subject"] % 3 == 0, saps=stays["subject"] % 3).to_csv("stays.csv", index=False)
    read = "--time since --value value"
    tuning = "--risk --risk-steps 1 --risk-set members=2"
    done = run(
        f"evaluate icu.csv {read} --cohort stays.csv --horizon 30D --baselines saps {TINY} {tuning} --out report"
    )
    assert "loses to the best baseline, saps: AUROC" in " ".join(done.out.split())

    run(f"predict report/model icu.csv {read} --at stays.csv --explain why.csv --out risks.csv")
    assert (pd.to_timedelta(pd.read_csv("risks.csv")["prediction_time"]) == pd.Timedelta(days=100)).all()
    assert pd.to_numeric(pd.read_csv("why.csv")["value"], errors="coerce").dropna().isin(events["value"]).all()
    run(f"predict report/model icu.csv {read} --at 2400h --explain why.csv --out risks.csv")
    entry = pd.to_timedelta(clock + ":00").groupby(events["subject"]).min()
    times = pd.to_timedelta(pd.read_csv("risks.csv", index_col="subject")["prediction_time"]).sort_index()
    assert times.tolist() == (entry + pd.Timedelta(days=100)).tolist()
    assert "--allow-shift" in refused(f"predict report/model shifted.csv {read} --out other.csv")
    run(f"predict report/model shifted.csv {read} --allow-shift --out other.csv")

"""Cohorts at chosen times, and times that are durations. All data is made up."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from cycle_repr import CycleEncoder, InputError, RiskModel, build_cohort, evaluate, read_events, stream_events

pytestmark = pytest.mark.filterwarnings("ignore:.*unknown to the model", "ignore:The test cases come from")

START, DAY, HOUR = pd.Timestamp("2020-01-01"), pd.Timedelta(days=1), pd.Timedelta(hours=1)
END = START + 200 * DAY


def histories(seed):
    rng = np.random.default_rng(seed)
    drawn = {"subject": rng.integers(40, size=300), "time": START + rng.integers(200, size=300) * DAY}
    return pd.DataFrame(drawn).assign(code=rng.choice(["a", "x"], 300, p=[0.9, 0.1]))


def by_hand(own, now, outcome, observed):
    """One row's label, or None if it is left out."""
    inside = own[(own["time"] > now + 5 * DAY) & (own["time"] <= now + 33 * DAY)]
    if own["time"].min() > now or (now + 33 * DAY > END if observed else inside.empty):
        return None
    if outcome == "no_visit":
        return inside.empty
    return None if own.loc[own["code"] == "x", "time"].min() <= now + 5 * DAY else (inside["code"] == "x").any()


@pytest.mark.parametrize(("outcome", "observed"), [("no_visit", True), ("x", True), ("x", False)])
@pytest.mark.parametrize("at", [["2020-02-01", "2020-04-01", "2020-07-01"], [timedelta(0), "3w"]])
def test_labels_agree_with_brute_force(outcome, observed, at):
    events, expected = histories(0), []
    for subject, own in events.groupby("subject"):
        for one in [at] if isinstance(at, str) else at:
            is_date = str(one).startswith("2020")
            now = pd.Timestamp(one) if is_date else own["time"].min() + pd.Timedelta(21 * DAY if one == "3w" else one)
            if (label := by_hand(own, now, outcome, observed)) is not None:
                expected.append([subject, now, label])
    cohort = build_cohort(events, outcome, gap="5D", horizon="28D", at=at, observed_until=END if observed else None)
    assert cohort.to_numpy().tolist() == expected
    assert cohort.attrs["attrition"][0]["step"] == "Every prediction time"


def test_a_chosen_date_does_not_move_the_end_of_the_data():
    cohort = build_cohort(histories(0), "no_visit", horizon="28D", at="2020-03-01,2020-07-10,2021-01-01")
    assert set(cohort["prediction_time"]) == {pd.Timestamp("2020-03-01")}


def test_entry_is_the_admission_and_a_stay_is_no_time_to_ask_about_a_return():
    stays = {"subject": [1, 2], "visit_start": START, "time": [START + DAY, START + 9 * DAY], "code": "a"}
    cohort = build_cohort(pd.DataFrame(stays), "no_visit", horizon="28D", at="48h", observed_until=END)
    assert cohort.to_numpy().tolist() == [[1, START + 2 * DAY, True]]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (lambda time: time.dt.day_of_year, {"at": "48h"}, "these are numbers"),
        (lambda time: time, {"at": 48}, "neither dates"),
        (lambda time: time, {"at": []}, "neither dates"),
        (lambda time: time, {"at": "-2h"}, "neither dates"),
        (lambda time: time, {"at": "2019-01-01"}, "Nobody has had a visit by"),
        (lambda time: time, {"at": "2020-03-01T00:00+09:00"}, "have a time zone"),
        (lambda time: time, {"at": "48h", "protocol": "paper"}, "chooses its own prediction times"),
        (lambda time: time + 40_000 * DAY, {"at": "2130-01-01"}, "dates are shifted"),
        (lambda time: time - START, {"at": "2020-03-01"}, "are dates, but the events' times are durations"),
    ],
)
def test_times_that_mean_nothing_are_refused(times, options, message):
    events = histories(0)
    with pytest.raises(InputError, match=message):
        build_cohort(events.assign(time=times(events["time"])), "x", **options)


@pytest.mark.parametrize(
    "spelled", [["00:00", "47:35", "120:00"], ["0:00:00", "47:35:00", "120:00:00"], ["0min", "2855 minutes", "5 days"]]
)
def test_durations_are_read_as_they_are_written(spelled, tmp_path):
    expected = [0 * HOUR, 47 * HOUR + pd.Timedelta(minutes=35), 5 * DAY]
    pd.DataFrame({"subject": 1, "since_admission": spelled, "code": "a"}).to_csv(tmp_path / "icu.csv", index=False)
    events = read_events(tmp_path / "icu.csv", time="since_admission")
    assert events["time"].tolist() == expected
    assert next(stream_events(tmp_path / "icu.csv", time="since_admission"))["time"].tolist() == expected
    events.to_csv(tmp_path / "again.csv", index=False)
    events.to_parquet(tmp_path / "again.parquet")
    for source in (events, tmp_path / "again.csv", tmp_path / "again.parquet"):
        assert read_events(source)["time"].tolist() == expected


def test_a_whole_number_of_days_is_a_moment_and_not_a_date():
    deaths = pd.DataFrame({"subject": [1, 2, 3], "time": [2 * DAY, 3 * DAY, 4 * DAY - pd.Timedelta("1s")]})
    events = pd.concat([deaths.assign(time=0 * DAY, code="a"), deaths.assign(code="death")])
    cohort = build_cohort(events, "death", horizon="24h", at="48h")
    assert cohort.to_numpy().tolist() == [[2, 48 * HOUR, True], [3, 48 * HOUR, False]]
    with pytest.raises(InputError, match="not observed for the whole window"):
        build_cohort(events, "death", horizon="25h", at="48h", observed_until="72h")
    with pytest.raises(InputError, match="the data has no last date"):
        build_cohort(events, "no_visit", horizon="24h")


def test_durations_go_through_a_model_and_come_back_as_durations(tmp_path):
    events = histories(0).assign(time=lambda table: table["time"] - START)
    cohort = build_cohort(events, "no_visit", horizon="20D", at=["30D", "60D"], observed_until="200D")
    model = RiskModel(CycleEncoder(dim=8, max_steps=1), max_steps=1, settings={"members": 2})
    report = evaluate(events, cohort, model, resamples=20, label_counts=[], fit_params={"progress": False})
    assert report.predictions["prediction_time"].isin(cohort["prediction_time"]).all()
    assert "Rows are prediction times, not people" in " ".join(str(report).split())
    risks = report.model.predict(events, at=cohort)
    assert cohort.join(risks, on=["subject", "prediction_time"])["risk"].notna().all()
    why = report.model.explain(events, at=cohort[:1], by="visit")
    assert why["prediction_time"].eq(cohort["prediction_time"][0]).all()
    assert why.loc[why["kind"] == "visit", "feature"].str.contains("days").all()
    assert report.model.plot_explanation(events, at=cohort[:1]).axes[0].get_xlabel().startswith("Hours")
    with pytest.raises(InputError, match="are dates, but the events' times are durations"):
        report.model.predict(events, at=cohort.assign(prediction_time=START))

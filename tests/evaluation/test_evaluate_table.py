import json
import runpy
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

from cycle_repr import CoDi, InputError, evaluate_table, simulate_circles
from cycle_repr._studies.codi_protocol import read_tables

QUICK = {"max_steps": 2, "settings": {"width": 8}}


def test_an_unfitted_model_is_cloned_and_never_sees_the_held_out_rows(monkeypatch):
    table, seen, real = simulate_circles(300), [], CoDi.fit
    monkeypatch.setattr(CoDi, "fit", lambda self, rows: seen.append(rows) or real(self, rows, progress=False))
    model = CoDi(**QUICK)
    report = evaluate_table(table, model)
    assert not hasattr(model, "model_")
    assert report.model.training_["rows"] == len(seen[0]) == 200
    assert report.record["rows"] == {"train": 200, "held_out": 100, "synthetic": 200}
    assert list(report.scores.index) == ["synthetic", "independent columns", "training rows", "held-out rows"]
    assert report.scores["copies"][["training rows", "held-out rows"]].tolist() == [100, 0]
    assert report.scores.loc["independent columns", "shape"] == 0
    assert "could tell" in report.verdict


def test_fresh_rows_pass_and_copies_are_called_out():
    train, unseen, fresh = (simulate_circles(600, random_state=seed) for seed in range(3))
    good, bad = (evaluate_table(train, rows, held_out=unseen, target="x") for rows in (fresh, train[:300]))
    assert "couldn't tell" in good.verdict
    assert "R²" in good.verdict
    assert "not the same as private" in " ".join(repr(good).split())
    assert "memorising" not in repr(good)
    assert "100.0% of the synthetic rows equal a training row" in repr(bad)


def test_odd_columns_are_scored_and_users_text_stays_text(tmp_path):
    rng, n = np.random.default_rng(0), 90
    table = pd.DataFrame(
        {
            "<script>a</script>": rng.choice(["<script>b", r"$\nope{$", "=1+1"], n),
            "=when": (pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(rng.integers(400, size=n), "D")),
            "stay": pd.to_timedelta(rng.integers(99, size=n), "h"),
            ("a", 1): pd.Series(rng.integers(50, size=n), dtype="Int64").mask(rng.random(n) < 0.5),
            "grade": pd.Categorical(rng.choice(["a", "b", None], n)),
            "constant": 1,
            "nothing": np.nan,
        }
    )
    report = evaluate_table(table, CoDi(**QUICK), fit_params={"progress": False})
    page = report.save(tmp_path).read_text(encoding="utf-8")
    assert report.scores[:3].notna().all(axis=None)
    assert "<script" not in page
    assert "&lt;script&gt;a" in page
    assert "=" not in (tmp_path / "scores.csv").read_text()
    assert json.loads((tmp_path / "record.json").read_text(encoding="utf-8"))["target"] == "grade"


@pytest.mark.parametrize("columns", [["x"], ["circle"]])
def test_one_column_has_no_pairs_and_nothing_to_predict_from(columns):
    train, unseen, fresh = (simulate_circles(60, random_state=seed)[columns] for seed in range(3))
    report = evaluate_table(train, fresh, held_out=unseen)
    assert report.scores.loc["synthetic"].isna().to_dict() == {n: n in ("pairs", "utility") for n in report.scores}
    assert "<img" in report._repr_html_()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (20, {}, "10 rows to hold out"),
        (90, {"held_out": 2}, "a share between 0 and 1"),
        (90, {"random_state": 2**32}, "random_state must be a whole number from 0 to 4,294,967,295"),
        (90, {"synthetic": simulate_circles(20).assign(x=np.inf), "held_out": simulate_circles(20)}, "infinite"),
        (90, {"target": "z"}, "target names 'z', which is no column"),
        (90, {"held_out": simulate_circles(20)[["x", "y"]]}, "only one of the two has 'circle'"),
        (90, {"synthetic": "rows.csv"}, "must be a DataFrame or a model"),
        (90, {"synthetic": simulate_circles(20).assign(x="n"), "held_out": simulate_circles(20)}, "'x' doesn't hold"),
        (90, {"sensitive": "z"}, "sensitive names 'z', which is no column"),
        (90, {"sensitive": "x", "held_out": False}, "Attribute inference compares with held-out rows"),
        (90, {"ids": ["x", "y", "circle", "colour"]}, "Every column is named in ids"),
    ],
)
def test_mistakes_are_refused_before_training(rows, options, message, monkeypatch):
    monkeypatch.setattr(CoDi, "fit", None)
    with pytest.raises(InputError, match=message):
        evaluate_table(simulate_circles(rows), **{"synthetic": CoDi(), **options})


@pytest.mark.parametrize("name", ["cmc", "insurance"])
def test_scores_equal_those_of_the_reference_scorer(real_data, name):
    reference = real_data.parent / "benchmarks" / "tables.py"
    if not reference.exists():
        pytest.skip("needs the reference scorer beside the data")
    theirs, task = runpy.run_path(str(reference))["Benchmark"](name), read_tables(real_data / "tables")[name]
    assert task.train.index.equals(theirs.train.index)
    fake = CoDi(max_steps=30).fit(task.train, progress=False).sample(len(task.train))
    ours, expected = task.score(fake, with_relations=True), theirs.score(fake)
    assert ours.pop("nearer") == pytest.approx(expected.pop("nearer"), abs=0.005)  # ties are broken differently
    assert {measure: ours[measure] for measure in expected} == pytest.approx(expected, abs=0.001)


def test_the_split_hides_no_ids():
    with pytest.raises(InputError, match="'patient' looks like ids"):
        evaluate_table(simulate_circles(150).assign(patient=range(5_001, 5_151)), CoDi(**QUICK), held_out=0.7)


def test_a_few_dozen_rows_are_enough_to_fail():
    train, unseen = simulate_circles(58), simulate_circles(29, random_state=1)
    report = evaluate_table(train, train.assign(x=train["x"] + 1_000), held_out=unseen)
    assert report.scores.loc["synthetic", "detection"] > 0.95
    assert "memorising" not in repr(report)


def test_the_warning_about_rare_categories_comes_once():
    table = simulate_circles(150).assign(town=[f"town {i % 40}" for i in range(150)])
    with pytest.warns(UserWarning, match="Nothing is kept") as caught:
        evaluate_table(table, CoDi(**QUICK), fit_params={"progress": False})
    assert sum("Nothing is kept" in str(warning.message) for warning in caught) == 1


STEPS = np.random.default_rng(0).permutation(40)
DAYS = pd.Series(np.datetime64("2020-03-01", "us") + STEPS.astype("timedelta64[D]"))
PARIS = tz.gettz("Europe/Paris")


def test_extreme_values_are_scored_and_drawn(tmp_path):
    last = DAYS.mask(STEPS < 9, datetime(9999, 12, 31, 23, 59, 59))
    table = pd.DataFrame(
        {
            "open ended": last,
            "both ends": last.mask(STEPS > 30, datetime(1, 1, 1)),
            "date objects": [date(9999, 12, 31 - step % 20) for step in STEPS],
            "few dates": last.where(STEPS < 12, datetime(1, 1, 1)),
            "dateutil": DAYS.dt.tz_localize(PARIS),
            "zoned and late": last.dt.tz_localize("UTC"),
            "nanoseconds": DAYS.dt.as_unit("ns").mask(STEPS < 5, pd.Timestamp.max).mask(STEPS > 35, pd.Timestamp.min),
            "eons": pd.Series((STEPS * 10**15).astype("timedelta64[s]")),
            "integers": np.iinfo(np.int64).max - STEPS * 2**12,
            "tiny": STEPS * 5e-324,
            "outlier": np.where(STEPS == 0, 1e300, STEPS),
            "huge": (STEPS - 20) * 8e306,
        }
    )
    report = evaluate_table(table, table, held_out=table[::-1])
    assert report.record["numeric"] == list(table.columns.drop("few dates"))
    assert report.scores.loc["synthetic", ["shape", "pairs", "coverage", "copies"]].tolist() == [0, 0, 1, 100]
    assert report.scores.loc["synthetic", "utility"] > 0.5
    assert np.isfinite(report.scores[:3]).all(axis=None)
    assert "<img" in report.save(tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("real", "synthetic", "distance"),
    [
        (DAYS.dt.as_unit("ns"), DAYS.mask(STEPS >= 30, datetime(9999, 12, 31)), 25),
        (DAYS.dt.tz_localize(PARIS), DAYS.dt.tz_localize("Europe/Paris"), 0),
        (DAYS.dt.tz_localize(PARIS), DAYS.dt.tz_localize(PARIS).dt.tz_convert("Asia/Tokyo").astype(object), 0),
        (STEPS * 1e-9, np.where(STEPS >= 30, 1e29, STEPS * 1e-9), 25),
    ],
)
def test_a_column_may_differ_between_tables_in_unit_zone_and_size(real, synthetic, distance):
    real, synthetic = (pd.DataFrame({"step": STEPS, "value": column}) for column in (real, synthetic))
    report = evaluate_table(real, synthetic, held_out=real)
    assert report.columns.loc["value", "distance"] == pytest.approx(distance)
    assert "<img" in report._repr_html_()


def test_dates_with_and_without_a_zone_are_not_compared():
    real = pd.DataFrame({"when": DAYS})
    with pytest.raises(InputError, match="'when' doesn't hold numbers, or dates, in every table"):
        evaluate_table(real, real.assign(when=DAYS.dt.tz_localize(PARIS)), held_out=real)


def test_the_whole_table_decides_which_columns_are_accepted():
    """A label for every second row passes, and looks like free text in two thirds of the rows."""
    table = simulate_circles(120).assign(batch=[f"batch {i // 2}" for i in range(120)])
    with pytest.raises(InputError, match="'batch' looks like ids"):
        CoDi(**QUICK).fit(table.sample(80, random_state=0))
    with pytest.warns(UserWarning, match="batch"):
        CoDi(**QUICK).fit(table, progress=False)
    with pytest.warns(UserWarning, match="batch"):
        assert not evaluate_table(table, CoDi(**QUICK), fit_params={"progress": False}).alarm

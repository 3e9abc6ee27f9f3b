"""The summaries and the scope against brute force, and the faults that they mend. All data is simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from cycle_repr import CycleEncoder, InputError, RiskModel
from cycle_repr._events.events import check_events
from cycle_repr._risk.summaries import (
    ALL_CODES,
    FIRST_CODE,
    VISITS,
    learn_scope,
    learn_summaries,
    row_events,
    within_lookback,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*unknown to the model", "ignore:.*have no past")

START, HOUR, DAY = pd.Timestamp("2021-01-01"), pd.Timedelta(hours=1), pd.Timedelta(days=1)


def small_model(steps=80):
    encoder = CycleEncoder(dim=16, max_steps=20, settings={"visit_dim": 16, "width": 16, "precision": "float32"})
    return RiskModel(encoder, max_steps=steps, settings={"members": 2, "hidden": 32, "learning_rate": 0.02})


def by_hand(past, statistic, now):
    values, ages = past["value"].dropna(), now - past["time"]
    if statistic == "count":
        return len(past) or np.nan
    if statistic.startswith("since"):
        return (
            ages.sort_values()
            .reset_index(drop=True)
            .get({"since": 0, "since previous": 1}.get(statistic, len(ages) - 1), np.nan)
        )
    if values.empty:
        return np.nan
    of_values = {"last": values.iloc[-1], "least": values.min(), "greatest": values.max(), "mean": values.mean()}
    return (of_values | {"total": values.sum(), "change": values.iloc[-1] - values.iloc[0]})[statistic]


@pytest.mark.parametrize("seed", range(3))
def test_every_summary_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    drawn = {
        "subject": rng.integers(8, size=200),
        "time": rng.integers(60, size=200),
        "code": rng.choice(list("abc"), 200),
    }
    events = pd.DataFrame(drawn).assign(value=rng.choice([np.nan, -2, 0, 1.5, 7], 200)).drop_duplicates()
    at = pd.DataFrame({"subject": rng.integers(9, size=14), "prediction_time": rng.integers(-5, 70, 14)})
    summariser = learn_summaries(row_events(check_events(events), None), 60, None)
    found = summariser.transform(row_events(check_events(events), at)).toarray()
    assert summariser.columns["window"].nunique() == 4
    for row, (subject, now) in enumerate(at.to_numpy()):
        past = events[(events["subject"] == subject) & (events["time"] <= now)].sort_values(["time", "value"])
        of_code = {FIRST_CODE + k: past[past["code"] == code] for k, code in enumerate(summariser.codes)}
        of_code |= {VISITS: past.drop_duplicates("time"), ALL_CODES: past}
        expected = [
            by_hand(own[own["time"] > now - (window or np.inf)], statistic, now)
            for statistic, window, code in summariser.columns.to_numpy()
            for own in [of_code[code]]
        ]
        np.testing.assert_allclose(np.where(found[row] == 0, np.nan, found[row]), expected, atol=1e-5)


def test_one_mistyped_year_does_not_set_the_lookback():
    events = pd.DataFrame({"subject": range(2_000), "time": START, "code": "a"})
    events.loc[0, "time"] = pd.Timestamp("1921-01-01")
    rows = row_events(check_events(events), events[["subject"]].assign(prediction_time=START + 10 * DAY))
    assert learn_scope(rows).lookback / rows.unit == 10
    assert (within_lookback(rows, learn_scope(rows).lookback).stop - rows.first == 1).all()  # a last visit stays


def shoppers(size, seed=0):
    """Orders at steady rates for a year, and on the first of each month whether 28 days pass without one."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(size), rng.poisson(rng.gamma(2, 11, size)))
    time = START + pd.to_timedelta(rng.uniform(0, 365, len(subject)), "D").round("s")
    events = pd.DataFrame({"subject": subject, "time": time, "code": rng.integers(30, size=len(subject)).astype(str)})
    months = []
    for day in pd.date_range("2021-04-01", "2021-12-01", freq="MS"):
        known, back = events.loc[time <= day, "subject"].unique(), subject[(time > day) & (time <= day + 28 * DAY)]
        months.append(pd.DataFrame({"subject": known, "prediction_time": day, "label": ~np.isin(known, back)}))
    return events, pd.concat(months, ignore_index=True)


def test_risks_stay_level_as_histories_lengthen():
    events, cohort = shoppers(1_500)
    model, month = small_model(), cohort["prediction_time"].dt.month
    late = cohort[month >= 11]
    for tree_rounds in (1_500, 0):
        model.settings |= {"tree_rounds": tree_rounds}
        model.fit(events[events["time"] <= "2021-08-29"], cohort[month <= 8], progress=False)
        assert model.predict(events, at=late).mean() == pytest.approx(late["label"].mean(), rel=0.1)
        model.encoder = model.encoder_  # pretrained once


@pytest.fixture(scope="module")
def stays():
    """Readings at 72 odd times in two days. Death follows a low pressure, a high lactate and age."""
    rng, size = np.random.default_rng(0), 700
    subject, level = np.repeat(np.arange(size), 72), rng.normal(size=(3, size))
    admitted = START + pd.to_timedelta(rng.integers(10**6, size=size), "min")
    times = pd.DataFrame(
        {"subject": subject, "time": admitted[subject] + rng.integers(2_880, size=len(subject)) * HOUR / 60}
    )
    pressure = times.assign(code="SysBP", value=(120 - 15 * level[0, subject] + rng.normal(0, 5, len(subject))).round())
    lactate = times[::12].assign(code="Lactate", value=np.exp(0.5 + 0.4 * level[1, subject[::12]]).round(1))
    weight = times[::72].assign(code="Weight", value=rng.normal(80, 10, size).round())
    facts = {
        "age": (65 + 10 * level[2]).round(),
        "sex": rng.choice(["Female", "Male"], size),
        "Weight": rng.normal(80, 10, size).round(),
    }
    cohort = pd.DataFrame({"subject": range(size), "prediction_time": admitted + 48 * HOUR, **facts})
    return pd.concat([pressure, lactate, weight], ignore_index=True), cohort.assign(
        label=rng.random(size) < expit(level.sum(0) - 1)
    )


FACTS = ["age", "sex", "Weight"]


@pytest.fixture(scope="module")
def model(stays):
    events, cohort = stays
    return small_model().fit(events[events["subject"] < 500], cohort[:500], covariates=FACTS, progress=False)


def test_dense_histories_are_pooled_and_learned_from(model, stays):
    events, cohort = stays
    assert pd.Timedelta(microseconds=model.model_.scope.period) == 4 * HOUR
    assert roc_auc_score(cohort["label"][500:], model.predict(events, at=cohort[500:], covariates=FACTS)) > 0.75


def test_so_are_they_if_predictions_come_early_since_pretraining_reads_the_whole_stay(stays):
    events, cohort = stays
    early = cohort.assign(prediction_time=cohort["prediction_time"] - 36 * HOUR)
    assert pd.Timedelta(microseconds=learn_scope(row_events(check_events(events), early)).period) == HOUR


def test_a_pooled_past_holds_nothing_later_and_no_other_row_matters(model, stays):
    events, cohort = stays
    early = cohort[500:520].assign(prediction_time=cohort["prediction_time"] - 17.3 * HOUR)
    known = events[events["time"] <= events["subject"].map(early.set_index("subject")["prediction_time"])]
    together = model.predict(events, at=pd.concat([early, cohort[500:520]]), covariates=FACTS)
    np.testing.assert_allclose(model.predict(known, at=early, covariates=FACTS), together[:20], atol=1e-5)


@pytest.mark.parametrize(("code", "values"), [("SysBP", [95, 60, 30]), ("Lactate", [6, 12, 25])])
def test_ever_more_extreme_values_give_ever_higher_risks(model, stays, code, values):
    events, cohort = stays
    changed = (events.assign(value=events["value"].mask(events["code"] == code, value)) for value in values)
    risks = [model.predict(one, at=cohort[500:520], covariates=FACTS, allow_shift=True) for one in changed]
    assert (np.diff(logit(risks), axis=0) > 0.01).all()


SHIFTS = {
    "the value of the code 'Lactate' is missing in 100%": lambda e, c: (e.assign(value=np.nan), c),
    "the value of the code 'SysBP' is around 1.[12]": lambda e, c: (e.assign(value=1_000 * e["value"]), c),
    "the value of the code 'SysBP' is around 1[56]": lambda e, c: (e.assign(value=e["value"] / 7.5), c),
    "the code 'SysBP' is in 0% of rows": lambda e, c: (e.replace({"code": {"SysBP": "SBP"}}), c),
    "'sex' is an unknown category in .* such as 'F'": lambda e, c: (e, c.replace({"sex": {"Female": "F"}})),
    "the covariate 'age' is around 2": lambda e, c: (e, c.assign(age=365 * c["age"])),
    "the covariate 'age' is missing in 100%": lambda e, c: (e, c.assign(age=np.nan)),
    "the covariate 'sex' is missing in 100%": lambda e, c: (e, c.assign(sex=None)),
    "100% of the codes are unknown": lambda e, c: (e.assign(code="new " + e["code"]), c),
}


@pytest.fixture(scope="module")
def loaded(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model.save(folder)
    return RiskModel.load(folder)


@pytest.mark.parametrize("message", SHIFTS)
def test_a_shifted_batch_is_refused_by_name_even_by_a_loaded_model(loaded, stays, message):
    events, cohort = SHIFTS[message](*stays)
    given = {"at": cohort[500:560], "covariates": FACTS}
    for method in (loaded.predict, loaded.explain):
        with pytest.raises(InputError, match=message):
            method(events, **given)
    assert loaded.predict(events, **given, allow_shift=True).between(0, 1).all()


def test_odd_rows_and_sicker_or_smaller_batches_get_their_risks(model, stays):
    events, cohort = stays
    odd = cohort[500:].assign(age=cohort["age"].mask(cohort["subject"] == 500, 30_000))
    for batch in (odd, cohort[cohort["label"]], cohort.nlargest(10, "age"), cohort.query("sex == 'Male'"), cohort[:5]):
        assert model.predict(events, at=batch, covariates=FACTS).notna().all()
    with pytest.warns(UserWarning, match="unusual inputs: the covariate 'age' is around 3e"):
        assert model.predict(events, at=odd[:1], covariates=FACTS).notna().all()


def test_an_explanation_has_one_line_for_a_variable_with_its_value(model, stays):
    events, cohort = stays
    row, own = cohort[600:601], events[events["subject"] == 600].sort_values(["time", "value"]).groupby("code")["value"]
    why = model.explain(events, at=row, covariates=FACTS).set_index("feature")
    assert why.index.is_unique
    assert set(why.query("kind != 'history'").index) == {
        "SysBP",
        "Lactate",
        "Weight",
        "age",
        "sex",
        "Weight (covariate)",
    }
    for column, expected in {"value": own.last(), "least": own.min(), "greatest": own.max()}.items():
        assert why.loc[expected.index, column].tolist() == expected.tolist()
    assert why.loc[["age", "sex", "Weight (covariate)"], "value"].tolist() == row[FACTS].iloc[0].tolist()
    risk = model.predict(events, at=row, covariates=FACTS).item()
    assert why["contribution"].sum() + model.base_ == pytest.approx(logit(risk), abs=1e-4)


def test_no_two_labels_of_the_plot_overlap(model, stays):
    events, cohort = stays
    figure = model.plot_explanation(events, at=cohort[600:601], covariates=FACTS)
    figure.draw_without_rendering()
    labels = [
        text for axes in figure.axes for text in (axes.xaxis.label, axes.xaxis.offsetText, *axes.get_yticklabels())
    ]
    for axes in figure.axes:
        low, high = axes.get_xlim()
        labels += [text for text in axes.get_xticklabels() if low <= text.get_position()[0] <= high]
    boxes = [text.get_window_extent() for text in labels if text.get_text() and text.get_visible()]
    assert not any(a.overlaps(b) for i, a in enumerate(boxes) for b in boxes[:i])


def test_no_rows_and_rows_without_a_past_are_predicted_and_explained(model, stays):
    events, cohort = stays
    for rows in (cohort[:0], cohort[:2].assign(prediction_time=START - DAY)):
        risk = model.predict(events, at=rows, covariates=cohort[["subject", *FACTS]])
        why = model.explain(events, at=rows, covariates=cohort[["subject", *FACTS]])
        np.testing.assert_allclose(why.groupby("subject")["contribution"].sum() + model.base_, logit(risk), atol=1e-4)


def test_rows_that_are_all_alike_get_the_share_of_cases():
    events = pd.DataFrame({"subject": range(40), "time": START, "code": "a"})
    cohort = events[["subject"]].assign(prediction_time=START, label=events["subject"] < 10)
    model = small_model(steps=2).fit(events, cohort, progress=False)
    assert model.predict(events).to_numpy() == pytest.approx(0.25, abs=0.02)
    assert model.plot_explanation(events[:1]).axes


@pytest.mark.filterwarnings("ignore:The caps leave out")
def test_a_model_saved_without_trees_is_still_explained():
    folder = Path(__file__).parents[1] / "release" / "format1"
    model, events = RiskModel.load(folder / "RiskModel-default"), pd.read_parquet(folder / "simulated_events.parquet")
    people = events[["subject"]].drop_duplicates().assign(age=60.0, sex="F")
    total = model.explain(events, covariates=people).groupby("subject")["contribution"].sum() + model.base_
    np.testing.assert_allclose(total, logit(model.predict(events, covariates=people)), atol=1e-4)

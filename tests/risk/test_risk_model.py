"""What `RiskModel` promises, and what the encoder does with covariates, values and time. All data is simulated."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from cycle_repr import CycleEncoder, InputError, RiskModel
from cycle_repr._events.codes import DEATH_CODE, DEATH_SYSTEM

SIZE, NOW, DAY = 1_500, pd.Timestamp("2020-06-01"), pd.Timedelta(days=1)
SUBJECTS = np.arange(SIZE)
NARROW = {"visit_dim": 16, "width": 16, "precision": "float32"}


def visits(rng, time):
    rows = pd.DataFrame({"subject": SUBJECTS, "time": time, "system": ""})
    return pd.concat([rows.assign(code=rng.choice(list("abcdef"), SIZE)), rows.assign(code="test")])


@pytest.fixture(scope="module")
def events():
    """Three visits each before NOW, with a code and a test's result."""
    rng = np.random.default_rng(0)
    last = NOW - DAY * rng.integers(1, 400, SIZE)
    table = pd.concat([visits(rng, last - DAY * back) for back in (400, 100, 0)], ignore_index=True)
    return table.assign(value=np.where(table["code"] == "test", rng.normal(size=SIZE)[table["subject"]], np.nan))


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(1)
    facts = {"age": rng.uniform(20, 90, SIZE), "ward": rng.choice(["north", "south"], SIZE)}
    return pd.DataFrame({"subject": SUBJECTS, "time": NOW - 900 * DAY, **facts})


@pytest.fixture(scope="module")
def causes(events, people):
    by_subject = events.groupby("subject")
    found = {
        "value": by_subject["value"].mean(),
        "elapsed": (NOW - by_subject["time"].max()) / DAY,
        "age": people["age"],
        "ward": people["ward"] == "north",
    }
    return pd.DataFrame(found).astype(float).apply(lambda column: (column - column.mean()) / column.std())


def cohort_with(log_odds, seed=2):
    label = np.random.default_rng(seed).random(SIZE) < expit(np.asarray(log_odds))
    return pd.DataFrame({"subject": SUBJECTS, "prediction_time": NOW, "label": label})


def fit(events, cohort, people, encoder=None, steps=100, **options):
    encoder = encoder or CycleEncoder(dim=16, max_steps=20, settings=NARROW)
    model = RiskModel(encoder, max_steps=steps, settings={"members": 2, "learning_rate": 0.02}, **options)
    train = cohort[cohort["subject"] < 1_000]
    return model.fit(events[events["subject"] < 1_000], train, covariates=people, progress=False)


@pytest.fixture(scope="module")
def cohort(causes):
    return cohort_with(causes.sum(axis=1) - 1)


@pytest.fixture(scope="module")
def model(events, cohort, people):
    return fit(events, cohort, people)


@pytest.fixture(scope="module")
def unseen(cohort):
    return cohort[1_000:]


def test_every_kind_of_input_moves_the_risk_and_the_mean_risk_is_right(model, events, unseen, people, causes):
    risk, causes = model.predict(events, at=unseen, covariates=people).to_numpy(), causes[1_000:]
    slopes = np.linalg.lstsq(causes.assign(constant=1), logit(risk), rcond=None)[0][:4]
    assert slopes == pytest.approx([1, 1, 1, 1], abs=0.5)
    assert risk.mean() == pytest.approx(expit(causes.sum(axis=1) - 1).mean(), abs=0.04)


def test_noise_gives_no_skill_and_no_confidence(model, events, people):
    """On 500 random labels any ranking's AUROC has a standard error of 0.029, and the mean of four has half that."""
    aurocs = []
    for seed in range(2, 6):
        cohort = cohort_with(np.full(SIZE, -1.0), seed)
        risk = fit(events, cohort, people, model.encoder_).predict(events, at=cohort[1_000:], covariates=people)
        aurocs.append(roc_auc_score(cohort["label"][1_000:], risk))
        assert risk.std() < 0.05
        assert risk.mean() == pytest.approx(expit(-1), abs=0.04)
    assert np.mean(aurocs) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("future", ["covariate", "value", "death"])
def test_the_future_changes_nothing(model, events, unseen, people, future):
    later = pd.DataFrame({"subject": SUBJECTS, "time": NOW + pd.Timedelta(seconds=1)})
    more_events = {
        "value": later.assign(system="", code="test", value=99.0),
        "death": later.assign(system=DEATH_SYSTEM, code=DEATH_CODE),
    }
    longer = pd.concat([events, more_events.get(future)], ignore_index=True)
    known = pd.concat([people, later.assign(age=200.0, ward="south")]) if future == "covariate" else people
    at = unseen[:100]
    for method in (model.predict, model.explain, model.encoder_.transform):
        assert method(longer, at=at, covariates=known).equals(method(events, at=at, covariates=people))


def test_a_covariate_counts_from_its_own_time(model, events, unseen, people):
    known = pd.concat([people.assign(age=20.0), people.assign(time=NOW, age=90.0)])
    at_20, at_90 = (model.predict(events, at=unseen, covariates=people.assign(age=age)) for age in (20.0, 90.0))
    assert model.predict(events, at=unseen, covariates=known).equals(at_90)
    assert at_90.mean() > at_20.mean() + 0.2


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_date_stands_for_a_row_of_everyone_who_has_come_and_is_alive(model, events, cohort, people, zone):
    def zoned(table, column="time"):
        return table.assign(**{column: table[column].dt.tz_localize(zone)})

    death = {"subject": 0, "time": NOW - pd.Timedelta("2h"), "system": DEATH_SYSTEM, "code": DEATH_CODE}
    newcomer = {"subject": SIZE, "time": NOW + DAY, "system": "", "code": "a"}
    longer = zoned(pd.concat([events[events["subject"] < 20], pd.DataFrame([death, newcomer])], ignore_index=True))
    risk = model.predict(longer, at=NOW.tz_localize(zone), covariates=zoned(people))
    expected = model.predict(longer, at=zoned(cohort[1:20], "prediction_time"), covariates=zoned(people))
    pd.testing.assert_series_equal(risk, expected)


def test_a_model_that_was_trained_between_visits_says_that_the_default_is_the_last_visit(model, events, people):
    with pytest.warns(UserWarning, match="as of the subject's last event"):
        model.predict(events[events["subject"] < 20], covariates=people)


def test_the_dead_are_refused(model, events, unseen, people):
    deaths = pd.DataFrame({"subject": [1_000, 1_001], "time": [NOW - pd.Timedelta("1h"), NOW + DAY]})
    longer = pd.concat([events, deaths.assign(system=DEATH_SYSTEM, code=DEATH_CODE)], ignore_index=True)
    for at, dead in ((unseen, 1), (None, 2)):
        with pytest.raises(InputError, match=f"^{dead} of the predictions are for subjects who have died"):
            model.predict(longer, at=at, covariates=people)


@pytest.mark.parametrize("change", [{"ward": "east"}, {"ward": None}, {"age": np.nan}, {"age": 1e30}])
def test_new_categories_and_missing_values_give_finite_risks(model, events, unseen, people, change):
    risk = model.predict(events.assign(value=np.nan), at=unseen, covariates=people.assign(**change), allow_shift=True)
    assert risk.between(0, 1, inclusive="neither").all()


@pytest.mark.parametrize("renamed", [{"north": "N"}, {"north": "N", "south": "S"}])
def test_an_encoder_refuses_renamed_categories_unless_asked(model, events, unseen, people, renamed):
    encoder, known = model.encoder_, people.replace({"ward": renamed})
    for method in (encoder.transform, partial(encoder.sample, draws=1), partial(encoder.forecast, codes="a")):
        with pytest.raises(InputError, match=r"'ward' is an unknown category in .*allow_shift=True"):
            method(events, at=unseen[:40], covariates=known)
        assert len(method(events, at=unseen[:40], covariates=known, allow_shift=True)) == 40
    with pytest.warns(UserWarning, match="unusual inputs: the covariate 'ward'"):
        encoder.transform(events, at=unseen[:4], covariates=people.assign(ward="east"))


def test_missing_and_ambiguous_inputs_are_named(model, events, unseen, people):
    cases = {
        r"covariates \['age'\], which are missing": (events, people.drop(columns="age")),
        r"covariates \['age', 'ward'\], which are missing": (events, None),
        "repeat a subject and time": (events, pd.concat([people, people[:1]])),
        "repeat a subject": (events, pd.concat([people, people[:1]]).drop(columns="time")),
        "held numbers in training, but here has 'old'": (events, people.assign(age="old")),
        "column 'value', which is missing": (events.drop(columns="value"), people),
    }
    for message, (given, known) in cases.items():
        for method in (model.predict, model.encoder_.transform):
            with pytest.raises(InputError, match=message):
                method(given, at=unseen, covariates=known)


def test_a_risk_depends_on_its_own_row_alone(model, events, unseen, people):
    whole, some = model.predict(events, at=unseen, covariates=people), unseen.sample(7, random_state=0)
    alone = model.predict(events[events["subject"].isin(some["subject"])], at=some, covariates=people[::-1])
    assert list(alone.index.get_level_values("subject")) == list(some["subject"])
    np.testing.assert_allclose(alone, whole[alone.index], atol=1e-5)


def test_equal_seeds_agree_in_any_order_and_a_given_encoder_is_left_alone(model, events, cohort, people):
    encoder, before = model.encoder_, model.encoder_.transform(events, covariates=people)
    fits = [fit(events, cohort, people, encoder, 5), fit(events[::-1], cohort[::-1], people[::-1], encoder, 5)]
    fits.append(fit(events, cohort, people, encoder, 5, random_state=1))
    first, second, third = (fitted.predict(events, at=cohort, covariates=people) for fitted in fits)
    assert first.equals(second)
    assert not first.equals(third)
    assert encoder.transform(events, covariates=people).equals(before)


@pytest.mark.parametrize("by", ["code", "visit"])
def test_a_loaded_model_gives_the_same_risks_and_its_contributions_add_up(model, events, unseen, people, by, tmp_path):
    model.save(tmp_path / "model")
    loaded, given = RiskModel.load(tmp_path / "model"), {"at": unseen[:50], "covariates": people}
    risk = loaded.predict(events, **given)
    assert risk.equals(model.predict(events, **given))
    total = loaded.explain(events, **given, by=by).groupby("subject")["contribution"].sum() + loaded.base_
    np.testing.assert_allclose(total, logit(risk), atol=1e-4)


def test_the_embedding_knows_how_long_ago_the_last_visit_was(model, events, unseen, people):
    soon, late = (
        model.encoder_.transform(events, at=unseen.assign(prediction_time=time), covariates=people).to_numpy()
        for time in (NOW, NOW + 1_500 * DAY)
    )
    assert np.abs(soon - late).max(1).min() > 1e-3


def test_visits_beyond_the_caps_count_and_are_warned_of(events):
    codes = events.drop(columns="value")
    with pytest.warns(UserWarning, match="The caps leave out"):
        encoder = CycleEncoder(dim=16, max_steps=20, settings=NARROW | {"max_visits": 2}).fit(codes, progress=False)
    own = codes[codes["subject"] == 0]
    first = (own["time"] == own["time"].min()) & (own["code"] != "test")
    absent = [code for code in "abcdef" if code not in set(own["code"])]
    with pytest.warns(UserWarning, match="The caps leave out"):
        a, b = (encoder.transform(own.assign(code=own["code"].mask(first, code))) for code in absent[:2])
    assert (a - b).abs().to_numpy().max() > 1e-3


def test_forecasts_never_fall_as_the_horizon_grows(model, events, unseen, people):
    horizons = ["10D", "90D", "200D", "365D"]
    risks = model.encoder_.forecast(events, ["a"], at=unseen, covariates=people, horizon=horizons, assume_return=False)
    steps = risks["a"].dropna().diff(axis=1)
    assert list(steps) == horizons
    assert len(steps) > 100
    assert (steps[horizons[1:]] >= 0).all(axis=None)
    assert (steps.sum(axis=1) > 0).all()

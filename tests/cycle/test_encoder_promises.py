"""What `CycleEncoder` promises, whichever preset it has."""

import random

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from cycle_repr import CycleEncoder, InputError, TrainingError

PRESETS = pytest.mark.parametrize("preset", ["default", "paper"])


def close(a, b):
    np.testing.assert_allclose(np.asarray(a), np.asarray(b), atol=2e-5)


def test_one_finite_row_per_subject(fitted, events):
    z = fitted.transform(events)
    assert z.index.name == "subject"
    assert sorted(z.index) == sorted(events["subject"].unique())
    assert list(z) == [f"z{i}" for i in range(16)]
    assert np.isfinite(z).all(axis=None)


@PRESETS
def test_equal_seeds_agree_in_any_row_order_and_others_differ(preset, events, small):
    z = small(preset).fit(events, progress=False).transform(events)
    shuffled = events.sample(frac=1, random_state=0)
    assert_frame_equal(small(preset).fit(shuffled, progress=False).transform(shuffled), z, check_exact=True)
    assert not np.allclose(small(preset, random_state=1).fit(events, progress=False).transform(events), z)


def test_the_rest_of_the_batch_changes_nothing(fitted, events):
    z = fitted.transform(events)
    visits = events.groupby("subject")["time"].nunique()
    for chosen in ([visits.idxmin()], [visits.idxmax()], [visits.idxmin(), visits.idxmax()], z.index[::7]):
        alone = fitted.transform(events[events["subject"].isin(chosen)])
        close(alone, z.loc[alone.index])


def test_chunks_change_nothing(fitted, events):
    copies = pd.concat([events.assign(subject=events["subject"].astype(str) + f"/{i}") for i in range(8)])
    z, once = fitted.transform(copies), fitted.transform(events).rename(index=str)
    close(z, once.loc[z.index.str.split("/").str[0]])


def test_repeated_rows_change_nothing(fitted, events):
    assert_frame_equal(fitted.transform(pd.concat([events, events.iloc[::3]])), fitted.transform(events))


def test_fit_leaves_inputs_and_global_generators_alone(events, small, tmp_path):
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002

    before, copy = states(), events.copy()
    encoder = small().fit(events, progress=False)
    encoder.sample(events, draws=1)
    encoder.save(tmp_path)
    CycleEncoder.load(tmp_path)
    assert states() == before
    assert_frame_equal(events, copy)


@pytest.mark.filterwarnings("ignore:.*no past", "ignore:.*unknown to the model")
@given(
    rows=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 8), st.integers(0, 5), st.integers(0, 2)), min_size=1),
    until=st.integers(0, 8),
    named_visits=st.booleans(),
)
def test_at_equals_deleting_the_future(fitted, rows, until, named_visits):
    """Also when a visit's events have different times, and straddle the prediction time."""
    table = pd.DataFrame(rows, columns=["subject", "time", "code", "visit"]).assign(system="icd10")
    table["code"] = np.array(["I10", "E11", "J44", "I25", "I12", "U99"])[table["code"]]
    table["time"], until = (pd.to_datetime(30 * days, unit="D") for days in (table["time"], until))
    table = table if named_visits else table.drop(columns="visit")
    at = pd.DataFrame({"subject": table["subject"].unique(), "prediction_time": until})
    z, past = fitted.transform(table, at=at).droplevel("prediction_time"), table[table["time"] <= until]
    assert np.isfinite(z).all(axis=None)
    if len(past):
        expected = fitted.transform(past, at=at[at["subject"].isin(past["subject"])]).droplevel("prediction_time")
        close(z.loc[expected.index], expected)
        just_seen = past.loc[(past["time"] == until) | (not fitted.settings_.elapsed), "subject"].unique()
        close(z.loc[just_seen], fitted.transform(past).loc[just_seen])


def test_at_keeps_the_cohorts_order_and_its_spelling_of_subjects(fitted, events):
    at = events[["subject", "time"]].drop_duplicates().sample(40, random_state=0)
    at = at.rename(columns={"time": "prediction_time"}).astype({"subject": str})
    z = fitted.transform(events, at=at)
    assert list(z.index) == list(at.itertuples(index=False, name=None))
    assert z.index.names == ["subject", "prediction_time"]
    close(fitted.transform(events, at=at.iloc[::-1]), z.iloc[::-1])
    assert fitted.transform(events, at=at.iloc[:0]).shape == (0, 16)


def test_a_row_with_no_past_is_finite_and_warned_of(fitted, events):
    at = pd.DataFrame({"subject": events["subject"].iloc[:1], "prediction_time": pd.Timestamp("1900-01-01")})
    with pytest.warns(UserWarning, match="1 of 1 rows have no past"):
        assert np.isfinite(fitted.transform(events, at=at)).all(axis=None)
    with pytest.warns(UserWarning, match="no past"):
        assert np.isfinite(fitted.sample(events, at=at)).all(axis=None)


def test_only_unknown_codes_give_a_finite_row_and_a_warning(fitted):
    strange = pd.DataFrame({"subject": "x", "time": pd.Timestamp("2020-01-01"), "code": ["apples", "pears"]})
    with pytest.warns(UserWarning, match="100% of the codes are unknown to the model, such as 'apples'"):
        assert np.isfinite(fitted.transform(strange)).all(axis=None)


def test_an_unseen_code_gets_its_only_relatives_vector(small):
    table = pd.DataFrame({"subject": [1, 1, 2, 2], "time": [1, 2, 1, 2], "code": ["I10", "E11", "J44", "E11"]})
    table = table.assign(system="icd10")
    borrowing, blank = (small(borrow_unseen=b).fit(table, progress=False) for b in (True, False))
    new = table.replace({"code": {"I10": "I13"}})
    with pytest.warns(UserWarning, match="25% of the codes are unknown"):
        close(borrowing.transform(new), borrowing.transform(table))
    with pytest.warns(UserWarning, match="unknown"):
        assert not np.allclose(blank.transform(new).loc[1], blank.transform(table).loc[1], atol=1e-3)


def test_draws_differ_follow_their_seed_and_stay_near_their_subject(fitted, events):
    z, draws = fitted.transform(events), fitted.sample(events, draws=5)
    assert draws.index.names == ["subject", "draw"]
    assert list(draws.index[:6]) == [(z.index[0], i) for i in range(5)] + [(z.index[1], 0)]
    assert draws.groupby("subject").std().min(axis=None) > 0
    assert_frame_equal(fitted.sample(events.iloc[::-1], draws=5), draws)
    assert not fitted.sample(events, draws=5, random_state=1).equals(draws)
    assert (draws.sub(z, level="subject") ** 2).mean(axis=None) < z.var().mean() / 2


def test_the_paper_preset_reads_four_visits_of_thirteen_codes(small):
    codes = [f"c{i}" for i in range(15)]
    table = pd.DataFrame(
        [(s, t, c, r) for s in (0, 1) for t in range(6) for r, c in enumerate(np.roll(codes, s))],
        columns=["subject", "time", "code", "rank"],
    )
    encoder = small("paper", transformation_epochs=0).fit(table, progress=False)
    cuts = {name: encoder.training_[name] for name in ("visits", "visits_cut", "codes", "codes_cut")}
    assert cuts == {"visits": 12, "visits_cut": 4, "codes": 180, "codes_cut": 180 - 2 * 4 * 13}
    close(encoder.transform(table[(table["time"] < 4) & (table["rank"] < 13)]), encoder.transform(table))
    assert not np.allclose(encoder.transform(table[table["rank"] < 12]), encoder.transform(table))


def test_dates_give_timing_and_numbers_only_order(events, small):
    dated = small().fit(events, progress=False)
    slower = events.assign(time=events["time"] + (events["time"] - events["time"].min()))
    close(dated.transform(events.assign(time=events["time"] + pd.Timedelta(days=900))), dated.transform(events))
    assert not np.allclose(dated.transform(slower), dated.transform(events), atol=1e-3)

    numbers = events.assign(time=events["time"].rank(method="dense"))
    ordered = small().fit(numbers, progress=False)
    assert_frame_equal(ordered.transform(numbers.assign(time=numbers["time"] ** 2)), ordered.transform(numbers))
    with pytest.raises(InputError, match="fitted on times that are dates"):
        dated.transform(numbers)
    with pytest.raises(InputError, match="fitted on times that are numbers"):
        ordered.transform(events)


@PRESETS
@pytest.mark.filterwarnings("ignore:Algorithm 1", "ignore:No visit is followed")
@pytest.mark.parametrize(
    "rows", [[(1, 1, "a")], [(s, 1, "a") for s in range(9)], [(s, 1, "ab"[s % 2]) for s in range(9)]]
)
def test_the_smallest_data_trains(preset, rows, small):
    table = pd.DataFrame(rows, columns=["subject", "time", "code"])
    assert np.isfinite(small(preset).fit(table, progress=False).transform(table)).all(axis=None)


@PRESETS
def test_bfloat16_trains(preset, events, small):
    """It rounds differently from float32, and gains as much over an untrained model on the same batches."""

    def losses(precision, learning_rate):
        encoder = small(preset, max_steps=30, precision=precision, learning_rate=learning_rate, batch_size=32)
        return encoder.fit(events, progress=False).history_["spelling"].to_numpy()

    rate = 0.005  # a higher one makes the path chaotic, so that rounding alone changes the gain
    mixed, full, untrained = losses("bfloat16", rate), losses("float32", rate), losses("float32", 0.0)
    assert mixed[0] != full[0] == untrained[0]
    gain = (untrained - full)[-10:].mean()
    assert gain > 0.03 * untrained.mean()
    assert (untrained - mixed)[-10:].mean() == pytest.approx(gain, rel=0.05)


def test_every_loss_is_kept(fitted):
    assert len(fitted.history_) == 12
    assert {"diffusion", "cycle_diffusion", "spelling", "cycle_spelling"} <= set(fitted.history_)
    assert ("gate_1" in fitted.history_) == (fitted.preset == "paper")


def test_a_diverging_run_stops_and_leaves_the_encoder_unfitted(events, small):
    encoder = small(max_steps=60, learning_rate=1e9)
    with pytest.raises(TrainingError, match=r"became (nan|inf)|collapsed"):
        encoder.fit(events, progress=False)
    with pytest.raises(NotFittedError, match="isn't fitted"):
        encoder.transform(events)


def test_a_clone_is_unfitted_with_the_same_arguments(fitted):
    assert clone(fitted).get_params() == fitted.get_params()
    assert not hasattr(clone(fitted), "model_")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "best"}, "no preset 'best'"),
        ({"dim": 0}, "dim must be a whole number of at least 2"),
        ({"max_steps": 1.5}, "max_steps must be a whole number"),
        ({"random_state": None}, "random_state must be a whole number"),
        ({"device": "tpu"}, "Unknown device"),
        ({"settings": "cycle=false"}, "settings must be a dict"),
        ({"settings": {"cycle": "no"}}, "cycle must be true or false"),
        ({"settings": {"learning_rate": float("nan")}}, "learning_rate must be a number"),
        ({"settings": {"navigation": "linear"}}, "navigation must be one of"),
        ({"settings": {"width": 30}}, "multiple of heads"),
        ({"settings": {"cut_histories": False}}, "forecast needs cut_histories"),
        ({"settings": {"forecast_exclude": ["Q99"]}}, "forecast_exclude names 'Q99'"),
    ],
)
def test_bad_arguments_are_named(arguments, message, events):
    with pytest.raises(InputError, match=message):
        CycleEncoder(**arguments).fit(events)


def test_a_subjects_draws_depend_on_nobody_else_and_not_on_how_many_are_made(fitted, events):
    some = events["subject"].unique()[[3, 200]]
    alone = fitted.sample(events[events["subject"].isin(some)], draws=2)
    assert_frame_equal(alone, fitted.sample(events, draws=3).loc[alone.index], atol=1e-4)


@pytest.fixture(scope="module")
def measured(small):
    """Events with values, people with weights, and an encoder that was fitted on both."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"subject": np.arange(60).repeat(2), "time": [1, 2] * 60, "code": "sodium"})
    table["value"] = rng.normal(140, 3, len(table))
    people = pd.DataFrame({"subject": range(60), "weight": rng.normal(80, 10, 60)})
    return table, people, small(max_steps=0).fit(table, covariates=people)


@pytest.mark.parametrize("factor", [1_000, 0.001])
def test_numbers_in_other_units_are_refused_also_after_loading(measured, factor, tmp_path):
    table, people, encoder = measured
    encoder.save(tmp_path)
    loaded = CycleEncoder.load(tmp_path)
    heavy = people.assign(weight=factor * people["weight"])
    with pytest.raises(InputError, match="the covariate 'weight' is around"):
        loaded.transform(table, covariates=heavy)
    with pytest.raises(InputError, match="the value of the code 'sodium' is around"):
        loaded.sample(table.assign(value=factor * table["value"]), covariates=people)
    with pytest.warns(UserWarning, match="unusual inputs: the covariate 'weight'"):
        loaded.transform(table[:2], covariates=heavy)
    assert len(loaded.transform(table, covariates=heavy, allow_shift=True)) == 60


@pytest.mark.filterwarnings("error")
def test_outliers_and_values_after_the_prediction_time_are_no_shift(measured):
    table, people, encoder = measured
    at = people[["subject"]].assign(prediction_time=1)
    later_in_other_units = table.assign(value=table["value"].mask(table["time"] == 2, 1e6))
    z = encoder.transform(later_in_other_units, at=at, covariates=people)
    assert_frame_equal(z, encoder.transform(table, at=at, covariates=people))
    assert len(encoder.transform(table, covariates=people.assign(weight=people["weight"].mask(people.index < 6, 900))))

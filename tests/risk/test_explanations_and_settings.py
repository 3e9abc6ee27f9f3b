"""What the explanations, settings and refusals of a `RiskModel` promise. All data is simulated."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from scipy.special import logit

from cycle_repr import CycleEncoder, InputError, RiskModel
from cycle_repr._risk import explaining, summaries
from cycle_repr._risk.model import fit_trees
from cycle_repr._sequences import histories

pytestmark = pytest.mark.filterwarnings("ignore:.*unknown to the model")

RNG, SIZE = np.random.default_rng(0), 400
VISITS = pd.MultiIndex.from_product([range(SIZE), [1, 2, 3, 4]], names=["subject", "time"]).to_frame(index=False)
NOISE = pd.concat([VISITS, VISITS]).assign(code=RNG.choice([f"noise{k}" for k in range(20)], 8 * SIZE))
CAUSE = pd.DataFrame({"subject": range(0, SIZE, 2), "time": 3, "code": "cause"})
EVENTS = pd.concat([NOISE, CAUSE], ignore_index=True)
COHORT = pd.DataFrame({"subject": range(SIZE), "prediction_time": 4, "age": RNG.uniform(20, 90, SIZE)})
COHORT["label"] = RNG.random(SIZE) < np.where(COHORT["subject"] % 2, 0.1, 0.8)
SOME = {"at": COHORT[:12], "covariates": ["age"]}


@pytest.fixture(scope="module")
def encoder():
    """It has never seen the code that decides the outcome."""
    return CycleEncoder(dim=8, max_steps=5, settings={"visit_dim": 8, "width": 8}).fit(NOISE, progress=False)


def fit(encoder, cohort=COHORT, steps=3, checkpoint=None, **settings):
    settings = {"members": 2, "hidden": 8, "learning_rate": 0.03, "tree_rounds": 30} | settings
    model = RiskModel(encoder, max_steps=steps, settings=settings)
    return model.fit(EVENTS, cohort, covariates=["age"], checkpoint=checkpoint, progress=False)


@pytest.fixture(scope="module")
def model(encoder):
    return fit(encoder, steps=30)


def by_line(why):
    return why.set_index(["subject", "feature"])["contribution"].sort_index()


def assert_alike(why, expected):
    pd.testing.assert_series_equal(by_line(why), by_line(expected), rtol=0, atol=1e-5)


def test_the_planted_code_leads_whether_it_is_there_or_not(model):
    why = model.explain(EVENTS, **SOME).query("kind != 'history'")
    leading = why.loc[why["contribution"].abs().groupby(why["subject"]).idxmax()]
    assert set(leading["feature"]) == {"cause"}
    assert (leading["contribution"] > 0).tolist() == [True, False] * 6
    assert leading["value"].tolist() == [None, "not recorded"] * 6


def test_by_visit_it_is_the_visit_with_the_planted_code(model):
    why = model.explain(EVENTS, at=COHORT[:12:2], covariates=["age"], by="visit").query("kind == 'visit'")
    assert why.groupby("subject")["feature"].agg(sorted).tolist() == [[f"visit {k}" for k in (1, 2, 3, 4)]] * 6
    assert set(why.groupby("subject")["feature"].first()) == {"visit 3"}


def test_absent_codes_that_matter_little_share_a_line(model):
    why = model.explain(EVENTS, **SOME)
    had = set(zip(EVENTS["subject"], EVENTS["code"], strict=True))
    codes = why.query("kind == 'code'")
    is_absent = np.array([line not in had for line in zip(codes["subject"], codes["feature"], strict=True)])
    assert (is_absent == (codes["value"] == "not recorded")).all()
    assert (codes["contribution"][is_absent].abs() >= 0.05).all()
    assert (why["feature"] == "(other codes not recorded)").sum() == 12


def test_a_row_is_explained_once_and_by_its_own_past_alone(model):
    together = model.explain(EVENTS, **SOME)
    own = EVENTS[EVENTS["subject"] == 5][::-1]
    assert_alike(model.explain(own, at=COHORT.iloc[[5, 5]], covariates=["age"]), together.query("subject == 5"))


def test_the_size_of_chunks_changes_nothing(model, monkeypatch):
    risk, why = model.predict(EVENTS, **SOME), model.explain(EVENTS, **SOME)
    monkeypatch.setattr(histories, "_CPU_CHUNK", 20)
    monkeypatch.setattr(summaries, "_PAIRS", 25)
    np.testing.assert_allclose(model.predict(EVENTS, **SOME), risk, atol=1e-6)
    assert_alike(model.explain(EVENTS, **SOME), why)


def test_three_nodes_come_close_to_the_whole_integral(model, monkeypatch):
    found = by_line(model.explain(EVENTS, **SOME))
    monkeypatch.setattr(explaining, "_NODES", {0: 0, 1: 0} | {(k + 0.5) / 25: 1 / 25 for k in range(25)})
    expected = by_line(model.explain(EVENTS, **SOME))
    assert found.sub(expected, fill_value=0).abs().sum() < 0.02 * expected.abs().sum()


def test_explaining_works_where_gradients_are_turned_off(model, tmp_path):
    model.save(tmp_path)
    expected = model.explain(EVENTS, **SOME)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            loaded = RiskModel.load(tmp_path)
            loaded.predict(EVENTS, **SOME)
            assert loaded.explain(EVENTS, **SOME).equals(expected)


def test_the_trees_contributions_have_the_base_of_shapley_values_and_are_close_to_them():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1_000, 8)) * (rng.random((1_000, 8)) < 0.7)
    label, inputs = x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=1_000) > 0, sp.csr_matrix(x)
    trees, _ = fit_trees(inputs, label, np.ones(1_000), np.arange(1_000) % 2, rounds=60)
    boosters = [lightgbm.Booster(model_str=text) for text in trees.models]
    exact = np.mean([booster.predict(x[:200], pred_contrib=True) for booster in boosters], axis=0)
    found = trees.contributions(inputs[:200]).toarray()
    assert trees.base == pytest.approx(exact[0, -1])
    np.testing.assert_allclose(found.sum(1), exact[:, :-1].sum(1), atol=1e-9)
    assert np.corrcoef(found.ravel(), exact[:, :-1].ravel())[0, 1] > 0.98


def test_a_code_that_the_encoder_lacks_is_learned_by_the_networks_and_saved(encoder, tmp_path):
    model = fit(encoder, steps=30, tree_rounds=0)
    risk = model.predict(EVENTS, **SOME)
    assert risk[::2].min() > 0.5 > risk[1::2].max()
    model.save(tmp_path)
    assert RiskModel.load(tmp_path).predict(EVENTS, **SOME).equals(risk)


def test_an_unknown_code_is_explained_by_name_and_leaves_the_model_as_it_was(model):
    before = model.predict(EVENTS, **SOME)
    longer = pd.concat([EVENTS, pd.DataFrame({"subject": [0], "time": 4, "code": "noise99"})])
    why = model.explain(longer, at=COHORT[:1], covariates=["age"])
    assert "noise99" in set(why["feature"])
    assert why["contribution"].sum() + model.base_ == pytest.approx(logit(model.predict(longer, **SOME).iloc[0]))
    assert model.predict(EVENTS, **SOME).equals(before)


def test_weights_make_the_risks_those_of_the_population(encoder):
    cohort = COHORT.assign(sample_weight=np.where(COHORT["label"], 1.0, 9.0))
    risk = fit(encoder, cohort).predict(EVENTS, at=COHORT, covariates=["age"])
    share = np.average(cohort["label"], weights=cohort["sample_weight"])
    assert np.average(risk, weights=cohort["sample_weight"]) == pytest.approx(share, rel=0.15)


def test_nothing_before_the_lookback_is_read(encoder):
    model = fit(encoder, lookback_days=2)
    risk = model.predict(EVENTS, **SOME)
    assert model.predict(EVENTS[EVENTS["time"] >= 2], **SOME).equals(risk)
    assert not model.predict(EVENTS[EVENTS["time"] >= 3], **SOME).equals(risk)


def test_an_encoder_rate_of_zero_freezes_the_encoders(model, encoder):
    for fitted, is_frozen in ((fit(encoder, encoder_rate=0), True), (model, False)):
        tuned = fitted.model_.network.members[0].encoder
        assert torch.equal(tuned.widen.weight, encoder.model_.nets.encoder.widen.weight) == is_frozen


def test_a_checkpoint_changes_nothing_and_is_not_used_for_other_labels(encoder, tmp_path):
    expected = fit(encoder).predict(EVENTS, **SOME)
    for _ in range(2):
        assert fit(encoder, checkpoint=tmp_path).predict(EVENTS, **SOME).equals(expected)
    with pytest.raises(InputError, match="checkpoint"):
        fit(encoder, COHORT.assign(label=~COHORT["label"]), checkpoint=tmp_path)


def test_subjects_are_saved_only_when_asked(model, tmp_path):
    model.save(tmp_path)
    assert RiskModel.load(tmp_path).seen_ is None
    model.save(tmp_path, include_subjects=True)
    assert set(RiskModel.load(tmp_path).seen_) == set(map(str, range(SIZE)))


DATED = EVENTS.assign(time=pd.to_datetime(EVENTS["time"], unit="D"))
REFUSALS = {
    "by must be": lambda model: model.explain(EVENTS, **SOME, by="day"),
    "A timeline shows one row, not 12": lambda model: model.plot_explanation(EVENTS, **SOME),
    "fitted on times that are numbers": lambda model: model.predict(DATED),
    "names a subject that the events lack": lambda model: model.predict(EVENTS[EVENTS["subject"] > 0], **SOME),
    "encoder must be a CycleEncoder": lambda _: fit("folder"),
    "from at least 2 subjects each": lambda model: fit(model.encoder_, COHORT.assign(label=COHORT["subject"] == 0)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        REFUSALS[message](model)

"""Every rival learns a planted signal, and keeps `CycleEncoder`'s promises."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from cycle_repr import InputError, build_cohort, evaluate, simulate_events
from cycle_repr._baselines.rivals import DiffusionAutoencoder, DisentangledGuidance, FixedVectors
from cycle_repr._baselines.self_supervised import BertEncoder, TabularEncoder

QUICK = {"width": 16, "batch_size": 64, "learning_rate": 0.01}
WITH_VISITS = QUICK | {"visit_dim": 16}
RIVALS = {
    **{
        f"{method}-{columns}": TabularEncoder(method, columns=columns, settings=QUICK | {"width": 32})
        for method in ("scarf", "switchtab", "recontab")
        for columns in ("counts", "indices")
    },
    **{f"bert-{method}": BertEncoder(method, settings=QUICK | {"depth": 1}) for method in ("masked", "context")},
    **{
        f"{method}-{embeddings}": DiffusionAutoencoder(method, embeddings=embeddings, settings=WITH_VISITS)
        for method in ("diffae", "rcond", "infodiffusion")
        for embeddings in ("shared", "independent")
    },
    "figure-9": DiffusionAutoencoder(decode="denoised", settings=WITH_VISITS),
    "guidance": DisentangledGuidance(settings=WITH_VISITS | {"transformation_epochs": 1}),
}
FAMILIES = ["scarf-indices", "recontab-counts", "bert-context", "infodiffusion-independent", "guidance"]


@pytest.fixture(scope="module")
def planted():
    """Two kinds of subject. Each draws most of its codes from its own half of the alphabet."""
    rng = np.random.default_rng(0)
    kind = rng.random(1_600) < 0.5
    half = kind[:, None] ^ (rng.random((1_600, 12)) < 0.15)
    code = np.char.mod("c%02d", 20 * half + rng.integers(20, size=half.shape))
    subject, slot = np.indices(half.shape).reshape(2, -1)
    return pd.DataFrame({"subject": subject, "time": slot // 3, "code": code.ravel()}), kind


def probe(z, label):
    x = ((z - z.mean()) / (z.std() + 1e-9)).to_numpy()
    return roc_auc_score(label[800:], LogisticRegression().fit(x[:800], label[:800]).decision_function(x[800:]))


@pytest.mark.parametrize("name", RIVALS)
def test_training_brings_out_a_planted_kind_and_nothing_in_noise(name, planted):
    events, kind = planted
    fitted = [
        clone(RIVALS[name]).set_params(dim=4, max_steps=n).fit(events[events["subject"] < 800], progress=False)
        for n in (0, 120)
    ]
    for layer in ({"layer": "output"}, {"layer": "embedding"}) if name.startswith("bert") else ({},):
        untrained, trained = (rival.set_params(**layer).transform(events) for rival in fitted)
        assert probe(trained, kind) > max(0.95, probe(untrained, kind))
        assert probe(trained, np.random.default_rng(1).random(1_600) < 0.5) == pytest.approx(0.5, abs=0.06)


@pytest.fixture(scope="module")
def events():
    return simulate_events(80, random_state=2)


@pytest.fixture(scope="module", params=[*FAMILIES, "fixed"])
def fitted(request, events):
    rival = FixedVectors() if request.param == "fixed" else clone(RIVALS[request.param]).set_params(max_steps=3)
    return rival.set_params(dim=8).fit(events, progress=False)


def test_at_equals_deleting_the_future_in_any_row_order_and_company(fitted, events):
    at = (
        events.groupby("subject")["time"]
        .agg(lambda t: t.iloc[len(t) // 4])
        .rename("prediction_time")
        .reset_index()[::-3]
    )
    past = events.merge(at).query("time <= prediction_time").drop(columns="prediction_time")
    z = fitted.transform(events.sample(frac=1, random_state=0), at=at)
    assert z.index.tolist() == list(at.itertuples(index=False, name=None))
    np.testing.assert_allclose(z, fitted.transform(past).loc[at["subject"]], atol=1e-4)
    np.testing.assert_allclose(z[:1], fitted.transform(events, at=at[:1]), atol=1e-4)


def test_no_past_and_unknown_codes_give_finite_rows_and_warnings(fitted, events):
    with pytest.warns(UserWarning, match="1 of 1 rows have no past"):
        nothing = fitted.transform(events, at=pd.DataFrame({"subject": [0], "prediction_time": [pd.Timestamp("1990")]}))
    with pytest.warns(UserWarning, match="100% of the codes are unknown"):
        unknown = fitted.transform(events[:3].assign(code="Q99"))
    assert np.isfinite(pd.concat([nothing, unknown])).all(axis=None)


def test_equal_seeds_agree_and_leave_the_global_generator_alone(fitted, events):
    state = torch.get_rng_state()
    same, other = (clone(fitted).set_params(random_state=seed).fit(events, progress=False) for seed in (0, 1))
    assert same.transform(events).equals(fitted.transform(events))
    assert not other.transform(events).equals(fitted.transform(events))
    assert torch.equal(state, torch.get_rng_state())


def test_a_visit_is_embedded_as_if_it_were_the_only_one(fitted, events):
    visits = fitted.transform_visits(events)
    subject, time = visits.index[5]
    only = events[(events["subject"] == subject) & (events["time"] == time)]
    np.testing.assert_allclose(visits[5:6], fitted.transform(only), atol=1e-4)


@pytest.mark.parametrize("name", FAMILIES)
def test_trains_in_bfloat16_on_a_batch_of_one_code(name):
    rival = clone(RIVALS[name]).set_params(dim=4, max_steps=3)
    rival.settings |= {"precision": "bfloat16"}
    events = pd.DataFrame({"subject": [1], "time": [1], "code": ["a"]})
    assert np.isfinite(rival.fit(events, progress=False).transform(events)).all(axis=None)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_evaluate_takes_a_rival_and_its_draws():
    events, rival = simulate_events(400), clone(RIVALS["diffae-shared"]).set_params(dim=8, max_steps=2)
    cohort = build_cohort(events, "E11", controls_per_case=2)
    report = evaluate(events, cohort, rival, draws=2, resamples=20, label_counts=[], fit_params={"progress": False})
    assert {"embedding", "augmented embedding"} <= set(report.scores["features"])
    assert not report.predictions["subject"].astype(str).isin(report.encoder.seen_).any()


def test_a_checkpoint_gives_the_model_back_and_refuses_another_method(events, tmp_path):
    rival = clone(RIVALS["diffae-shared"]).set_params(dim=8, max_steps=3)
    first, again = (clone(rival).fit(events, checkpoint=tmp_path, progress=False) for _ in range(2))
    assert first.transform(events).equals(again.transform(events))
    with pytest.raises(InputError, match="differs in: method"):
        rival.set_params(method="rcond").fit(events, checkpoint=tmp_path)


@pytest.mark.parametrize(
    ("rival", "message"),
    [
        (TabularEncoder("SCARF"), "method must be one of"),
        (TabularEncoder(columns="codes"), "columns must be one of"),
        (BertEncoder(layer="last"), "layer must be one of"),
        (BertEncoder(settings={"cycle": False}), "BertEncoder has no setting 'cycle'"),
        (BertEncoder(settings={"learning_rate": "fast"}), "learning_rate must be a number"),
        (DiffusionAutoencoder(embeddings="SE"), "embeddings must be one of"),
        (DisentangledGuidance(dim=1), "dim must be a whole number of at least 2"),
        (FixedVectors(max_steps=5), "takes no training steps"),
    ],
)
def test_bad_arguments_are_refused(rival, message, events):
    with pytest.raises(InputError, match=message):
        rival.fit(events)
    with pytest.raises(InputError, match="isn't fitted"):
        rival.transform(events)


def test_an_autoencoders_draws_depend_on_nobody_else():
    events = simulate_events(40)
    model = DiffusionAutoencoder(dim=8, max_steps=2, settings={"visit_dim": 8, "width": 8}).fit(events, progress=False)
    alone = model.sample(events[events["subject"] == 7], draws=2)
    pd.testing.assert_frame_equal(alone, model.sample(events, draws=2).loc[alone.index], atol=1e-4)

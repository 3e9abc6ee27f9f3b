"""Planted signals are found, and none is found in noise."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from cycle_repr import InputError
from cycle_repr._encoder.estimator import prepare
from cycle_repr._encoder.networks import PRESETS
from cycle_repr._events.events import check_events


def planted(n, seed):
    """Two visits of random codes, and then `outcome`: with chance 0.6 after `sign`, and otherwise 0.1."""
    rng = np.random.default_rng(seed)
    sign = rng.random(n) < 0.3
    outcome = rng.random(n) < np.where(sign, 0.6, 0.1)
    subject = np.arange(n)
    parts = [(subject, time, np.char.add("c", rng.integers(40, size=n).astype(str))) for time in (1, 1, 1, 2, 2, 2, 3)]
    parts += [(subject[sign], 1, "sign"), (subject[outcome], 3, "outcome")]
    events = pd.concat([pd.DataFrame({"subject": s, "time": t, "code": c}) for s, t, c in parts], ignore_index=True)
    return events, pd.DataFrame({"subject": subject, "prediction_time": 2, "label": outcome, "sign": sign})


@pytest.fixture(scope="module")
def data():
    return planted(2_000, seed=0), planted(2_000, seed=1)


def probe(encoder, data, labels):
    x, x_new = (encoder.transform(events, at=cohort) for events, cohort in data)
    return roc_auc_score(labels[1], LogisticRegression().fit(x, labels[0]).decision_function(x_new))


@pytest.fixture(scope="module")
def forecaster(data, small):
    return small(max_steps=300, horizon_visits=1, learning_rate=1e-2).fit(data[0][0], progress=False)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_training_brings_out_a_code_and_finds_nothing_in_noise(preset, data, small, forecaster):
    room = {"visit_dim": 64, "transformation_epochs": 0} if preset == "paper" else {}  # its only view of the 42 codes
    untrained = small(preset, max_steps=0, **room).fit(data[0][0])
    trained = forecaster
    if preset == "paper":
        trained = small(preset, max_steps=200, learning_rate=1e-2, **room).fit(data[0][0], progress=False)
    signs = [cohort["sign"] for _, cohort in data]
    assert probe(trained, data, signs) > max(0.95, probe(untrained, data, signs))
    assert probe(trained, data, np.random.default_rng(0).random((2, 2_000)) < 0.5) == pytest.approx(0.5, abs=0.04)


def test_the_forecast_recovers_planted_chances(forecaster, data):
    events, cohort = data[1]
    chance = forecaster.forecast(events, ["outcome"], at=cohort)["outcome"].groupby(cohort["sign"].to_numpy()).mean()
    assert chance[True] == pytest.approx(0.6, abs=0.08)
    assert chance[False] == pytest.approx(0.1, abs=0.04)


def test_the_forecast_is_nan_exactly_for_those_who_have_the_code(forecaster, data):
    events, cohort = data[1]
    chance = forecaster.forecast(events, "outcome")["outcome"]
    assert chance.isna().sort_index().tolist() == cohort["label"].tolist()


def test_not_assuming_a_return_lowers_the_risk_of_a_finished_history(forecaster, data):
    assumed, plain = (forecaster.forecast(data[1][0], "outcome", assume_return=a).mean().item() for a in (True, False))
    assert plain < assumed / 5  # nobody has a fourth visit


def test_a_forecast_needs_a_known_code_of_one_system_and_a_head(forecaster, data, small):
    with pytest.raises(InputError, match="doesn't know the code 'nothing'"):
        forecaster.forecast(data[1][0], ["nothing"])
    with pytest.raises(InputError, match="no forecast head"):
        small("paper", max_steps=0).fit(data[0][0]).forecast(data[1][0], ["outcome"])
    both = pd.DataFrame({"subject": [1, 2], "time": 1, "code": "V450", "system": ["icd9", "icd10"]})
    both = pd.concat([both, both.assign(time=2)])
    encoder = small(max_steps=0).fit(both)
    with pytest.raises(InputError, match="several systems"):
        encoder.forecast(both, ["V45"])
    assert encoder.forecast(both, ["icd9:V45"]).isna().to_numpy().ravel().tolist() == [True, False]


def test_labels_shape_an_embedding_too_narrow_to_hold_every_code(data, small):
    events, cohort = data[0]
    rare = [cohort["subject"].isin(e.loc[(e["code"] == "c7") & (e["time"] < 3), "subject"]) for e, cohort in data]
    scores = []
    for labels in (None, cohort.assign(label=rare[0]).iloc[:800]):
        encoder = small(
            "paper", max_steps=200, learning_rate=1e-2, visit_dim=64, transformation_epochs=0, label_weight=5.0
        ).set_params(dim=4)
        scores.append(probe(encoder.fit(events, labels=labels, progress=False), data, rare))
    assert {"label", "entropy", "cycle_label", "cycle_entropy"} <= set(encoder.history_)
    assert scores[1] > max(0.9, scores[0] + 0.1)
    with pytest.raises(InputError, match="both cases and controls"):
        encoder.fit(events, labels=cohort.assign(label=True))


def test_early_stopping_keeps_the_best_weights(small):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"subject": rng.integers(100, size=1500), "time": rng.integers(4, size=1500)})
    encoder = small(max_steps=1_200, held_out=0.3, learning_rate=1e-2, weight_decay=0.0, batch_size=64)
    history = encoder.fit(noise.assign(code=rng.integers(60, size=1500)), progress=False).history_
    assert encoder.training_["held_out_subjects"] == 30
    assert (
        encoder.training_["kept_step"]
        == history[["held_out_forecast", "held_out_return"]].dropna().sum(axis=1).idxmin()
    )
    assert encoder.training_["kept_step"] < len(history) < 1_200


def test_without_futures_there_is_no_forecast_head(small):
    table = pd.DataFrame({"subject": [1, 1, 2], "time": pd.to_datetime(["2010", "2014", "2012"]), "code": [7, 8, 7]})
    with pytest.warns(UserWarning, match="No visit is followed by another within horizon_days=365"):
        encoder = small().fit(table, progress=False)
    with pytest.raises(InputError, match="no forecast head"):
        encoder.forecast(table, 8)


def test_no_forecast_reaches_past_the_data_or_is_for_the_dead(small, tmp_path):
    days = pd.date_range("2020-01-01", periods=20, freq="10D")
    table = pd.DataFrame([(n, day, n % 3 + day.day % 2) for n in range(30) for day in days])
    table = table.set_axis(["subject", "time", "code"], axis=1)
    mistyped = table[:1].assign(subject=99, time=pd.Timestamp("2029-01-01"))
    fitted = small().fit(pd.concat([table, mistyped]), progress=False)
    fitted.save(tmp_path)
    for encoder in (fitted, type(fitted).load(tmp_path)):
        assert encoder.forecast(table, 3, horizon="90D")[3].notna().any()
        with pytest.raises(InputError, match=r"forecasts up to 91.25 days ahead, not 365"):
            encoder.forecast(table, 3)
    death = pd.DataFrame({"subject": [0], "time": days[-1], "code": "death"})
    with pytest.raises(InputError, match="subjects who have died"):
        fitted.forecast(pd.concat([table.astype({"code": str}), death]), 3, horizon="90D")


def test_labelled_rows_stay_out_of_the_forecast_and_of_early_stopping(data):
    events, cohort = check_events(data[0][0]), data[0][1]
    few, everyone = (prepare(events, rows, PRESETS["default"], 0) for rows in (cohort.iloc[:100], cohort))
    assert everyone.held_out is None
    assert not np.isin(few.whole.index[few.held_out.pasts.cuts.owner.numpy()], cohort["subject"].iloc[:100]).any()
    batch = few.examples.batch(torch.arange(0, len(few.examples), 20), torch.Generator())
    loss = few.objective(batch, torch.Generator())["return"]
    assert torch.equal(loss > 0, batch.label.isnan())

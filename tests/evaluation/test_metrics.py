"""Metrics and the bootstrap against scikit-learn and closed forms."""

import re
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from cycle_repr._evaluation.classifiers import BASELINES
from cycle_repr._evaluation.metrics import Prediction, best_threshold, bootstrap, intervals
from cycle_repr._evaluation.prediction import _differences, _tidy
from cycle_repr._evaluation.reports import Report
from cycle_repr.errors import InputError


def by_scikit_learn(label, said, weight):
    return [
        metrics.roc_auc_score(label, said.score, sample_weight=weight),
        metrics.average_precision_score(label, said.score, sample_weight=weight),
        metrics.cohen_kappa_score(label, said.flagged, sample_weight=weight),
        metrics.f1_score(label, said.flagged, sample_weight=weight, average="macro"),
    ]


@given(st.lists(st.tuples(st.booleans(), st.integers(-2, 2), st.floats(0.1, 9)), max_size=30))
def test_scores_and_threshold_agree_with_scikit_learn(rows):
    label, score, weight = map(np.array, zip(*rows, (True, 0, 1.0), (False, 0, 1.0), strict=True))
    said = Prediction(score.astype(float), score >= best_threshold(label, score, weight))
    found = bootstrap(label, {"model": said}, weight=weight, resamples=0)["model"].loc[0]
    assert found.tolist() == pytest.approx(by_scikit_learn(label, said, weight), abs=1e-9)
    best = max(metrics.cohen_kappa_score(label, score >= level, sample_weight=weight) for level in set(score))
    assert found["kappa"] == pytest.approx(best, abs=1e-9)


def test_each_resample_is_a_draw_of_whole_subjects():
    rng = np.random.default_rng(0)
    subject, label, weight = np.arange(200) % 50, rng.random(200) < 0.3, rng.uniform(1, 5, 200)
    score = (label + rng.normal(size=200)).round(1)
    said = Prediction(score, score > 1)
    table = bootstrap(label, {"model": said}, subject=subject, weight=weight, resamples=5, random_state=3)["model"]
    draws = np.random.default_rng(3)
    for number in range(1, 6):
        rows = np.concatenate([np.flatnonzero(subject == one) for one in draws.integers(50, size=50)])
        again = Prediction(score[rows], said.flagged[rows])
        assert table.loc[number].tolist() == pytest.approx(by_scikit_learn(label[rows], again, weight[rows]))


def test_the_interval_has_the_width_of_the_closed_form_and_repeated_rows_dont_narrow_it():
    label, score = np.tile(np.arange(1_000) < 200, 5), np.tile(np.random.default_rng(0).normal(size=1_000), 5)
    table = bootstrap(label, {"noise": Prediction(score, score > 0)}, subject=np.arange(5_000) % 1_000)["noise"]
    auroc = intervals(table).loc["auroc"]
    assert auroc["high"] - auroc["low"] == pytest.approx(2 * 1.96 * np.sqrt(1_001 / (12 * 200 * 800)), rel=0.12)


def test_resamples_without_a_case_are_left_out_and_one_class_is_refused():
    score = np.arange(20.0)
    said = {"model": Prediction(score, score > 15)}
    table = bootstrap(score == 18, said, resamples=100)["model"]
    assert 40 < len(table) < 90
    assert np.isfinite(table.to_numpy()).all()
    with pytest.raises(InputError, match="need cases and controls"):
        bootstrap(score < 0, said)


@pytest.mark.parametrize(
    ("auroc", "precision", "words"),
    [
        (0.05, 0.05, r"beats the best baseline, counts \+ logistic: AUROC 0.850 against 0.800 [^A-Z]*$"),
        (-0.05, 0.0, r"loses to the best baseline[^B]*$"),
        (-0.005, 0.0, "scores below the best baseline.*could be chance"),
        (0.005, 0.0, "is not shown to beat.*could be chance"),
        (0.05, -0.05, "beats the best baseline.*By average precision it loses to"),
    ],
)
def test_the_verdict_follows_the_paired_interval(auroc, precision, words):
    columns = ["auroc", "average_precision", "kappa", "macro_f1"]
    shared = pd.DataFrame(np.append(0, np.linspace(-0.1, 0.1, 100))[:, None].repeat(4, 1), columns=columns)
    resampled = {model: shared + level for model, level in zip(BASELINES, [0.6, 0.8, 0.7], strict=True)}
    resampled["embedding", "logistic"] = 1.1 * shared + 0.8 + [auroc, precision, 0, 0]
    record = {"sides": {"test": {"subjects_with_cases": 99}}, "overlap": {"test_subjects_seen": 0}}
    parts = {"scores": _tidy(resampled), "difference": _differences(resampled, BASELINES), "record": record}
    assert re.search(words, Report(**{field.name: parts.get(field.name) for field in fields(Report)}).verdict)

"""Splits, folds and classifiers."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from cycle_repr._evaluation.classifiers import _FAMILIES, LabelledFeatures, fit_classifier
from cycle_repr._evaluation.splits import _split_subjects
from cycle_repr._events.events import subject_keys
from cycle_repr._sequences.histories import subject_folds


def planted(size, signal, seed, prevalence=0.25):
    rng = np.random.default_rng(seed)
    label = rng.random(size) < prevalence
    return LabelledFeatures(
        rng.normal(size=(size, 4)) + np.outer(label, [signal, 0, 0, 0]), label, np.arange(size), np.ones(size)
    )


def auroc(classifier, rows):
    return roc_auc_score(rows.label, classifier.predict(rows.features).score)


def test_a_subject_keeps_their_side_whoever_else_is_there():
    everyone = _split_subjects(subject_keys(np.arange(2_000)))
    some = _split_subjects(subject_keys(np.arange(2_000)[::-3].astype(str)))
    assert some.equals(everyone[some.index])
    assert (everyone == "test").mean() == pytest.approx(0.3, abs=0.03)
    assert _split_subjects(everyone.index, seen=everyone.index[everyone == "train"]).equals(everyone)


@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), max_size=40), st.integers(0, 9))
def test_every_fold_has_both_classes_and_whole_subjects(rows, seed):
    subject, label = map(np.array, zip(*rows, *((one, one < 3) for one in range(6)), strict=True))
    fold = subject_folds(label, subject, np.random.default_rng(seed)).test_fold
    assert len(set(zip(subject, fold, strict=True))) == len(set(subject))
    assert len(set(zip(label, fold, strict=True))) == 6


@pytest.mark.parametrize("name", _FAMILIES)
def test_learns_a_planted_signal_and_none_in_noise(name):
    assert auroc(fit_classifier(name, planted(200, 2.5, 0), balance=True), planted(1_000, 2.5, 1)) > 0.88
    assert auroc(fit_classifier(name, planted(200, 0, 0)), planted(1_000, 0, 1)) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("name", ["svm", "gaussian_process"])
def test_kernel_methods_are_capped_draws_included(name):
    assert fit_classifier(name, planted(400, 2, 0), extra=planted(400, 2, 0), kernel_rows=60).rows == 60


def test_copies_of_held_out_rows_dont_leak_into_validation():
    # Naive Bayes fits noise in many columns. Had it seen the held-out rows, it would part them at a threshold near 0.
    rng = np.random.default_rng(0)
    rows = LabelledFeatures(rng.normal(size=(90, 600)), np.arange(90) < 30, np.arange(90), np.ones(90))
    plain, copied = fit_classifier("naive_bayes", rows), fit_classifier("naive_bayes", rows, extra=rows)
    assert copied.rows == 180
    assert copied.threshold == pytest.approx(plain.threshold)


def test_the_threshold_suits_the_natural_prevalence():
    sampled, natural = planted(3_000, 2, 0, prevalence=0.5), planted(20_000, 2, 1, prevalence=0.02)
    weighted = LabelledFeatures(sampled.features, sampled.label, sampled.subject, np.where(sampled.label, 1.0, 49.0))
    assert fit_classifier("logistic", weighted).predict(natural.features).flagged.mean() < 0.05
    assert fit_classifier("logistic", sampled).predict(natural.features).flagged.mean() > 0.1


def test_trees_get_a_rare_telling_column_among_many_commoner_ones():
    rng = np.random.default_rng(0)
    label = rng.random(900) < 0.15
    features = sp.csr_array(np.column_stack([rng.random((900, 400)) < 0.3, label]).astype(np.float32))
    rows = LabelledFeatures(features, label, np.arange(900), np.ones(900))
    assert auroc(fit_classifier("trees", rows.take(np.arange(300))), rows.take(np.arange(300, 900))) > 0.99

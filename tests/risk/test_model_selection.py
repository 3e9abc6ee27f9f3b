"""scikit-learn's pipelines and searches work, and never fit on a test subject."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from cycle_repr import (
    CohortClassifier,
    CohortTransformer,
    CycleEncoder,
    HistoryLength,
    InputError,
    RiskModel,
    SubjectKFold,
)

RNG = np.random.default_rng(0)
EVENTS = pd.DataFrame({"subject": np.arange(60).repeat(6), "time": [1, 1, 2, 2, 3, 3] * 60})
EVENTS["code"] = RNG.choice(list("abcdefgh"), len(EVENTS))
PEOPLE = pd.DataFrame({"subject": range(60), "age": RNG.permutation(60)})
COHORT = PEOPLE.merge(pd.DataFrame({"prediction_time": [1, 2]}), how="cross").sample(frac=1, random_state=0)
COHORT["label"] = COHORT["age"] >= 40


def tiny():
    return CycleEncoder(dim=8, max_steps=1, settings={"visit_dim": 8, "width": 8})


@pytest.fixture(scope="module")
def pretrained():
    return tiny().fit(EVENTS[EVENTS["subject"] < 30], progress=False)


@pytest.fixture
def fits(monkeypatch):
    """What each encoder was fitted on: the subjects of its events, those of its covariates, and its `dim`."""
    seen, fit = [], CycleEncoder.fit

    def recording(self, events, covariates=None, **options):
        seen.append((set(events["subject"]), set(covariates["subject"].astype(int)), self.dim))
        return fit(self, events, covariates=covariates, **options)

    monkeypatch.setattr(CycleEncoder, "fit", recording)
    return seen


def test_the_encoder_is_a_transformer():
    pipeline = make_pipeline(tiny(), StandardScaler()).set_output(transform="pandas")
    z = pipeline.fit_transform(EVENTS, PEOPLE["age"], cycleencoder__covariates=PEOPLE)
    plain = pipeline[0].transform(events=EVENTS, covariates=PEOPLE)
    pd.testing.assert_frame_equal(z, (plain - plain.mean()) / plain.std(ddof=0), atol=1e-4)
    assert list(pipeline.get_feature_names_out()) == list(z.columns)
    assert get_tags(pipeline[0]).transformer_tags is not None
    with pytest.raises(NotFittedError):
        clone(pipeline[0]).get_feature_names_out()


@pytest.mark.parametrize(
    ("method", "y", "message"),
    [
        ("fit", COHORT, "labels="),
        ("fit", "cohort.csv", "labels="),
        ("fit_transform", COHORT["label"], "one for each of 60 subjects"),
        ("fit_transform", PEOPLE.sort_values("age").set_index("subject")["age"], "order of subject"),
    ],
)
def test_targets_that_would_be_lost_or_misplaced_are_refused(method, y, message):
    with pytest.raises(InputError, match=message):
        getattr(tiny(), method)(EVENTS, y)


@pytest.mark.parametrize("y", [None, COHORT["label"], COHORT["age"] / 7])
def test_folds_keep_subjects_apart_and_cover_every_row(y):
    folds = list(SubjectKFold(4).split(COHORT, y, groups=COHORT["subject"]))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(120))
    for train, test in folds:
        assert set(COHORT["subject"].iloc[train]).isdisjoint(COHORT["subject"].iloc[test])
        assert len(test) == 30
        assert y is None or y.dtype != bool or y.iloc[test].sum() == 10
    with pytest.raises(InputError, match="Use GroupKFold"):
        SubjectKFold().split(COHORT, y, groups=COHORT["subject"] // 2)


def test_a_search_over_a_pipeline_fits_on_no_test_subject(fits):
    pipeline = make_pipeline(CohortTransformer(tiny(), EVENTS, covariates=["age"]), LogisticRegression())
    grid, cv = {"cohorttransformer__encoder__dim": [4]}, SubjectKFold(2)
    search = GridSearchCV(pipeline, grid, cv=cv, refit=False, return_train_score=True, error_score="raise")
    search.fit(COHORT, COHORT["label"])
    training = [set(COHORT["subject"].iloc[train]) for train, _ in cv.split(COHORT, COHORT["label"])]
    assert fits == [(subjects, subjects, 4) for subjects in training]


def test_a_risk_model_fits_on_no_test_subject_and_finds_a_planted_cause(fits):
    model = CohortClassifier(RiskModel(tiny(), max_steps=30, settings={"members": 2}), EVENTS, covariates=PEOPLE)
    y = COHORT["label"].map({False: "a", True: "b"})
    found = cross_validate(
        model, COHORT, y, cv=SubjectKFold(2), scoring="roc_auc", return_estimator=True, return_indices=True
    )
    assert is_classifier(model)
    assert found["test_score"].min() > 0.8
    for fitted, test, (events, covariates, _) in zip(found["estimator"], found["indices"]["test"], fits, strict=True):
        rows = COHORT.iloc[test]
        assert events == covariates == set(fitted.model_.seen_.astype(int)) == set(range(60)) - set(rows["subject"])
        risk = fitted.model_.predict(EVENTS, at=rows, covariates=PEOPLE)
        assert fitted.predict(rows).tolist() == np.where(risk > 0.5, "b", "a").tolist()


def test_forgetting_to_split_by_subject_gives_no_score():
    pipeline = make_pipeline(CohortTransformer(HistoryLength(), EVENTS), LogisticRegression())
    with pytest.warns(UserWarning, match="SubjectKFold"):
        assert np.isnan(cross_val_score(pipeline, COHORT, COHORT["label"], cv=2)).all()
    pipeline.set_params(cohorttransformer__allow_seen=True)
    assert np.isfinite(cross_val_score(pipeline, COHORT, COHORT["label"], cv=2)).all()


def test_a_fitted_encoder_stays_as_it_is_and_is_not_tested_on_its_subjects(pretrained, tmp_path):
    step, new = clone(CohortTransformer(pretrained, EVENTS)), COHORT[COHORT["subject"] >= 30]
    assert step.events is EVENTS
    both = make_column_transformer((step, ["subject", "prediction_time"]), ("passthrough", ["age"]))
    table = both.set_output(transform="pandas").fit_transform(new)
    assert table.index.equals(new.index)
    np.testing.assert_array_equal(table.iloc[:, :-1], pretrained.transform(EVENTS, at=new))
    with pytest.raises(InputError, match="60 of these 120 rows"):
        both.transform(COHORT)
    pretrained.save(tmp_path)
    with pytest.raises(InputError, match="may have seen those to be tested"):
        CohortTransformer(CycleEncoder.load(tmp_path), EVENTS).fit(new)


def test_nested_arguments_reach_the_default_encoder_and_are_refused_by_a_fitted_one(pretrained):
    model = CohortClassifier(RiskModel(random_state=3), EVENTS).set_params(model__encoder__dim=4).model
    assert (model.encoder.dim, model.encoder.random_state) == (4, 3)
    for holder in (RiskModel(pretrained), CohortTransformer(pretrained, EVENTS)):
        with pytest.raises(InputError, match="encoder__dim would change nothing"):
            clone(holder).set_params(encoder__dim=4)

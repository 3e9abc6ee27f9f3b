"""The scores of the MEPS benchmark, for `meps.py` and `rivals.py`.

The task and the probes are the studies'. Only the rows differ: the benchmark tests on everyone, where the studies test
on a sample of the controls.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from cycle_repr import InputError
from cycle_repr._evaluation.classifiers import fit_probe
from cycle_repr._studies.cycle_protocol import (
    DENSE_C,
    FEW_CASES,
    PROBE_CONTROLS,
    SPARSE_C,
    Features,
    Task,
    few_case_probe,
    labelled_rows,
    meps_parts,
)
from cycle_repr._studies.harness import SCALES

TREES = {"learning_rate": 0.05, "max_iter": 150, "max_leaf_nodes": 8, "min_samples_leaf": 40, "l2_regularization": 5}
CODES_FOR_TREES = 300  # the commonest
AGE_CENTRES = range(0, 96, 12)  # risk isn't linear in age, so age also enters as overlapping Gaussian bumps
AGE_WIDTH = 14
AGE_SEX_WEIGHT = 3  # beside dense features, so that a penalty that suits hundreds of them doesn't suppress these ten

CValues = tuple[float, float, float]


def score_outcome(x: Features, cohort: pd.DataFrame, c_values: CValues | None, scored: str) -> dict[str, float]:
    """The AUROC on the part `scored`, of the two probes or, without `c_values`, of boosted trees."""
    rng = np.random.default_rng(0)
    train = labelled_rows(x, cohort[cohort["part"] == "train"])
    tuning = labelled_rows(x, cohort[cohort["part"] == "tuning"])
    test = labelled_rows(x, cohort[cohort["part"] == scored])
    cases = np.flatnonzero(train.label)
    controls = np.flatnonzero(~train.label)
    many = train.take(np.append(cases, rng.choice(controls, min(PROBE_CONTROLS, len(controls)), replace=False)))

    def auroc(score: NDArray[Any]) -> float:
        return float(roc_auc_score(test.label, score))

    scores: dict[str, float] = {"cases": int(test.label.sum())}
    if c_values is None:  # the trees have one setting, and can't split 32 rows
        trees = HistGradientBoostingClassifier(**TREES, early_stopping=False).fit(many.features, many.label)
        return scores | {"all_labels": auroc(trees.decision_function(test.features))}
    few = []
    for _ in range(SCALES["cpu"].few_draws):
        drawn = np.concatenate([rng.choice(group, FEW_CASES, replace=False) for group in (cases, controls)])
        few.append(auroc(few_case_probe(train.take(drawn), c_values).score(test.features)))
    probe = fit_probe(many, c_values, tuning, standardise=False)
    return scores | {"all_labels": auroc(probe.score(test.features)), "sixteen_cases": float(np.mean(few))}


@dataclass(frozen=True, eq=False)
class Benchmark:
    """Scores features by outcome, on the tuning people or, if `final`, on the test people."""

    task: Task
    final: bool = False
    age_sex: pd.DataFrame | None = None  # by subject, to give every probe: `age`, and `sex` as "F" or "M"

    @cached_property
    def subjects(self) -> pd.Index:
        """Whose each row of features is."""
        return pd.Index(self.task.events["subject"].unique())

    @property
    def scored(self) -> str:
        return "test" if self.final else "tuning"

    def score_embeddings(self, embeddings: pd.DataFrame) -> pd.DataFrame:
        x = embeddings.reindex(self.subjects).to_numpy(np.float32)
        if not np.isfinite(x).all():
            raise InputError("Every subject of the task's histories needs one finite embedding.")
        return self._score(self._standardised(x), DENSE_C)

    def score_references(self) -> dict[str, pd.DataFrame]:
        """The scores of what a practitioner would try first: history length, and counting codes."""
        events = self.task.events
        row = self.subjects.get_indexer(events["subject"])
        column = pd.factorize(events["system"] + events["code"])[0]
        counts = sp.csr_array((np.ones(len(events), np.float32), (row, column)))
        rounds = events.groupby("subject")["time"].nunique()[self.subjects]
        length = self._standardised(np.column_stack([np.log1p(counts.sum(axis=1)), rounds]))
        commonest = counts[:, np.argsort(-counts.sum(axis=0))[:CODES_FOR_TREES]].toarray()
        return {
            "history length": self._score(length, SPARSE_C),
            "counts, logistic": self._score(sp.hstack([counts.log1p(), length], "csr"), SPARSE_C),
            "counts, trees": self._score(np.hstack([commonest, length]), None),
        }

    def _standardised(self, x: NDArray[Any]) -> NDArray[np.float32]:
        reference = x[meps_parts(self.subjects.to_series()).to_numpy() == "train"]
        return np.asarray((x - reference.mean(axis=0)) / (reference.std(axis=0) + 1e-6), dtype=np.float32)

    def _with_age_and_sex(self, x: Features, people: pd.DataFrame) -> Features:
        known = people.reindex(self.subjects)
        age = known["age"].fillna(known["age"].median()).to_numpy(float)
        bumps = [np.exp(-np.square((age - centre) / AGE_WIDTH)) for centre in AGE_CENTRES]
        columns = self._standardised(np.column_stack([*bumps, age, known["sex"] == "F"]))
        return sp.hstack([x, columns], "csr") if sp.issparse(x) else np.hstack([x, AGE_SEX_WEIGHT * columns])

    def _score(self, x: Features, c_values: CValues | None) -> pd.DataFrame:
        if self.age_sex is not None:
            x = self._with_age_and_sex(x, self.age_sex)
        rows = []
        for outcome, cohort in self.task.cohorts.items():
            cohort = cohort.assign(position=self.subjects.get_indexer(cohort["subject"]), weight=1.0)
            rows.append({"outcome": outcome, "people": self.scored, **score_outcome(x, cohort, c_values, self.scored)})
        return pd.DataFrame(rows)

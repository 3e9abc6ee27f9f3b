import runpy

import numpy as np
import pandas as pd
import pytest

from cycle_repr._datasets.public import read_rounds
from cycle_repr._studies.cycle_protocol import MEPS_OUTCOMES, build_task, score_embeddings


def test_labels_and_parts_by_hand():
    rows = [("early", 3, "428"), ("late", 1, "401"), ("late", 4, "I50"), ("never", 2, "401"), ("absent", 5, "428")]
    task = build_task(pd.DataFrame(rows, columns=["subject", "time", "code"]))
    assert task.labels["heart failure"].fillna(-1).to_dict() == {"early": -1, "late": 1, "never": 0}
    assert list(task.part.index) == ["early", "late", "never"]


def test_scores_equal_those_of_the_reference_scorer(real_data):
    reference = real_data.parent / "benchmarks" / "histories.py"
    if not reference.exists():
        pytest.skip("needs the reference scorer beside the data")
    theirs = runpy.run_path(str(reference))
    assert {name: tuple(codes) for name, codes in theirs["OUTCOMES"].items()} == MEPS_OUTCOMES
    two = {name: MEPS_OUTCOMES[name] for name in ("heart failure", "kidney")}
    task = build_task(read_rounds(real_data), two)
    z = task.histories.groupby("subject")["time"].agg(["size", "max", "mean"])
    expected = theirs["Benchmark"](two).score_embeddings(z, final=True)
    np.testing.assert_allclose(
        score_embeddings(task, z, final=True)[["cases", "all_labels", "sixteen_cases"]], expected
    )

"""The scores of the MEPS benchmark, in benchmarks/meps_scores.py."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cycle_repr import load_dataset, simulate_events
from cycle_repr._studies.cycle_protocol import MEPS_OUTCOMES, meps_task

Benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "meps_scores.py"))["Benchmark"]


def with_outcomes(task, *names):
    return replace(task, cohorts={name: task.cohorts[name] for name in names})


def test_noise_scores_at_chance_and_the_label_is_found_in_an_embedding_or_in_age():
    events = simulate_events(4_000)
    rounds = events.assign(time=events.groupby("subject")["time"].rank(method="dense"), code=events["code"].str[:3])
    benchmark = Benchmark(with_outcomes(meps_task(rounds[rounds["time"] <= 5]), "hypertension"), final=True)
    label = benchmark.task.cohorts["hypertension"].set_index("subject")["label"].astype(float)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(benchmark.subjects), 4)), benchmark.subjects)
    with_age = replace(benchmark, age_sex=pd.DataFrame({"age": 30 + 40 * label, "sex": "F"}))
    assert benchmark.score_embeddings(noise)["all_labels"].item() == pytest.approx(0.5, abs=0.15)
    assert benchmark.score_embeddings(noise.assign(answer=label).fillna(0))["all_labels"].item() == 1
    assert with_age.score_embeddings(noise)["all_labels"].item() == 1
    assert pd.concat(benchmark.score_references())["all_labels"].max() > 0.5


def test_scores_equal_those_of_the_reference_scorer(real_data):
    reference = real_data.parent / "benchmarks" / "histories.py"
    if not reference.exists():
        pytest.skip("needs the reference scorer beside the data")
    theirs = runpy.run_path(str(reference))
    assert {name: tuple(codes) for name, codes in theirs["OUTCOMES"].items()} == MEPS_OUTCOMES
    two = {name: MEPS_OUTCOMES[name] for name in ("heart failure", "kidney")}
    task = with_outcomes(meps_task(load_dataset("meps", folder=real_data)), *two)
    z = task.events.groupby("subject")["time"].agg(["size", "max", "mean"])
    ours = Benchmark(task, final=True).score_embeddings(z)[["cases", "all_labels", "sixteen_cases"]]
    np.testing.assert_allclose(ours, theirs["Benchmark"](two).score_embeddings(z, final=True))

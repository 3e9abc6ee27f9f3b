"""CoDi learns what was planted, and nothing else."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr import CoDi, evaluate_table, simulate_circles
from cycle_repr._datasets.simulated import well_placed

N = 3_000


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    sex, dose = rng.choice(["F", "M"], N), rng.normal(size=N)
    table = pd.DataFrame(
        {
            "sex": sex,
            "a": pd.Series(rng.normal(size=N)).mask(rng.random(N) < 0.3),
            "b": pd.Series(rng.choice(list("xyz"), N)).mask(rng.random(N) < 0.3),
            "c": pd.Series(rng.normal(size=N)).mask(sex == "M"),
            "age": rng.uniform(20, 80, N),
            "cost": rng.lognormal(4, 1, N) * (rng.random(N) < 0.1),
            "dose": dose,
            "response": dose + 0.5 * rng.normal(size=N),
            "cured": dose > 0,
        }
    )
    return CoDi(max_steps=400).fit(table, progress=False).sample(6_000)


def test_gaps_keep_their_rates_and_their_rule(rows):
    gaps = rows.isna()
    assert gaps[["a", "b"]].mean().tolist() == pytest.approx([0.3, 0.3], abs=0.03)
    assert (gaps["a"] & gaps["b"]).mean() == pytest.approx(0.09, abs=0.02)
    assert (gaps["c"] == (rows["sex"] == "M")).mean() > 0.98


def test_bounds_have_no_pile_and_the_spike_is_kept(rows):
    assert rows["age"].between(20, 80).all()
    assert (~rows["age"].between(21, 79)).mean() == pytest.approx(2 / 60, abs=0.012)
    assert (rows["cost"] == 0).mean() == pytest.approx(0.9, abs=0.02)


def test_planted_relations_are_found_and_no_others(rows):
    assert rows["dose"].corr(rows["response"]) == pytest.approx(0.894, abs=0.04)
    assert (rows["cured"] == (rows["dose"] > 0)).mean() > 0.9
    assert abs(rows["age"].corr(rows["dose"])) < 0.06
    assert abs(rows["age"].corr(rows["sex"] == "M")) < 0.06


@pytest.mark.parametrize("categories", ["multinomial", "gaussian"])
def test_the_published_networks_learn_the_toy_once_the_schedule_reaches_the_prior(categories):
    settings = {"schedule": "cosine", "target": "velocity", "categories": categories, "width": 128, "batch_size": 128}
    model = CoDi(
        "paper", max_steps=400 if categories == "multinomial" else 1_700, settings=settings | {"learning_rate": 5e-3}
    )
    rows = model.fit(simulate_circles(2_000), progress=False).sample(500)
    assert ((rows["x"] > 0) == rows["circle"].isin(["B", "D"])).mean() > 0.85
    assert well_placed(rows).mean() > 0.1  # shuffled, a sixteenth at most


def test_early_stopping_keeps_a_small_table_from_being_memorised():
    rng = np.random.default_rng(0)
    train, unseen = (pd.DataFrame(rng.choice(list("123456"), (150, 8))) for _ in range(2))

    def nearer(**settings):
        model = CoDi(max_steps=400, settings={"width": 96, "batch_size": 128, **settings}).fit(train, progress=False)
        return evaluate_table(train, model.sample(600), held_out=unseen).scores.loc["synthetic", "nearer"]

    assert nearer() < 0.6
    assert nearer(held_out=0.0, sparsity=0, dropout=0.0) > 0.75

"""Conditions and imputation follow a known distribution, and older models say what they can't do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from cycle_repr import CoDi, InputError

RELEASED = Path(__file__).parents[1] / "release" / "format1"
SHARES, MEANS = np.array([0.68, 0.29, 0.03]), np.array([0, 2, -2])


def draw(n, seed):
    """Given the ward, the dose is normal with a variance of 1, and smoking has a probability of its own."""
    rng = np.random.default_rng(seed)
    ward = rng.choice(3, n, p=SHARES)
    smokes = rng.random(n) < np.array([0.2, 0.5, 0.9])[ward]
    return pd.DataFrame({"ward": np.array(list("ABC"))[ward], "dose": rng.normal(MEANS[ward]), "smokes": smokes})


@pytest.fixture(scope="module")
def model():
    return CoDi(max_steps=600, settings={"width": 32, "batch_size": 256, "depth": 2}).fit(
        draw(20_000, 0), progress=False
    )


@pytest.mark.parametrize(("ward", "mean", "smokers", "slack"), [("B", 2, 0.5, 1), ("C", -2, 0.9, 3)])
def test_other_columns_follow_a_common_or_a_rare_category(model, ward, mean, smokers, slack):
    rows = model.sample(4_000, given={"ward": ward})
    assert [rows["dose"].mean(), rows["dose"].std()] == pytest.approx([mean, 1], abs=0.1 * slack)
    assert rows["smokes"].mean() == pytest.approx(smokers, abs=0.04 * slack)


@pytest.mark.parametrize("dose", [0.0, 1.5, 3.0])
def test_a_category_follows_bayes_rule_given_a_number(model, dose):
    posterior = SHARES * norm.pdf(dose - MEANS) * [0.2, 0.5, 0.9]
    wards = model.sample(4_000, given={"dose": dose, "smokes": True})["ward"]
    assert (wards == "B").mean() == pytest.approx(posterior[1] / posterior.sum(), abs=0.05)


def test_a_given_last_column_gives_the_rows_that_filtering_would():
    table = draw(1_000, 0)[["dose", "smokes", "ward"]]
    model = CoDi(max_steps=100).fit(table, progress=False)
    filtered, given = model.sample(10_000).query("ward == 'B'"), model.sample(2_000, given={"ward": "B"})
    assert filtered["dose"].mean() > 1.5
    assert given["dose"].mean() == pytest.approx(filtered["dose"].mean(), abs=0.15)
    assert given["smokes"].mean() == pytest.approx(filtered["smokes"].mean(), abs=0.06)


def test_a_rare_condition_draws_no_more_rows_than_a_common_one(model):
    passes = []
    with model.model_.network.earlier.last.register_forward_hook(lambda _, x, out: passes.append(out.shape[2])):
        for ward in "AC":
            model.sample(100, given={"ward": ward})
    assert passes == [100] * 6  # one step for each column


def test_the_guess_is_the_conditional_mean_and_intervals_cover_as_often_as_they_say(model):
    truth = draw(4_000, 1)
    holes = truth.assign(dose=np.nan)
    errors = model.impute(holes)["dose"] - truth["ward"].map(dict(zip("ABC", MEANS, strict=True)))
    assert errors.abs().mean() < 0.1
    drawn = model.impute(holes, draws=19)["dose"].unstack("draw")
    below = drawn.lt(truth["dose"], axis=0).sum(axis=1)  # uniform on 0 to 19, if the draws are right
    assert [below.between(1, 18).mean(), below.between(5, 14).mean()] == pytest.approx([0.9, 0.5], abs=0.03)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_model_without_bins_says_what_it_cannot_do(preset):
    model = CoDi.load(RELEASED / f"CoDi-{preset}")
    rows, kinds = model.sample(5), model.columns_["modelled_as"]
    with pytest.raises(InputError, match=r"can't impute\. Fit the table again"):
        model.impute(rows)
    number, label = (kinds.index[kinds == kind][0] for kind in ("continuous", "categorical"))
    refused = number if preset == "default" else label
    with pytest.raises(InputError, match=f"can't take '{refused}' as given"):
        model.sample(given=rows[[refused]])
    if preset == "default":
        assert model.sample(given=rows[[label]])[label].equals(rows[label])


@pytest.mark.parametrize(("name", "preset"), [("default", "paper"), ("paper", "paper"), ("cascade", "default")])
def test_a_released_model_is_named_truly_saves_again_and_can_be_refitted(name, preset, tmp_path):
    model = CoDi.load(RELEASED / f"CoDi-{name}")
    assert (model.preset, hasattr(model.settings_, "co_evolve")) == (preset, preset == "paper")
    model.save(tmp_path)
    assert CoDi.load(tmp_path).sample(20).equals(model.sample(20))
    assert len(model.set_params(max_steps=1).fit(model.sample(200), progress=False).sample(3)) == 3

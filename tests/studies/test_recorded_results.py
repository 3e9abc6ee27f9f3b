"""The recorded results agree with each other, with the code's budgets, and with the history."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cycle_repr._encoder.networks import PRESETS
from cycle_repr._studies.codi_ablation import _DRAWN, CLAIMS, _compare
from cycle_repr._studies.cycle_protocol import MEAN, MODELS, RIVALS
from cycle_repr._studies.harness import NOT_MEASURED, findings_of, read_study
from cycle_repr._studies.representations import BERT_FEATURE_SETS
from cycle_repr._studies.running import CODI_PAPER_STUDIES, STUDIES, TABLE_STUDIES, study_module

RESULTS = Path(__file__).parents[2] / "results"
ROUNDING = 2.1e-4  # of a difference among four figures with four decimals


def downstream_scores(scores):
    """The AUROC that claims compare, after checking it against the classifiers' and the seeds' that it averages."""
    table = scores.pivot(index=["features", "measure", "seed"], columns="classifier", values="auroc")
    means = table.drop(columns=[MEAN, "logistic"]).mean(axis=1)
    np.testing.assert_allclose(table[MEAN], means, atol=ROUNDING)
    by_seed = table[MEAN].fillna(table["logistic"]).unstack("seed")
    each = by_seed.drop(columns="all", errors="ignore").mean(axis=1)
    np.testing.assert_allclose(by_seed.get("all", each).fillna(each), each, atol=ROUNDING)
    return each.to_dict()


def compared_scores(study, results):
    """By name and measure, each score that the study's claims compare, taken from its tables of scores."""
    scores = results["scores"]
    if study == "similarity":
        found = {(r.features, f"{r.measure}, size {r.size}"): r.spearman for r in scores.itertuples()}
        for column, kind in {"spearman": "plain", "partial": "partial"}.items():
            means = scores.groupby(["features", "measure"])[column].mean()
            found |= {(name, f"{source}, {kind}"): value for (name, source), value in means.items()}
        return found
    if study == "spelling":
        return {(row.features, "sibling is closer"): row.share for row in scores.itertuples()} | {
            ("chance", "sibling is closer"): 0.5
        }
    if study == "cost":
        return {(row.features, "exponent"): row.exponent for row in results["exponents"].itertuples()}
    found = downstream_scores(scores)
    for (name, measure), value in list(found.items()):
        if study == "cohort_rule":
            found[name + measure.removeprefix("heart failure"), "heart failure"] = value
        if (small := (f"{name}, small source", measure)) in found:
            found[f"loss of {name}", measure] = value - found[small]
    if study == "ablation":
        found |= {(row.features, "sparsity"): row.sparsity for row in results["sparsity"].itertuples()}
    return found


def check_differences(study, results):
    scores = compared_scores(study, results)
    assert len(results["differences"])
    for row in results["differences"].itertuples():
        expected = scores[row.higher, row.measure] - scores[row.lower, row.measure]
        assert row.difference == pytest.approx(expected, abs=1.1e-3 if study == "cost" else ROUNDING), row
        assert row.low <= row.difference <= row.high, row


@pytest.mark.parametrize("study", STUDIES)
def test_recorded_differences_follow_from_the_recorded_scores(study):
    check_differences(study, read_study(study, RESULTS / "cpu"))


@pytest.mark.parametrize(
    ("table", "rows", "column", "value"),
    [
        ("scores", "features == 'paper' and classifier == 'svm' and seed == '1'", "auroc", 0.777),
        ("scores", "features == 'without cycle' and classifier == 'logistic'", "auroc", 0.777),
        ("differences", "lower == 'without cycle'", "difference", 0.777),
        ("differences", "lower == 'without cycle'", "low", 0.777),
    ],
)
def test_a_typed_in_figure_is_noticed(table, rows, column, value):
    results = read_study("ablation", RESULTS / "cpu")
    results[table].loc[results[table].query(rows).index, column] = value
    with pytest.raises(AssertionError):
        check_differences("ablation", results)


@pytest.mark.parametrize("study", STUDIES | TABLE_STUDIES)
def test_every_claim_is_decided_by_a_recorded_comparison_with_an_interval(study):
    results = read_study(study, RESULTS / "cpu")
    for claim in study_module(study).CLAIMS:
        deciding = findings_of(claim, results)[0]
        assert deciding is not NOT_MEASURED, claim.text
        assert deciding.low <= deciding.gain <= deciding.high, claim.text


@pytest.mark.parametrize("study", STUDIES)
def test_recorded_results_are_at_the_cpu_scale_on_real_data(study):
    data = {"cost": "random inputs", "cohort_rule": "MEPS, by date"}.get(study, "MEPS")
    for table in read_study(study, RESULTS / "cpu").values():
        assert table[["scale", "data"]].drop_duplicates().to_numpy().tolist() == [["cpu", data]]


def test_every_model_was_recorded_with_the_steps_of_its_recipe():
    studies = set(STUDIES) - {"similarity"}  # which has budgets of its own
    rows = pd.concat(read_study(study, RESULTS / "cpu")["scores"] for study in studies).dropna(subset="steps")
    model = rows["features"].replace({name: one.model for name, one in BERT_FEATURE_SETS.items()})
    recorded = rows.groupby(model.to_numpy())["steps"].agg(set)
    budgets = {name: {recipe.steps} for name, recipe in MODELS.items() if recipe.steps is not None}
    assert recorded[list(budgets)].to_dict() == budgets


def test_every_recorded_commit_is_in_the_history():
    tables = [pd.read_csv(path, dtype=str) for path in RESULTS.rglob("*.csv") if ".points" not in path.name]
    assert all(table["commit"].notna().all() for table in tables)
    commits = {commit for table in tables for commit in table.filter(like="commit").stack().dropna()}
    assert pd.Series(list(commits)).str.fullmatch("[0-9a-f]{7,}").all()
    if not (RESULTS.parent / ".git").exists() or (RESULTS.parent / ".git" / "shallow").exists():
        pytest.skip("needs a clone with its history")
    history = subprocess.run(["git", "rev-list", "HEAD"], cwd=RESULTS, capture_output=True, text=True, check=True)
    assert {commit for commit in commits if f"\n{commit}" not in f"\n{history.stdout}"} == set()


def test_the_recorded_points_are_those_of_the_figure():
    points = read_study("codi_ablation", RESULTS / "cpu")["points"]
    assert list(points) == ["model", "x", "y", "colour"]
    assert points["model"].value_counts().to_dict() == dict.fromkeys(_DRAWN, 600)


def test_each_models_rate_is_the_better_of_its_two_short_runs():
    runs = pd.read_csv(RESULTS / "rates.csv")
    best = runs.loc[runs.groupby("rival")["tuning_auroc"].idxmax()].set_index("rival")["rate"]
    assert best.pop("paper") == PRESETS["paper"].learning_rate
    assert best.to_dict() == {name: RIVALS[name].encoder.settings["learning_rate"] for name in best.index}


def test_the_differences_of_codis_ablation_follow_from_its_scores():
    results = read_study("codi_ablation", RESULTS / "cpu")
    scores, written = results["scores"], results["differences"]
    assert set(scores["scale"]) == {"cpu"}
    assert scores.filter(like="commit").stack().str.fullmatch("[0-9a-f]{7,}").all()
    assert set(scores.groupby(["table", "model"])["seed"].nunique()) == {3}
    names = ["higher", "lower", "measure"]
    again = _compare(scores, CLAIMS).set_index(names).sort_index()
    np.testing.assert_allclose(again, written.set_index(names).sort_index()[again.columns], atol=2e-4)


@pytest.mark.parametrize("study", CODI_PAPER_STUDIES)
def test_the_differences_on_codis_own_tables_follow_from_the_recorded_scores(study):
    results = read_study(study, RESULTS / "cpu")
    scores = results["scores"]
    assert set(scores["scale"]) == {"cpu"}
    assert set(scores.groupby(["table", "model"])["seed"].nunique()) == {3}
    for row in results["differences"].itertuples():
        table, _, measure = row.measure.rpartition(", ")
        rows = scores[scores["table"] == table] if table else scores
        sides = rows.pivot_table(measure, ["table", "seed"], "model")[[row.higher, row.lower]].dropna()
        by_seed = (sides[row.higher] - sides[row.lower]).groupby("seed").mean()
        assert row.difference == pytest.approx(by_seed.mean(), abs=ROUNDING), row
        half = 4.303 * by_seed.sem()  # Student's t with two degrees of freedom
        assert (row.low, row.high) == pytest.approx((by_seed.mean() - half, by_seed.mean() + half), abs=ROUNDING), row


@pytest.mark.parametrize("model", ["counts", "paper", "without spelling"])
def test_a_model_has_the_same_scores_in_every_study(model):
    """It doesn't if one study was recorded from older code, or with other rounding."""
    studies = sorted(set(STUDIES) - {"similarity", "spelling", "cost", "cohort_rule"})  # which score in other ways
    rows = pd.concat({study: read_study(study, RESULTS / "cpu")["scores"] for study in studies}, names=["study", None])
    table = rows[rows["features"] == model].pivot_table("auroc", ["measure", "classifier", "seed"], "study")
    assert table.shape[1] > 1
    assert table.nunique(axis=1).max() == 1, table.mean().to_dict()

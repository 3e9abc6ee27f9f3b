"""Pages compute their figures. These tests check that they are stored afresh, and the few headlines that are typed."""

import json
from collections import Counter
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

from cycle_repr import load_dataset
from cycle_repr._studies.cycle_protocol import meps_task
from cycle_repr._studies.harness import HOLDS, NOT_FOUND, SMALLER
from cycle_repr._studies.pages import (
    aurocs,
    recorded_run,
    recorded_verdicts,
    show_answer,
    summary,
    verdict_table,
)
from cycle_repr._studies.running import STUDIES, TABLE_STUDIES

ROOT = Path(__file__).parents[2]
HEART = "heart failure"
LUNG = "lung cancer"


@cache
def cells(page):
    (path,) = (path for path in ROOT.glob("nbs/reproduce/*.ipynb") if path.stem.lstrip("0123456789_") == page)
    return json.loads(path.read_text(encoding="utf-8"))["cells"]


def prose(page):
    return " ".join(" ".join("".join(cell["source"]) for cell in cells(page) if "outputs" not in cell).split())


def stored(page):
    outputs = [output for cell in cells(page) for output in cell.get("outputs", [])]
    return "\n".join("".join(output.get("data", {}).get("text/markdown", "")) for output in outputs)


@pytest.mark.parametrize("study", STUDIES | TABLE_STUDIES)
def test_a_studys_stored_page_has_the_answer_of_the_recorded_run_and_no_other_run(study):
    assert show_answer(study, ROOT).text in stored(study)
    assert "*This run*" not in stored(study), "Store the page with CYCLE_REPR_SCALE=recorded"


def test_the_page_of_verdicts_and_the_readme_are_those_of_the_recorded_runs():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for paper, judged in recorded_verdicts(ROOT, "nbs/reproduce/").items():
        (tally,) = (line.lower() for line in readme.splitlines() if line.startswith(f"- **{paper}**, {len(judged)} "))
        assert all(f"{verdict}: {n}" in tally for verdict, n in Counter(one.verdict for one in judged).items())
    for judged in recorded_verdicts(ROOT).values():
        assert summary(judged) in stored("verdicts")
        assert all(row in stored("verdicts") for row in verdict_table(judged).text.splitlines()[2:])


def test_what_the_readme_says_against_the_encoder_is_true():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    scores = pd.read_csv(ROOT / "results" / "meps.csv").groupby(["people", "run"])["all_labels"].mean()
    assert "it scores best without diffusion, and even untrained it beats the trained `paper`" in readme
    assert scores["tuning"].idxmax() == "without diffusion"
    assert scores["test", "default, untrained"] > scores["test", "paper"]


def test_the_opening_sentences_follow_from_the_verdicts():
    verdicts = {one.claim.label: one.verdict for judged in recorded_verdicts(ROOT).values() for one in judged}
    said = {
        "the spelling loss helps, though far less than printed": {"The spelling loss helps": SMALLER},
        "no gain from the cycle itself": {"The cycle helps": NOT_FOUND},
        "for categories and co-evolving both help": {
            "Categorical diffusion raises F1": HOLDS,
            "Co-evolving helps": HOLDS,
        },
        "no gain from the contrastive term": {"The contrastive term raises F1": NOT_FOUND},
    }
    for sentence, expected in said.items():
        assert sentence in prose("verdicts")
        assert expected.items() <= verdicts.items()
    assert "the cycle, is not among them" in (ROOT / "README.md").read_text(encoding="utf-8")
    assert [label for label, verdict in verdicts.items() if "contrastive" in label and "holds" in verdict] == []


def test_the_answers_to_our_own_questions_follow_from_the_recorded_runs():
    def differences(study):
        return recorded_run(study, ROOT)["differences"]

    assert "raises every score" in prose("verdicts")
    by_rule = [aurocs(recorded_run("cohort_rule", ROOT), f"{HEART}, {rule} rule") for rule in ("paper's", "fair")]
    assert (by_rule[0]["auroc"] > by_rule[1]["auroc"]).all()
    assert "Its cycle gains no more" in prose("verdicts")
    assert differences("epochs").query("measure == 'all outcomes' and lower.str.contains('cycle')")["low"].max() < 0
    assert "does not beat sequential CART" in prose("verdicts")
    assert differences("codi_quality").query("lower == 'sequential CART'")["low"].max() < 0


def test_the_numbers_of_cases_are_those_of_meps(real_data):
    cohorts = meps_task(load_dataset("meps", folder=real_data)).cohorts
    cases = {outcome: cohort.groupby("part")["label"].sum() for outcome, cohort in cohorts.items()}
    assert f"only {cases[HEART]['train']} training cases" in prose("labels")
    assert f"with {cases[HEART]['test']} and {cases[LUNG]['test']} test cases" in prose("verdicts")
    assert f"which has {sum(one['test'] for one in cases.values()):,} test cases" in prose("verdicts")
    prevalence = cohorts[HEART].query("part == 'test'")["label"].mean()
    assert f"one test person in {round(1 / prevalence, -2):.0f} gets" in prose("representations")

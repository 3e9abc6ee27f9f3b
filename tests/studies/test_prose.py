"""Verdicts are computed where they are shown. These are the sentences that a page adds to them, in its own words.

After recording anew, a failure names the sentence to rewrite.
"""

import json
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cycle_repr import load_dataset
from cycle_repr._studies.codi_protocol import CART, printed_table_gain
from cycle_repr._studies.cycle_protocol import ALL, meps_task
from cycle_repr._studies.harness import HOLDS, NOT_FOUND, SMALLER, read_study
from cycle_repr._studies.pages import _aurocs, summary, verdict_table
from cycle_repr._studies.running import STUDIES, TABLE_STUDIES, recorded_verdicts, show_answer

ROOT = Path(__file__).parents[2]
HEART, LUNG = "heart failure", "lung cancer"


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


class Recorded:
    """One study's recorded results. Scores and gains are in points."""

    def __init__(self, study):
        self.tables = read_study(study, ROOT / "results" / "cpu")
        self.scores = self.tables["scores"]

    def gains(self, higher, lower, measure, end="difference"):
        """The recorded comparisons whose names match three patterns."""
        rows = self.tables["differences"]
        for column, pattern in {"higher": higher, "lower": lower, "measure": measure}.items():
            rows = rows[rows[column].str.fullmatch(pattern)]
        assert len(rows)
        return 100 * rows[end]

    def auroc(self, measure):
        return _aurocs(measure, self.tables)["auroc"].dropna()

    def lead(self, higher, lower, measure):
        return self.auroc(measure)[higher] - self.auroc(measure)[lower]

    def column(self, table, column, rows="features == features"):
        return self.tables[table].query(rows).set_index("features")[column]

    def by_table(self, column):
        return self.scores.groupby(["model", "table"])[column].mean().unstack("model")

    def unconverged(self, model):
        return self.scores.query("model == @model and converged == False")["table"].value_counts().to_dict()


recorded = cache(Recorded)
ON_INDICES = ["SCARF, indices", "SwitchTab, indices", "ReConTab, indices"]
RULES = ["heart failure, paper's rule", "heart failure, fair rule"]
MINILM, E5 = "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"


def from_the_rule(r):
    return r.auroc(RULES[0]) - r.auroc(RULES[1])


def logistic_gain(r):
    rows = r.scores.query("classifier == 'logistic' and features == 'history length'")
    return 100 * np.subtract(*rows.set_index("measure")["auroc"][RULES])


def saving_at_four_visits(r):
    times = r.column("scores", "median", "size == 4")
    return 1 - times["Fastformer"] / times["transformer"]


def correlations(r, column):
    """Table 4's means over the sizes, with a column for each method."""
    return 100 * r.tables["means"].pivot(index=["text_model", "measure"], columns="features", values=column)


def best_poolings(r):
    return r.tables["poolings"].set_index("pooling").groupby("features")["tuning_auroc"].idxmax()


def spread_of_seeds(r):
    rows = r.scores.query("features == 'Algorithm 1'")
    return (100 * (rows["best_seed"] - rows["worst_seed"])).groupby(rows["measure"]).median()


def processor_shift(measure):
    """The most that any one score differs between table 5's `paper` and its repeat in the study of epochs."""
    first, again = (
        recorded(study).scores.query(f"features == '{name}'").set_index(["measure", "classifier", "seed"])["auroc"]
        for study, name in [("ablation", "paper"), ("epochs", "paper: everyone, 1 epoch")]
    )
    return 100 * (first - again).abs()[measure].max()


SENTENCES = {
    "representations": {
        "within a point of the length": lambda r: r.lead(ON_INDICES, "history length", ALL).abs().max() < 1,
        "scores as well as `paper` over ten": lambda _: recorded("transformation").lead("Em-MLM", "paper", ALL) > 0,
        "they close nearly all of the gap": lambda r: r.gains("paper", ".*counts", ALL).between(0, 1.5).all(),
    },
    "augmentation": {
        "no better than plain copies": lambda r: r.gains("30 draws.*", "30 copies|weights.*", HEART, "low").max() < 0,
        "little difference whether": lambda r: abs(r.lead("30 draws of both", "30 draws of cases", HEART)) < 0.3,
    },
    "similarity": {
        "highest mean of the paper's five": lambda r: r.gains("Algorithm 1", "(Em|Out)-.*", "MEPS, plain").min() > 0,
        "is higher still": lambda r: r.gains("Algorithm 1", "length alone", ".*, plain").max() < 0,
        "Under all three models, controlling for length leaves Algorithm 1 within two points": lambda r: (
            correlations(r, "partial").eval("`Algorithm 1` - `random projection`").abs().lt(2).sum() == 6
        ),
        "far behind BERT's embedding layers": lambda r: r.gains("Algorithm 1", "Em-.*", "MEPS, partial").max() < -10,
        "demo it beats every reading": lambda r: r.gains("Algorithm 1", "(Em|Out)-.*", ".*demo, plain").min() > 0,
        "exact overlap beats every method by both": lambda r: all(
            correlations(r, name).loc[MINILM, "MEPS"].idxmax() == "exact overlap" for name in ("spearman", "partial")
        ),
        "the embedding layers are ahead of the output layers": lambda r: (
            correlations(r, "spearman").eval("`Em-MLM` > `Out-MLM` and `Em-ConAu` > `Out-ConAu`").all()
        ),
        "differ by six or seven points": lambda r: set(spread_of_seeds(r).round()) == {6, 7},
        "Under e5-small-v2, length explains little there, and Algorithm 1 falls behind": lambda r: correlations(
            r, "spearman"
        ).eval("`length alone` < `Algorithm 1` < `Em-MLM`")[E5, "MEPS"],
    },
    "ablation": {
        "about as dense as a Gaussian": lambda r: r.column("sparsity", "sparsity")[:2].between(0.19, 0.23).all(),
        "is the one *without spelling*": lambda r: r.column("sparsity", "sparsity")["without spelling"] > 0.4,
    },
    "epochs": {
        "under a quarter of a point in every": lambda r: r.gains(".*", "without cycle.*", ALL).max() < 0.25,
        "One comparison favours it": lambda r: r.gains(".*", "without cycle.*", ".*", "low").gt(0).sum() == 1,
        "lung cancer, after ten epochs": lambda r: r.gains(".*", "without.*everyone, 10.*", LUNG, "low").item() > 0,
        "grows with the epochs": lambda r: r.gains(".*", "without.*everyone.*", LUNG).is_monotonic_increasing,
        "absent after ten epochs on a tenth": lambda r: r.gains(".*", "without.*tenth, 10.*", LUNG).item() <= 0,
        "heart failure gains nothing": lambda r: r.gains(".*", "without.*everyone, 10.*", HEART).item() <= 0,
    },
    "autoencoders": {
        "come within a point": lambda r: r.gains("paper.*", "(DiffAE|RCond).*", f"{HEART}|{ALL}").max() < 1,
    },
    "guidance": {"score alike": lambda r: r.gains(".*", ".*", ALL).abs().max() < 0.5},
    "transfer": {
        "both lose only a point or two": lambda r: all(
            r.lead(name, f"{name}, small source", ALL) < 2.5 for name in ("paper", "SwitchTab, indices")
        ),
        "SwitchTab closes most of the gap": lambda r: r.gains("paper.*", "SwitchTab, counts.*", ALL).item() < 1.5,
    },
    "transformation": {
        "With the mean for both, Algorithm 1 wins": lambda r: r.gains(".*mean pooling", ".*", ALL, "low").item() > 0,
        "the sum for it, and the maximum for BERT": lambda r: (
            list(best_poolings(r)[["Algorithm 1", "Em-MLM"]]) == ["sum", "maximum"]
        ),
        "Algorithm 1 by five points": lambda r: round(r.lead("Algorithm 1", "Algorithm 1, mean pooling", LUNG)) == 5,
        "BERT by over three": lambda r: 3 < r.lead("Em-MLM", "Em-MLM, mean pooling", ALL) < 4,
        "level with the whole `paper` model": lambda r: abs(r.lead("Em-MLM", "paper", ALL)) < 0.3,
    },
    "spelling": {
        "learn far more of it": lambda r: r.column("scores", "low")[["default", "co-occurrence"]].min() > 0.6,
    },
    "cost": {
        "saves less than half of the time": lambda r: 0.38 < saving_at_four_visits(r) < 0.5,
        "hardly grows with the vocabulary": lambda r: r.column("exponents", "exponent")["as a sum of rows"] < 0.15,
    },
    "cohort_rule": {
        "Every method scores higher under the paper's": lambda r: from_the_rule(r).min() > 0,
        "the length of the history alone gains most": lambda r: from_the_rule(r).idxmax() == "history length",
        "history length gains only three points": lambda r: round(logistic_gain(r)) == 3,
    },
    "codi_ablation": {
        "except the one that decides": lambda r: r.gains(".*", ".*one Gaussian", ".*", "low").lt(0).sum() == 1,
        "helps `paper` on the toy table": lambda r: (
            r.gains("paper", ".*no contrastive term", "circles.*", "low").item() > 0
            and round(r.gains("paper", ".*no contrastive term", "circles.*").item()) == 5
        ),
        "shows no gain on the real ones": lambda r: r.gains("paper", ".*no contr.*", "(adult|bank).*", "low").max() < 0,
        "undoes about half or more": lambda r: (
            r.by_table("detection")
            .drop("circles")
            .eval("(`mended, published schedule` - mended) / (paper - mended)")
            .min()
            > 0.45
        ),
        "Every fit takes under a CPU-minute": lambda r: r.scores["fit_cpu_seconds"].max() < 60,
    },
    "codi_quality": {
        "CoDi beats it on no measure": lambda r: r.gains("CoDi", ".*CART", ".*").max() < 0,
        "about a hundred times as long": lambda r: (
            70 < r.by_table("seconds").mean().pipe(lambda s: s["CoDi"] / s[CART]) < 140
        ),
        "on bank, nor with one seed on faults": lambda r: r.unconverged("CoDi") == {"bank": 3, "faults": 1},
        "even the real rows predict nothing": lambda r: r.by_table("R²").loc["absent", "real rows"] < 0,
    },
    "codi_choices": {
        "much as printed on phishing": lambda r: all(
            abs(r.gains(".*", ".*", name).item() / printed_table_gain("as categories", "as numbers", name) - 100) < 15
            for name in ("phishing, binary F1", "phishing, coverage")
        ),
        "both sides cover nearly everything": lambda r: (
            r.by_table("coverage").loc[["car", "clave", "nursery"]].min(axis=None) > 0.95
        ),
        "no Gaussian fit": lambda r: not r.scores.query("model == 'as numbers'")["converged"].any(),
        "a gain on none of the four": lambda r: r.gains("CoDi", "no .*", ".*", "low").max() < 0,
        "rules out its own printed gain too": lambda r: all(
            r.gains("CoDi", "no .*", name, "high").item()
            < 100 * printed_table_gain("CoDi", "no contrastive term", name)
            for name in ("bank, binary F1", "seismic, binary F1", "heart, coverage", "stroke, coverage")
        ),
    },
    "verdicts": {
        "by under a point on the mean over ten outcomes": lambda _: processor_shift(ALL) < 1,
        "several points for one classifier on lung cancer": lambda _: 3 < processor_shift(LUNG) < 10,
        "does not beat sequential CART": lambda _: (
            recorded("codi_quality").gains("CoDi", ".*CART", ".*", "low").max() < 0
        ),
    },
}
CASES = [(page, text, check) for page, checks in SENTENCES.items() for text, check in checks.items()]


@pytest.mark.parametrize(("page", "text", "check"), CASES, ids=[f"{page}: {text}" for page, text, _ in CASES])
def test_a_sentence_is_on_its_page_and_is_true_of_the_recorded_run(page, text, check):
    assert text in prose(page)
    assert check(None if page == "verdicts" else recorded(page))


def test_the_numbers_of_cases_are_those_of_meps(real_data):
    cohorts = meps_task(load_dataset("meps", folder=real_data)).cohorts
    cases = {outcome: cohort.groupby("part")["label"].sum() for outcome, cohort in cohorts.items()}
    assert f"only {cases[HEART]['train']} training cases" in prose("labels")
    assert f"with {cases[HEART]['test']} and {cases[LUNG]['test']} test cases" in prose("verdicts")
    assert f"which has {sum(one['test'] for one in cases.values()):,} test cases" in prose("verdicts")
    prevalence = cohorts[HEART].query("part == 'test'")["label"].mean()
    assert f"one test person in {round(1 / prevalence, -2):.0f} gets" in prose("representations")

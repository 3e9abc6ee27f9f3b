"""What the pages say of the recorded results is true of them. After recording anew, a failure names the sentence."""

from functools import cache
from importlib import import_module
from pathlib import Path

import nbformat
import numpy as np
import pytest

from cycle_repr import load_dataset
from cycle_repr._studies.cycle.downstream import ALL, FEW
from cycle_repr._studies.cycle.pages import _aurocs
from cycle_repr._studies.cycle.tasks import meps_task
from cycle_repr._studies.harness.claims import gather_verdicts
from cycle_repr._studies.harness.results import read_study

ROOT = Path(__file__).parents[2]
HEART, LUNG = "heart failure", "lung cancer"
HOLDS, FAILS, UNCLEAR = "holds", "doesn't hold", "can't tell"


@cache
def prose(page):
    (path,) = (path for path in ROOT.glob("nbs/reproduce/*.ipynb") if path.stem.lstrip("0123456789_") == page)
    cells = nbformat.read(path, as_version=4).cells
    return " ".join(word for cell in cells if cell.cell_type == "markdown" for word in cell.source.split())


class Recorded:
    """One study's recorded results. Scores and gains are in points."""

    def __init__(self, study):
        self.tables = read_study(study, ROOT / "results" / "cpu")
        self.claims = gather_verdicts({study: self.tables})
        self.seeds = len(set(self.tables["scores"]["seed"]) - {"all"})

    def of(self, claim, *measures):
        rows = self.claims[self.claims["claim"].str.contains(claim)]
        rows = rows[rows["measure"].isin(measures)] if measures else rows
        assert len(rows) >= max(len(measures), 1)
        return rows

    def verdicts(self, claim, *measures):
        return set(self.of(claim, *measures)["verdict"])

    def gains(self, claim, *measures, end="difference"):
        return 100 * self.of(claim, *measures)[end]

    def auroc(self, measure):
        return _aurocs(measure, self.tables)["auroc"].dropna()

    def lead(self, higher, lower, measure):
        return self.auroc(measure)[higher] - self.auroc(measure)[lower]

    def column(self, table, column, rows="features == features"):
        return self.tables[table].query(rows).set_index("features")[column]


recorded = cache(Recorded)
ON_INDICES = ["SCARF, indices", "SwitchTab, indices", "ReConTab, indices"]
DIFFUSION = [f"{name}, {table}" for name in ("DiffAE", "RCond") for table in ("shared", "independent")]
RULES = "heart failure, paper's rule", "heart failure, fair rule"


def from_the_rule(r):
    return r.auroc(RULES[0]) - r.auroc(RULES[1])


def logistic_gain(r):
    rows = r.tables["scores"].query("classifier == 'logistic' and features == 'history length'")
    return 100 * np.subtract(*rows.set_index("measure")["auroc"][list(RULES)])


def saving_at_four_visits(r):
    times = r.column("scores", "median", "size == 4")
    return 1 - times["Fastformer"] / times["transformer"]


def mean_correlations(r, column):
    """Table 4's means over the sizes, with a column for each method."""
    return 100 * r.tables["means"].pivot(index=["text_model", "measure"], columns="features", values=column)


def near_random_given_length(r):
    partial = mean_correlations(r, "partial")
    return (partial["Algorithm 1"] - partial["random projection"]).abs().max() < 2


def sizes_that_hold(r, source):
    rows = r.tables["differences"].query("higher == 'Algorithm 1' and measure == @source")
    held = rows["verdict"].eq(HOLDS).groupby(rows["size"]).all()
    return list(held.index[held])


def spread_of_seeds(r):
    rows = r.tables["scores"].query("features == 'Algorithm 1'")
    return (100 * (rows["best_seed"] - rows["worst_seed"])).groupby(rows["measure"]).median()


def larger_gains(r):
    return r.of("The cycle").query("verdict == 'holds' and difference > 0.01")["measure"].tolist()


def processor_shift(r, *measures):
    """The most that any one score differs between table 5's `paper` and its repeat in the study of epochs."""
    first, again = (
        run.tables["scores"].query(f"features == '{name}'").set_index(["measure", "classifier", "seed"])["auroc"]
        for run, name in [(recorded("ablation"), "paper"), (r, "paper: everyone, 1 epoch")]
    )
    return 100 * (first - again).abs()[list(measures)].max()


MINILM, E5 = "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"
SENTENCES = {
    "similarity": {
        "beats every reading of BERT on the MIMIC-IV demo": lambda r: len(sizes_that_hold(r, "MIMIC-IV demo")) == 8,
        "three of the eight sizes, none below 400": lambda r: sizes_that_hold(r, "MEPS") == [400, 700, 1_500],
        "higher than Algorithm 1's mean": lambda r: r.gains("beats length alone").max() < 0,
        "within two points of a random matrix": near_random_given_length,
        "Under all three models": lambda r: len(mean_correlations(r, "partial")) == 6,
        "on MEPS far behind BERT's embedding layers": lambda r: r.gains("on average", "MEPS, partial").item() < -10,
        "exact overlap beats every method by both": lambda r: all(
            mean_correlations(r, column).loc[MINILM, "MEPS"].idxmax() == "exact overlap"
            for column in ("spearman", "partial")
        ),
        "the embedding layers are ahead of the output layers": lambda r: (
            mean_correlations(r, "spearman").eval("`Em-MLM` > `Out-MLM` and `Em-ConAu` > `Out-ConAu`").all()
        ),
        "differ by six or seven points": lambda r: set(spread_of_seeds(r).round()) == {6, 7},
        "Under e5-small-v2, length explains little there, and Algorithm 1 falls behind": lambda r: mean_correlations(
            r, "spearman"
        ).eval("`length alone` < `Algorithm 1` < `Em-MLM`")[E5, "MEPS"],
        "we can't tell Algorithm 1 from the random matrix": lambda r: r.verdicts("Centred") == {UNCLEAR},
    },
    "representations": {
        "beats the tabular methods when they get the input": lambda r: (
            r.verdicts("code indices", HEART, ALL, FEW) == {HOLDS}
        ),
        "they nearly catch up": lambda r: r.gains("tabular methods on counts", HEART, ALL).between(0, 1).all(),
        "beats BERT on average over ten outcomes": lambda r: r.verdicts("Em-MLM", ALL, FEW) == {HOLDS},
        "not clearly for heart failure": lambda r: r.verdicts("Em-MLM", HEART) == {UNCLEAR},
        "within a point of the length of the history": lambda r: (
            r.lead(ON_INDICES, "history length", ALL).abs().max() < 1
        ),
        "SCARF is ahead of it with 32 cases": lambda r: r.lead("SCARF, counts", "paper", FEW) > 0,
        "Lung cancer has too few cases to decide": lambda r: r.verdicts("It beats", LUNG) == {UNCLEAR},
        "`default` is ahead of every other method": lambda r: r.verdicts("`default`", HEART, ALL, FEW) == {HOLDS},
    },
    "augmentation": {
        "rule out a gain of more than about half a point": lambda r: (
            r.gains("beat none", HEART, end="high").max() < 0.6
        ),
        "60 draws do worse than 15": lambda r: r.gains("60 draws beat 15", HEART, end="high").item() < 0,
        "draws gain less than a point": lambda r: 0 < r.gains("beat none", FEW).max() < 1,
        "Copies gain as much and class weights gain more": lambda r: (
            r.lead("weights, as for 30", "30 copies", FEW) > 0 < r.lead("30 copies", "30 draws of cases", FEW)
        ),
        "little difference whether one class or both": lambda r: (
            abs(r.lead("30 draws of both", "30 draws of cases", FEW)) < 0.3
        ),
        "The recorded run has three seeds": lambda r: r.seeds == 3,
    },
    "ablation": {
        "for heart failure only by a point or two": lambda r: 1 < r.gains("Spelling", HEART).item() < 2,
        "less than half a point on average over ten": lambda r: (
            r.gains("The cycle helps", ALL, end="high").item() < 0.5
        ),
        "Navigation helps when there are few cases": lambda r: r.verdicts("Navigation helps", FEW) == {HOLDS},
        "not by making $z$ denser": lambda r: r.verdicts("sparser") == {FAILS},
        "Spelling helps on every measure but lung cancer": lambda r: r.verdicts("Spelling", HEART, ALL, FEW) == {HOLDS},
        "whose interval just includes zero": lambda r: -0.2 < r.gains("Spelling", LUNG, end="low").item() < 0,
        "that model beats the untrained network": lambda r: r.verdicts("no training", HEART, ALL, FEW) == {HOLDS},
        "we can't tell whether the cycle helps": lambda r: r.verdicts("The cycle helps", HEART) == {UNCLEAR},
        "about as dense as a Gaussian": lambda r: r.column("sparsity", "sparsity")[:2].between(0.19, 0.23).all(),
        "The sparse embedding is the one *without spelling*": lambda r: (
            r.column("sparsity", "sparsity")["without spelling"] > 0.4
        ),
    },
    "epochs": {
        "under a quarter of a point in every condition": lambda r: r.gains("The cycle", ALL).max() < 0.25,
        "after ten epochs on everyone there is none": lambda r: abs(r.gains("everyone, 10", ALL).item()) < 0.05,
        "Of 24 comparisons, three favour the cycle": lambda r: (
            r.of("The cycle")["verdict"].eq(HOLDS).agg(["size", "sum"]).tolist() == [24, 3]
        ),
        "gains between three and four points": lambda r: (
            r.verdicts("everyone, 10", LUNG) == {HOLDS} and 3 < r.gains("everyone, 10", LUNG).item() < 4
        ),
        "That gain grows with the epochs": lambda r: r.gains("helps: everyone", LUNG).is_monotonic_increasing,
        "absent after ten epochs on a tenth": lambda r: r.gains("helps: a tenth, 10", LUNG).item() <= 0,
        "heart failure gains nothing from the same models": lambda r: r.gains("everyone, 10", HEART).item() <= 0,
        "two of the short runs** gain under a point": lambda r: (
            r.verdicts("everyone, 1 epoch|a tenth, 3 epochs", FEW) == {HOLDS} and r.gains("The cycle", FEW).max() < 1
        ),
        "in table 5 we can't tell that gain from none": lambda _: (
            recorded("ablation").verdicts("The cycle helps", FEW) == {UNCLEAR}
        ),
        "On everyone it doesn't": lambda r: HOLDS not in r.verdicts("beat one: everyone"),
        "three and ten epochs score lower than one": lambda r: r.gains("beat one: everyone", FEW, end="high").max() < 0,
        "longer training itself helps, with the cycle or without": lambda r: all(
            r.lead(f"{name}: a tenth, 10 epochs", f"{name}: a tenth, 1 epoch", ALL) > 1
            for name in ("paper", "without cycle")
        ),
        "The recorded run has three seeds": lambda r: r.seeds == 3,
    },
    "autoencoders": {
        "The recorded run has three seeds": lambda r: r.seeds == 3,
        "we can't tell the method from the best": lambda r: r.verdicts("Both plain", HEART, LUNG, ALL) == {UNCLEAR},
        "With 32 cases it is clearly ahead": lambda r: r.verdicts("beats the", FEW) == {HOLDS},
        "DiffAE and RCond come within a point": lambda r: (
            max(r.lead("paper", DIFFUSION, m).max() for m in (HEART, ALL)) < 1
        ),
        "penalty costs it most where labels are few": lambda r: (
            r.lead("DiffAE, shared", "InfoDiffusion, shared", FEW)
            > 2 * r.lead("DiffAE, shared", "InfoDiffusion, shared", ALL)
        ),
        "helps the rivals at least as much": lambda r: (
            r.gains("Both augmented", FEW).item() <= r.gains("Both plain", FEW).item()
        ),
        "its embedding is about as good": lambda r: r.gains("Decoding", HEART, ALL, FEW).abs().max() < 1,
    },
    "guidance": {
        "score alike on heart failure and over all outcomes": lambda r: r.gains("beats", HEART, ALL).abs().max() < 0.5,
        "A gain of three points is ruled out on both": lambda r: r.gains("The cycle", HEART, ALL, end="high").max() < 3,
        "the cycle lies between the two runs": lambda r: (
            r.lead("guidance, equal steps", "paper", FEW) > 0 < r.lead("paper", "disentangled guidance", FEW)
        ),
        "we can't tell it from the one with equal steps": lambda r: r.verdicts("The cycle", FEW) == {UNCLEAR},
        "It has three seeds of each model": lambda r: r.seeds == 3,
    },
    "labels": {
        "can't be told from the model without labels": lambda r: r.verdicts("aren't repeated") == {UNCLEAR},
        "a gain of one point is ruled out": lambda r: r.gains("aren't repeated", end="high").item() < 1,
        "about four points worse": lambda r: r.verdicts("harm") == {HOLDS} and round(r.gains("harm").item()) == 4,
        "It has three seeds of each model": lambda r: r.seeds == 3,
    },
    "transfer": {
        "The recorded run has three seeds": lambda r: r.seeds == 3,
        "stay five to seven points ahead of SwitchTab on code indices": lambda r: (
            r.verdicts("beats SwitchTab on code", HEART, ALL) == {HOLDS}
            and set(r.gains("beats SwitchTab on code", HEART, ALL).round()) == {5, 7}
        ),
        "it was as far ahead with the large source, to within half a point": lambda r: (
            r.gains("loses less", HEART, ALL).abs().max() < 0.5
        ),
        "with only 32 cases it does better": lambda r: r.gains("SwitchTab on counts", FEW, end="high").item() < 0,
        "both lose only a point or two": lambda r: all(
            r.lead(name, f"{name}, small source", m) < 2.5
            for name in ("paper", "SwitchTab, indices")
            for m in (HEART, ALL)
        ),
        "SwitchTab closes most of the gap": lambda r: r.gains("SwitchTab on counts", HEART, ALL).max() < 1.5,
    },
    "transformation": {
        "Algorithm 1 loses to BERT's embedding layer": lambda r: r.gains("BERT", HEART, LUNG, end="high").max() < 0,
        "wins only on the mean over ten": lambda r: (
            r.of("BERT").query("verdict == 'holds'")["measure"].tolist() == [ALL]
        ),
        "scores at least as well as Algorithm 1": lambda r: r.gains("without spelling").max() <= 0,
        "does beat the random matrix": lambda r: r.verdicts("random projection", HEART, ALL, FEW) == {HOLDS},
    },
    "spelling": {
        "about as often nearer to the stranger": lambda r: (
            r.column("scores", "share", "seed == 'all'")[:3].between(0.47, 0.53).all()
        ),
        "about three more cases in a hundred": lambda r: round(r.gains("with navigation").item()) == 3,
        "interval barely clears zero": lambda r: 0 < r.gains("with navigation", end="low").item() < 0.5,
        "Siblings do end up close under `default`": lambda r: (
            r.column("scores", "low")[["default", "co-occurrence"]].min() > 0.6
        ),
    },
    "cost": {
        "Both claims hold": lambda r: r.verdicts("faster") == {HOLDS},
        "saves less than half of the time": lambda r: 0.38 < saving_at_four_visits(r) < 0.5,
        "hardly grows with the vocabulary": lambda r: r.column("exponents", "exponent")["as a sum of rows"] < 0.15,
    },
    "cohort_rule": {
        "The recorded run has three seeds": lambda r: r.seeds == 3,
        "Every method scores higher under the paper's": lambda r: from_the_rule(r).min() > 0,
        "the length of the history alone gains most": lambda r: from_the_rule(r).idxmax() == "history length",
        "history length gains only three points": lambda r: round(logistic_gain(r)) == 3,
        "beats history length under either rule": lambda r: r.verdicts("beats history length") == {HOLDS},
        "`default` scores highest": lambda r: {r.auroc(rule).idxmax() for rule in RULES} == {"default"},
    },
}


def table_means(r, column):
    return r.tables["scores"].groupby(["model", "table"])[column].mean().unstack("model")


def shift_from_tables_1_to_3(r):
    """The most that CoDi's mean F1 on a table differs between this run and that of its quality."""
    here, there = (table_means(run, "binary F1")["CoDi"] for run in (r, recorded("codi_quality")))
    return 100 * (here - there).abs().max()


def unconverged(r, model):
    rows = r.tables["scores"].query("model == @model and converged == False")
    return rows["table"].value_counts().to_dict()


def against(r, rival):
    return r.tables["differences"].query("lower == @rival").set_index("measure")["verdict"]


def ratio(r, column, model, reference):
    means = table_means(r, column)
    return means[model] / means[reference]


def gains_on_the_toy_by_seed(r):
    rows = r.tables["scores"].query("table == 'circles'").pivot(index="seed", columns="model", values="well_placed")
    return 100 * (rows["paper"] - rows["paper, no contrastive term"])


def share_of_lead_undone(r):
    detection = table_means(r, "detection").drop("circles")
    return detection.eval("(`mended, published schedule` - mended) / (paper - mended)")


TOY = "circles, well placed"
REAL = [f"{table}, {measure}" for table in ("adult", "bank") for measure in ("utility", "detection")]
CODI_SENTENCES = {
    "codi_ablation": {
        "Co-evolving is essential": lambda r: r.verdicts("Co-evolving helps$") == {HOLDS},
        "two diffusions beat one by a wide margin": lambda r: r.gains("Two diffusions", TOY).min() > 40,
        "gains about three points, and gains with every seed": lambda r: (
            round(gains_on_the_toy_by_seed(r).mean()) == 3 and gains_on_the_toy_by_seed(r).min() > 0
        ),
        "but the interval includes zero": lambda r: r.verdicts("contrastive", TOY) == {UNCLEAR},
        "can't find its effect on two real tables": lambda r: HOLDS not in r.verdicts("contrastive", *REAL),
        "Every fit takes under a CPU-minute": lambda r: r.tables["scores"]["fit_cpu_seconds"].max() < 60,
        "costs Bank much of its utility": lambda r: r.gains("Co-evolving", "bank, utility").min() > 10,
        "matters little for the mended CoDi on Adult": lambda r: r.gains("Co-evolving helps the", *REAL[:2]).max() < 2,
        "beat one Gaussian in both versions": lambda r: r.gains("Two diffusions").min() > 0,
        "about doubles the time": lambda r: (
            ratio(r, "fit_cpu_seconds", "mended, contrastive term", "mended").between(1.7, 2.3).all()
        ),
        "undoes half or more of the mended CoDi's lead": lambda r: share_of_lead_undone(r).min() >= 0.5,
        "mending it alone does little for `paper`": lambda r: r.gains("prior helps `paper`").abs().max() < 1.5,
        "each make Adult's rows harder to detect": lambda r: (
            r.verdicts("Masking|Numbers as categories", "adult, detection") == {HOLDS}
        ),
        "there the second changes nothing": lambda r: r.gains("Numbers as categories", TOY).item() == 0,
        "is ours with three seeds": lambda r: r.seeds == 3,
    },
    "codi_quality": {
        "On ten of the paper's eleven tables": lambda r: r.tables["scores"]["table"].nunique() == 10,
        "beats CTGAN on every measure": lambda r: against(r, "CTGAN").tolist() == [HOLDS] * 6,
        "TVAE on both F1 scores and on coverage": lambda r: (
            set(against(r, "TVAE")[["binary F1", "macro F1", "coverage"]]) == {HOLDS}
        ),
        "no sign that its rows beat the real ones": lambda r: r.gains("than real rows").item() < 0,
        "beats it on no measure, covers less": lambda r: (
            HOLDS not in r.verdicts("CART") and r.gains("CART", "coverage", end="high").item() < 0
        ),
        "over a hundred times as long to sample": lambda r: (
            table_means(r, "seconds").mean()["CoDi"] > 100 * table_means(r, "seconds").mean()["sequential CART"]
        ),
        "on bank or faults, nor with one seed on seismic": lambda r: (
            unconverged(r, "CoDi") == {"bank": 3, "faults": 3, "seismic": 1}
        ),
        "even the real rows predict nothing": lambda r: table_means(r, "R²").loc["absent", "real rows"] < 0,
        "The recorded run has three seeds": lambda r: r.seeds == 3,
    },
    "codi_choices": {
        "raises F1 by over ten points": lambda r: r.gains("Categories", "binary F1", "macro F1").min() > 10,
        "coverage by about twenty": lambda r: 18 < r.gains("Categories", "coverage").item() < 22,
        "on two of the three tables": lambda r: set(unconverged(r, "as numbers")) == {"cmc, binned", "obesity, binned"},
        "it is still twelve points of F1": lambda r: round(r.gains("Categories", "binary F1").item()) == 12,
        "can't tell whether the kind of negative matters": lambda r: r.verdicts("negative|contrastive") == {UNCLEAR},
        "under six points at best": lambda r: 5 < r.gains("contrastive", "coverage", end="high").item() < 6,
        "differs between the two pages, by under four points": lambda r: 3 < shift_from_tables_1_to_3(r) < 4,
        "The recorded run has three seeds": lambda r: r.seeds == 3,
    },
}
SUMMARY = [  # of the verdicts page, with the study that each sentence is about
    ("The spelling loss, which", "ablation", lambda r: r.verdicts("Spelling", HEART, ALL, FEW) == {HOLDS}),
    ("adds little or nothing over ten", "ablation", lambda r: r.gains("The cycle helps", ALL, FEW).max() < 0.5),
    ("comes mostly from [the lengths of visits]", "similarity", near_random_given_length),
    ("it gains under a quarter of a point with all", "epochs", lambda r: r.gains("The cycle", ALL).max() < 0.25),
    ("and under one point with 32", "epochs", lambda r: r.gains("The cycle", FEW).max() < 1),
    ("Its one larger gain is for lung cancer", "epochs", lambda r: larger_gains(r) == [LUNG]),
    ("by under a point on the means over ten outcomes", "epochs", lambda r: processor_shift(r, ALL, FEW) < 1),
    ("several points for one classifier on lung cancer", "epochs", lambda r: 3 < processor_shift(r, LUNG) < 10),
    ("but not [sequential CART]", "codi_quality", lambda r: HOLDS not in r.verdicts("CART")),
    ("may help a little on a toy table", "codi_ablation", lambda r: gains_on_the_toy_by_seed(r).min() > 0),
    ("on real ones we can't tell", "codi_choices", lambda r: r.verdicts("contrastive") == {UNCLEAR}),
    ("gain no more than class weights", "augmentation", lambda r: HOLDS not in r.verdicts("and class weights")),
    (
        "tables 10 and 11 reverse the paper's",
        "transformation",
        lambda r: r.gains("BERT", HEART, LUNG, end="high").max() < 0,
    ),
    *(
        ("claims about prediction have three seeds", study, lambda r: r.seeds == 3)
        for study in (
            "representations",
            "augmentation",
            "ablation",
            "guidance",
            "transformation",
            "spelling",
            "autoencoders",
            "transfer",
            "labels",
            "cohort_rule",
            "epochs",
        )
    ),
]
CASES = [
    (study, text, study, check)
    for study, checks in (SENTENCES | CODI_SENTENCES).items()
    for text, check in checks.items()
]
CASES += [("verdicts", *case) for case in SUMMARY]


@pytest.mark.parametrize(("page", "text", "study", "check"), CASES, ids=[f"{c[0]}: {c[1]}" for c in CASES])
def test_a_sentence_is_on_its_page_and_is_true_of_the_recorded_run(page, text, study, check):
    assert text in prose(page)
    assert check(recorded(study))


@pytest.mark.parametrize("study", SENTENCES)
def test_the_code_still_tests_every_recorded_claim(study):
    source = Path(import_module(f"cycle_repr._studies.cycle.{study}").__file__).read_text(encoding="utf-8")
    made = {claim.text for claim in import_module(f"cycle_repr._studies.cycle.{study}")._CLAIMS}
    assert [claim for claim in recorded(study).claims["claim"] if claim not in made and claim not in source] == []


def test_the_numbers_of_cases_are_those_of_meps(real_data):
    cohorts = meps_task(load_dataset("meps", folder=real_data)).cohorts
    heart, lung = (cohorts[outcome].groupby("part")["label"] for outcome in (HEART, LUNG))
    assert f"only {heart.sum()['train']} training cases" in prose("labels")
    assert f"with {heart.sum()['test']} and {lung.sum()['test']} test cases" in prose("verdicts")
    assert f"one test person in {round(1 / heart.mean()['test'], -2):.0f} gets" in prose("representations")

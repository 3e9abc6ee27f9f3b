"""The studies of the CoDi paper's own tables: their measures, their baseline, their training and their peers."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from cycle_repr import InputError
from cycle_repr._studies import codi_protocol, codi_quality
from cycle_repr._studies.codi_protocol import (
    _NEGATIVES,
    SequentialCart,
    TableSetup,
    Trial,
    _best_utility,
    _ConvergingCoDi,
    _paper_scores,
    _training_and_validation,
    circles_task,
    split_table,
)
from cycle_repr._studies.harness import SCALES
from cycle_repr._studies.running import reproduce, table_setup
from cycle_repr.codi.coevolution import MixedRows

TINY = {"width": 8, "diffusion_steps": 4}


def planted(n, seed=0):
    """`dose` follows `ward`, and is missing in ward c. `sick` follows `age`. `coin` follows nothing."""
    rng = np.random.default_rng(seed)
    ward, age = rng.choice(list("abc"), n), rng.uniform(20, 80, n)
    dose = pd.Series(ward).map({"a": 1, "b": 5}) + rng.normal(0, 0.1, n)
    sick = np.where(age > 65, "yes", "no")
    return pd.DataFrame({"ward": ward, "age": age, "dose": dose, "coin": rng.integers(2, size=n), "sick": sick})


@pytest.fixture
def task():
    return split_table("planted", planted(240), "sick", ["age", "dose"])


@pytest.fixture
def one_classifier(monkeypatch):
    every = codi_protocol._predictors
    monkeypatch.setattr(codi_protocol, "_predictors", lambda *arguments: every(*arguments)[:1])


def test_sequential_cart_keeps_planted_dependences_and_invents_none():
    table = planted(2_000)
    rows = SequentialCart(["age", "dose"]).fit(table).sample(4_000)
    assert rows.dtypes.equals(table.dtypes)
    assert ((rows["age"] > 65) == (rows["sick"] == "yes")).mean() > 0.99
    assert rows["dose"].isna().equals(rows["ward"] == "c")
    assert rows.groupby("ward")["dose"].mean()[["a", "b"]].round(1).tolist() == [1, 5]
    assert abs(rows["coin"].corr(rows["age"])) < 0.08
    assert len(rows.dropna().merge(table)) < 0.25 * len(rows.dropna())


@pytest.mark.parametrize("categories_only", [False, True])
def test_coverage_agrees_with_brute_force(task, one_classifier, categories_only):
    if categories_only:
        task = split_table(
            "planted", planted(240).assign(dose=np.arange(240) % 15, age=np.arange(240) // 15), "sick", []
        )
    training, _ = _training_and_validation(task)
    synthetic = training[training["ward"] != "a"].sample(80, random_state=0, replace=True)
    both = pd.concat([task.held_out, synthetic], ignore_index=True)
    numbers, known = both[task.numeric], training[task.numeric]
    scaled = ((numbers - known.median()) / (known.max() - known.min())).fillna(0)
    one_hot = pd.get_dummies(both.drop(columns=task.numeric).astype(str))
    real, fake = np.split(np.hstack([scaled, numbers.isna(), one_hot]).astype(float), 2)
    radius = np.sort(cdist(real, real))[:, 5]  # the first is the row itself
    expected = (cdist(real, fake) <= radius[:, None] + 1e-9).any(1).mean()
    assert 0.3 < expected < 1
    assert _paper_scores(task, synthetic)["coverage"] == pytest.approx(expected)


def test_the_predictor_is_chosen_on_validation_rows_even_if_the_test_rows_prefer_another(monkeypatch):
    x = np.linspace(-1, 1, 90)
    task = split_table("line", pd.DataFrame({"x": x, "y": x}), "y", ["x", "y"])
    task = replace(task, held_out=task.held_out.assign(y=lambda rows: -rows["x"]))
    monkeypatch.setattr(codi_protocol, "_predictors", lambda *_: [DummyRegressor(), LinearRegression()])
    y = task.held_out["y"]
    by_hand = 1 - ((2 * y) ** 2).sum() / ((y - y.mean()) ** 2).sum()
    assert _best_utility(task, _training_and_validation(task)[0]) == {"R²": pytest.approx(by_hand)}


def test_binary_f1_is_that_of_the_last_class(task):
    share = (task.held_out["sick"] == "yes").mean()
    assert _best_utility(task, task.train.assign(sick="no")) == {"binary F1": 0, "binary AUROC": 0.5}
    assert _best_utility(task, task.train.assign(sick="yes"))["binary F1"] == pytest.approx(2 * share / (1 + share))


def test_kept_rows_stand_with_their_own_provenance_and_are_not_fitted_again(one_classifier, tmp_path):
    reproduce("codi_quality", out=tmp_path)
    earlier = pd.read_csv(tmp_path / "codi_quality.csv", dtype=str).assign(commit="1234567", coverage="0.125")
    earlier.to_csv(tmp_path / "codi_quality.csv", index=False)
    again = reproduce("codi_quality", out=tmp_path, cache=tmp_path / "new", keep=["CoDi"])["codi_quality"]
    scores = again["scores"].set_index("model")
    assert scores.index[scores["commit"] == "1234567"].tolist() == ["CoDi"]
    assert scores.index[scores["command"].str.contains("--keep CoDi")].tolist() == ["sequential CART", "real rows"]
    compared = again["differences"].set_index(["lower", "measure"])["difference"]["sequential CART", "coverage"]
    assert compared == pytest.approx(0.125 - scores.loc["sequential CART", "coverage"], abs=1e-4)
    assert [len(list((tmp_path / cache).glob("*CoDi*"))) for cache in ("cache", "new")] == [1, 0]

    with pytest.raises(InputError, match="keep must be one of"):
        reproduce("codi_quality", out=tmp_path, keep=["CTGAN"])
    with pytest.raises(InputError, match="Name that study alone"):
        reproduce(["codi_quality", "codi_choices"], out=tmp_path, keep=["CoDi"])
    earlier.assign(fingerprint="other").to_csv(tmp_path / "codi_quality.csv", index=False)
    with pytest.raises(InputError, match="of other data or another scale"):
        reproduce("codi_quality", out=tmp_path, keep=["CoDi"])


@pytest.mark.parametrize(
    ("negative", "changed", "sources"), [("one column", 1, 2), ("every column", 3, 3), ("whole half", 3, 1)]
)
@pytest.mark.parametrize("half", MixedRows._fields)
def test_each_negative_changes_what_its_name_says(negative, changed, sources, half):
    own = torch.arange(7)[:, None].repeat(1, 3)
    made = _NEGATIVES[negative](MixedRows(own, own), half)._asdict()
    assert torch.equal(made.pop(half), own)
    (other,) = made.values()
    assert (other != own).sum(1).tolist() == [changed] * 7
    assert [len(set(row)) for row in other.tolist()] == [sources] * 7


def fit(task, steps, validation=None, settings=TINY, **options):
    training, usual = _training_and_validation(task)
    model = _ConvergingCoDi("paper", max_steps=steps, settings=settings, min_count=1)
    return model.fit(training, validation=usual if validation is None else validation, progress=False, **options)


def test_the_negative_reaches_the_loss_and_validation_rows_give_no_gradient(task):
    weights = {name: fit(task, 3, negative=name).model_.state_dict() for name in _NEGATIVES}
    assert len({float(sum(w.double().abs().sum() for w in state.values())) for state in weights.values()}) == 3
    validation = _training_and_validation(task)[1]
    other = fit(task, 3, validation.assign(age=validation["age"].to_numpy()[::-1])).model_.state_dict()
    assert all(torch.equal(other[name], tensor) for name, tensor in weights["whole half"].items())


def test_training_stops_by_the_rule_and_a_fit_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(codi_protocol, "_CHECK_EVERY", 4)
    monkeypatch.setattr(codi_protocol, "_PATIENCE", 2)
    dice = pd.DataFrame(np.random.default_rng(0).choice(list("123456"), (45, 4)), columns=list("abcd"))
    task, settings = split_table("dice", dice, "d", []), TINY | {"width": 64, "learning_rate": 0.05}
    done = fit(task, 200, settings=settings).convergence()
    assert done["converged"]
    assert done["steps"] == done["kept_step"] + 8 < 200
    assert min(done["curves"], key=lambda point: point["loss"])["step"] == done["kept_step"]
    assert not fit(task, 8, settings=settings).convergence()["converged"]


STAND_IN = """import csv, json, sys
name, train, out = sys.argv[1:4]
header, *rows = csv.reader(open(train))
assert all(all(row) for row in rows) and sys.argv[sys.argv.index("--categorical") + 1 :] == ["c0", "c2", "c3", "c4"]
csv.writer(open(out, "w")).writerows([header, *(rows if name == "TVAE" else rows[:1] * 100)[:100]])
print(name, file=open(sys.argv[0] + ".calls", "a"))
print(json.dumps({"steps": 1, "fit_cpu_seconds": 7, "sample_cpu_seconds": 0.5}))
"""


def program_of(text, tmp_path, monkeypatch):
    (program := tmp_path / "synthesize").write_text(f"#!{sys.executable}\n{text}")
    program.chmod(0o755)
    monkeypatch.setenv("CYCLE_REPR_CTGAN", str(program))


def test_a_peers_rows_get_the_same_scoring_and_are_made_once(task, one_classifier, tmp_path, monkeypatch):
    """The stand-in for TVAE returns the training rows, and that for CTGAN repeats one."""
    program_of(STAND_IN, tmp_path, monkeypatch)
    setup = TableSetup({"planted": task}, SCALES["smoke"], tmp_path / "cache")
    results = codi_quality.run(setup)
    scores, shared = results["scores"].set_index("model"), ["binary F1", "binary AUROC", "coverage"]
    assert scores.loc["TVAE", shared].tolist() == pytest.approx(scores.loc["real rows", shared].tolist())
    assert scores.loc["CTGAN", ["binary AUROC", "seconds", "fit_cpu_seconds"]].tolist() == [0.5, 50, 7]
    assert set(results["differences"]["lower"]) == set(scores.index) - {"CoDi"}
    scored = list(setup.cache.glob("Peer-*/_paper_measures*"))
    assert len(scored) == 2
    for file in scored:
        file.unlink()
    assert codi_quality.run(setup)["scores"].equals(results["scores"])
    assert (tmp_path / "synthesize.calls").read_text().split() == ["CTGAN", "TVAE"]
    monkeypatch.delenv("CYCLE_REPR_CTGAN")
    assert set(codi_quality.run(setup)["differences"]["lower"]) == {"real rows", "sequential CART"}


def test_a_missing_or_failing_peer_is_an_error_that_says_why(task, tmp_path, monkeypatch):
    setup = TableSetup({"planted": task}, SCALES["smoke"], tmp_path / "cache")
    monkeypatch.setenv("CYCLE_REPR_CTGAN", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="which is no program"):
        codi_quality.run(setup)
    program_of("raise SystemExit('Out of memory')", tmp_path, monkeypatch)
    with pytest.raises(InputError, match="failed to run TVAE: Out of memory"):
        codi_protocol.score_synthesisers(setup, [Trial(task, "TVAE", "TVAE")])


def test_a_study_falls_back_on_own_tables_then_the_smallest_then_circles(task, tmp_path):
    def chosen(*names):
        tasks = {name: replace(task, name=name, train=task.train[: 10 * len(name)]) for name in names}
        setup = TableSetup(tasks | {"circles": circles_task(30)}, SCALES["cpu"], tmp_path)
        return [one.name for one in setup.choose(["heart"])]

    assert chosen("adult", "heart", "mine") == ["heart"]
    assert chosen("adult", "mine", "yours") == ["mine", "yours"]
    assert chosen("adult", "cmc") == ["cmc"]
    assert chosen() == ["circles"]


def test_no_row_of_heart_is_in_two_parts(real_data, tmp_path):
    heart = table_setup("codi_quality", SCALES["quick"], tmp_path, public=True).tasks["heart"]
    parts = [*_training_and_validation(heart), heart.held_out]
    assert [len(part) for part in parts] == [160, 40, 100]
    assert not pd.concat(parts).duplicated().any()

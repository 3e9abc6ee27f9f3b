"""Running the studies: scales, resuming, failures, and what is recorded of a run."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, cohen_kappa_score, roc_auc_score

from cycle_repr import CollapseError, CycleEncoder, InputError, TrainingError, simulate_circles
from cycle_repr._baselines.rivals import FixedVectors
from cycle_repr._cli.app import main
from cycle_repr._studies import transformation
from cycle_repr._studies.codi_protocol import PAPER, TableSetup, Trial, _cached, circles_task, score_synthesisers
from cycle_repr._studies.cycle_protocol import (
    ALL,
    FEW,
    MEAN,
    EncoderSetup,
    FeatureSet,
    Recipe,
    _cached_predictions,
    _features,
    compare_feature_sets,
    score_feature_sets,
    simulated_task,
    tuning_auroc,
)
from cycle_repr._studies.harness import SCALES, Claim, read_study, record
from cycle_repr._studies.pages import score_cells
from cycle_repr._studies.running import STUDIES, TABLE_STUDIES, reproduce
from cycle_repr._training import loop


@pytest.fixture(scope="module")
def task():
    return simulated_task()


@pytest.fixture
def setup(task, tmp_path):
    return EncoderSetup(task, SCALES["smoke"], tmp_path)


@pytest.fixture
def steps(monkeypatch):
    """Counts training steps, and makes step `at` raise `raises`."""
    real, state = loop.optimizer_step, {"taken": 0, "at": None, "raises": None}

    def optimizer_step(*arguments):
        state["taken"] += 1
        if state["taken"] == state["at"]:
            raise state["raises"]
        return real(*arguments)

    monkeypatch.setattr(loop, "optimizer_step", optimizer_step)
    return state


def test_scores_and_differences_agree_with_scikit_learn(setup):
    feature_sets = {name: FeatureSet(name) for name in ("counts", "paper")}
    setup = replace(setup, scale=replace(setup.scale, seeds=2))
    scores, resampled = score_feature_sets(setup, feature_sets)
    scores = scores.set_index(["features", "measure", "classifier", "seed"]).sort_index()
    aurocs = []
    for seed in (0, 1):
        predictions = _cached_predictions(setup, setup.cached("paper", seed), FeatureSet("paper"), seed)
        for outcome in setup.case_control.rows:
            test, (score, _) = setup.case_control.take(outcome, "test"), predictions[f"{ALL}|logistic|0|{outcome}"]
            aurocs.append(roc_auc_score(test["label"], score, sample_weight=test["weight"]))
        test, (score, call) = (
            setup.case_control.take("heart failure", "test"),
            predictions["heart failure|svm|0|heart failure"],
        )
        row, weight = scores.loc["paper", "heart failure", "svm", seed], {"sample_weight": test["weight"]}
        assert row["aucpr"] == pytest.approx(average_precision_score(test["label"], score, **weight), abs=1e-4)
        assert row["kappa"] == pytest.approx(cohen_kappa_score(test["label"], call > 0, **weight), abs=1e-4)
    assert scores.loc["paper", ALL, "logistic", "all"]["auroc"] == pytest.approx(np.mean(aurocs), abs=1e-4)
    each = scores.loc["counts", "heart failure"]["auroc"].droplevel("seed")
    assert resampled["counts", "heart failure"][0] == pytest.approx(each.drop(MEAN).mean(), abs=1e-4)


def test_the_score_with_few_cases_is_the_mean_over_twenty_draws_of_sixteen(task, tmp_path):
    task = replace(task, cohorts={"diabetes": task.cohorts["diabetes"]})
    setup = EncoderSetup(task, replace(SCALES["smoke"], few_draws=SCALES["cpu"].few_draws), tmp_path)
    _, resampled = score_feature_sets(setup, {"paper": FeatureSet("paper")})
    train, test = (setup.case_control.take("diabetes", part) for part in ("train", "test"))
    x = _features(setup.cached("paper").model, FeatureSet("paper"), setup.case_control)
    x = (x - x[train["position"]].mean(0)) / x[train["position"]].std(0)
    aurocs = []
    for draw in range(20):
        few = train.sample(frac=1, random_state=draw).groupby("label").head(16)
        probe = LogisticRegression(C=1e-3).fit(x[few["position"]], few["label"])
        aurocs.append(roc_auc_score(test["label"], probe.decision_function(x[test["position"]])))
    assert np.std(aurocs) > 0.01
    assert resampled["paper", FEW][0] == pytest.approx(np.mean(aurocs), abs=1e-3)


def test_each_methods_pooling_is_the_best_on_the_tuning_subjects_and_is_the_one_scored(setup):
    results = transformation.run(setup)
    tried = results["poolings"].query("features == 'Algorithm 1'").set_index("pooling")["tuning_auroc"]
    model = FixedVectors(dim=16, pooling=tried.idxmax()).fit(setup.task.pretrain, progress=False)
    assert tried.nunique() == 4
    assert tuning_auroc(model, FeatureSet("Algorithm 1"), setup.case_control) == pytest.approx(tried.max(), abs=1e-4)
    by_pooling = {name: FeatureSet("Algorithm 1", pooling=name) for name in tried.index}
    _, resampled = score_feature_sets(setup, by_pooling)
    scores = results["scores"].query("measure == @ALL").set_index("features")["auroc"]
    assert scores["Algorithm 1"] == pytest.approx(resampled[tried.idxmax(), ALL][0], abs=1e-4)
    assert scores["Algorithm 1, mean pooling"] == pytest.approx(resampled["mean", ALL][0], abs=1e-4)


@pytest.mark.parametrize(("scale", "judged"), [("quick", False), ("cpu", True)])
def test_the_command_gives_a_verdict_only_for_a_full_run(scale, judged, tmp_path, monkeypatch, capsys):
    recorded = read_study("guidance", Path(__file__).parents[2] / "results" / "cpu")
    recorded["scores"]["scale"] = scale
    monkeypatch.setattr("cycle_repr._studies.running.reproduce", lambda *_, **__: {"guidance": recorded})
    with pytest.raises(SystemExit):
        main(["reproduce", "guidance", "--scale", scale, "--out", str(tmp_path)])
    shown = capsys.readouterr().out
    assert "in AUROC over ten outcomes" in shown
    assert ("Not found" in shown, "the printed +2.2" in shown) == (judged, judged)


def test_the_test_subjects_labels_change_no_prediction(setup, task):
    def shuffled(cohort):
        tested = cohort["part"] == "test"
        return cohort.assign(
            label=cohort["label"].mask(tested, cohort["label"][tested].to_numpy()[::-1][tested.cumsum() - 1])
        )

    scale, predictions = replace(setup.scale, test_controls=None), []
    for cohorts in (task.cohorts, {outcome: shuffled(cohort) for outcome, cohort in task.cohorts.items()}):
        other = replace(setup, task=replace(task, cohorts=cohorts), scale=scale)
        arrays = _cached_predictions(other, other.cached("class-inspired"), FeatureSet("class-inspired"), 0)
        order = np.argsort(other.case_control.take("heart failure", "test")["subject"].to_numpy())
        predictions.append(
            (
                other.case_control.fingerprint,
                np.stack([v[0, order] for k, v in arrays.items() if k.endswith("|heart failure")]),
            )
        )
    assert predictions[0][0] != predictions[1][0]
    np.testing.assert_allclose(predictions[0][1], predictions[1][1], atol=1e-4)


def test_a_stopped_run_resumes_and_changed_settings_start_afresh(tmp_path, steps):
    whole = reproduce("spelling", out=tmp_path / "whole")["spelling"]
    needed, steps["taken"] = steps["taken"], 0
    steps.update(at=5, raises=SystemExit)  # the first step of the third model
    with pytest.raises(SystemExit):
        reproduce("spelling", out=tmp_path / "out")
    resumed = reproduce("spelling", out=tmp_path / "out")["spelling"]
    assert steps["taken"] == needed + 1
    pd.testing.assert_frame_equal(resumed["differences"], whole["differences"])
    reproduce("spelling", out=tmp_path / "out")
    assert steps["taken"] == needed + 1
    changed = reproduce("spelling", out=tmp_path / "out", max_steps=1)["spelling"]["scores"]
    assert set(changed["steps"]) == {0, 1}
    assert changed["command"].str.contains("--max-steps 1").all()
    assert {(cached / ".gitignore").read_text() for cached in (tmp_path / "out" / "cache").iterdir()} == {"*\n"}


def test_other_data_settings_or_seed_get_another_folder(setup, task):
    fewer = replace(setup, task=replace(task, pretrain=task.pretrain[1:]))
    slower = Recipe(CycleEncoder("paper", settings={"learning_rate": 1e-4}), 1_100)
    entries = [
        setup.cached("paper"),
        fewer.cached("paper"),
        setup.cached("paper", 1),
        setup.cached("paper", recipe=slower),
    ]
    assert len({cached.folder for cached in entries}) == 4


def test_a_collapse_is_a_result(setup, steps):
    steps.update(at=1, raises=CollapseError("It collapsed."))
    results = compare_feature_sets(
        setup, {"draws": FeatureSet("paper", augment="both", draws=2)}, [Claim("It wins", "paper", ["history length"])]
    )
    scores = results["scores"].dropna(subset="auroc").query("features in ['paper', 'draws']")
    assert set(scores["failure"]) == {"It collapsed."}
    assert set(scores["auroc"]) == {0.5}
    assert results["differences"]["low"].max() <= 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"studies": "table1"}, "study must be one of .*, not 'table1'"),
        ({"scale": "gpu"}, "scale must be one of .*, not 'gpu'"),
        ({"source": "somewhere"}, "Simulated patients have their own source"),
        ({"studies": "cost", "data": "nowhere"}, "nowhere"),
        ({"descriptions": "nothing.csv"}, "nothing.csv"),
    ],
)
def test_mistakes_are_refused_before_any_training(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        reproduce(**arguments, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_study_without_its_data_is_refused_by_name(mimic, tmp_path):
    with pytest.raises(InputError, match=r"transfer can't run.*--source"):
        reproduce("transfer", data=mimic / "iv", out=tmp_path)


def rehearse(studies, data, source, out, monkeypatch, size):
    """The paper scale from the command line, with one step a model, one seed, two classifiers and one `size`."""
    less = {"seeds": 1, "sizes": (size,), "pairs": 10, "resamples": 20, "classifiers": ("svm", "naive_bayes")}
    monkeypatch.setitem(SCALES, "paper", replace(SCALES["paper"], **less))
    with pytest.raises(SystemExit) as ending:
        main(
            [
                "reproduce",
                *studies,
                "--data",
                str(data),
                "--source",
                str(source),
                "--scale",
                "paper",
                "--max-steps",
                "1",
                "--out",
                str(out),
            ]
        )
    assert ending.value.code == 0
    return {name: read_study(name, out) for name in STUDIES if (out / f"{name}.csv").exists()}


def test_the_paper_scale_on_a_simulated_mimic(mimic, tmp_path, monkeypatch, no_text_model):
    results = rehearse(["similarity", "transfer"], mimic / "iv", mimic / "iii", tmp_path, monkeypatch, 1_500)
    scores = results["transfer"]["scores"].query("measure == 'heart failure'")
    assert scores.groupby("features")["auroc"].count().tolist() == [3] * 10  # two classifiers and their mean
    assert scores[["data", "scale", "steps"]].drop_duplicates().to_numpy().tolist() == [
        ["MIMIC-IV", "paper", 0],
        ["MIMIC-IV", "paper", 1],
    ]
    correlations = results["similarity"]["scores"].set_index(["features", "size"])["spearman"]
    assert correlations["random projection", 1_500] > 0.1
    assert set(no_text_model) == {EncoderSetup.text_model}


def test_the_paper_scale_on_the_demos_says_that_they_are_too_small(real_data, tmp_path, monkeypatch, no_text_model):
    monkeypatch.setattr("cycle_repr._studies.cost.run", lambda _: {"scores": pd.DataFrame({"features": ["not timed"]})})
    results = rehearse([], real_data / "mimic4_demo", real_data / "mimic3_demo", tmp_path, monkeypatch, 40)
    assert set(STUDIES) - set(results) == {"labels", "cohort_rule"}
    assert set(results["representations"]["scores"]["failure"]) == {"Too few cases."}
    assert results["representations"]["differences"].empty
    assert results["similarity"]["scores"]["codes_used"].min() > 0.5


def test_tables_alone_run_only_codis_studies_and_a_bad_folder_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"schemas\.json"):
        reproduce(tables=tmp_path, out=tmp_path / "out")
    simulate_circles(90).to_csv(tmp_path / "own.csv", index=False)
    (tmp_path / "schemas.json").write_text('{"own": {"target": "circle", "numeric": ["x", "y"]}}')
    for module in ("ablation", "choices"):
        monkeypatch.setattr(f"cycle_repr._studies.codi_{module}.run", lambda _: {"scores": pd.DataFrame({"n": [0]})})
    results = reproduce(tables=tmp_path, scale="smoke", out=tmp_path / "out")
    assert list(results) == list(TABLE_STUDIES)
    assert set(results["codi_quality"]["scores"]["table"]) == {"own"}


@pytest.fixture
def toy_setup(tmp_path):
    return TableSetup({"circles": circles_task(150)}, SCALES["smoke"], tmp_path)


def no_measures(*_):
    return {}


def test_a_resumed_fit_of_either_model_has_no_cpu_time(setup, toy_setup, steps):
    trial = Trial(toy_setup.tasks["circles"], "paper", PAPER)
    fits = (lambda seed: setup.cached("paper", seed), lambda seed: _cached(toy_setup, trial._replace(seed=seed)))
    for cached in fits:
        assert cached(1).facts["fit_cpu_seconds"] >= 0
        assert cached(0).model is not None
        (cached(0).folder / "fit.json").unlink()  # as if killed just after the last checkpoint
        taken = steps["taken"]
        assert cached(0).facts["fit_cpu_seconds"] is None
        assert steps["taken"] == taken
    scores = score_synthesisers(toy_setup, [trial], no_measures)["scores"]
    assert scores["fit_cpu_seconds"].isna().all()
    assert score_cells(scores, ["fit_cpu_seconds"]) == [""]


def test_a_failed_fit_of_codi_is_an_error_that_names_the_run(toy_setup, steps):
    steps.update(at=1, raises=TrainingError("It diverged."))
    with pytest.raises(TrainingError, match=r"paper on circles, seed 0 failed\. It diverged"):
        score_synthesisers(toy_setup, [Trial(toy_setup.tasks["circles"], "paper", PAPER)])


def test_only_work_done_on_a_gpu_is_stamped_with_its_name(setup, tmp_path, monkeypatch):
    earlier = setup.cached("paper", recipe=Recipe(CycleEncoder("paper", device="cpu"))).facts
    for name, value in {"is_available": True, "device_count": 1, "current_device": 0, "get_device_name": "GPU"}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    rows = record("rows", [{"steps": 1}, earlier, setup.cached("counts").facts], "a command", folder=tmp_path)
    assert rows["hardware"].str.startswith("GPU; ").tolist() == [True, False, False]
    for table in reproduce("cost", out=tmp_path)["cost"].values():
        assert set(table["hardware"]) == {rows["hardware"][0].removeprefix("GPU; ")}

import json
import socket
from pathlib import Path

import pandas as pd
import pytest
from scipy.special import expit

from cycle_repr import CycleEncoder, RiskModel, build_cohort, evaluate
from cycle_repr._cli.options import report_files
from cycle_repr._evaluation.classifiers import _FAMILIES


def record():
    return json.loads(Path("report/record.json").read_text())


def subjects_tested():
    return set(pd.read_parquet("report/predictions.parquet")["subject"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_scores_are_the_library_s(run, simulated):
    done = run(
        "evaluate events.csv --outcome I10,icd10:E11 --gap 30D --horizon 730D --split 0.4 "
        "--classifiers logistic,naive_bayes --dim 16 --max-steps 3 --seed 2 --include-subjects --out report"
    )
    cohort = build_cohort(simulated, ["I10", "icd10:E11"], gap="30D", horizon="730D")
    encoder = CycleEncoder(dim=16, max_steps=3, random_state=2)
    expected = evaluate(simulated, cohort, encoder, split=0.4, classifiers="logistic,naive_bayes", random_state=2)
    pd.testing.assert_frame_equal(pd.read_csv("report/scores.csv"), expected.scores)
    assert expected.verdict in " ".join(done.out.split())
    assert str(Path("report/report.html")) in done.err
    assert subjects_tested().isdisjoint(CycleEncoder.load("report/model").seen_)


def test_a_saved_model_is_tested_on_subjects_it_has_not_seen(run, trained):
    run("evaluate events.csv --outcome I10 --model model --out report")
    assert subjects_tested().isdisjoint(trained.seen_)
    assert set(Path("report").glob("[!.]*")) == set(report_files(Path("report")))  # and so no model
    run("evaluate events.csv --outcome I10 --model model --allow-seen --out report")
    assert not subjects_tested().isdisjoint(trained.seen_)


def test_labels_and_split_come_from_files(run, simulated):
    cohort = build_cohort(simulated, "I10")
    cohort.rename(columns={"subject": "subject_id", "label": "boolean_value"}).to_parquet("labels.parquet")
    split = simulated[["subject"]].drop_duplicates()
    split["split"] = (split["subject"] >= "0350").map({True: "held_out", False: "train"})
    split.to_csv("split.csv", index=False)
    run("evaluate events.csv --cohort labels.parquet --split split.csv --dim 16 --max-steps 1 --out report")
    assert subjects_tested() == {subject for subject in cohort["subject"] if subject >= "0350"}
    assert CycleEncoder.load("report/model").seen_ is None


def test_a_risk_model_is_trained_saved_and_scored_again_with_covariates_and_subgroups(
    run, refused, simulated, monkeypatch
):
    monkeypatch.setattr("cycle_repr._evaluation.prediction.few_label_aurocs", lambda *_, **__: [])
    monkeypatch.setattr("cycle_repr._evaluation.reports.BaseReport._html", lambda *_, **__: "")  # both are slow
    for name, values in {"trees": (10,), "logistic": (0.1,)}.items():
        monkeypatch.setitem(_FAMILIES, name, _FAMILIES[name]._replace(values=values))
    cohort = build_cohort(simulated, "I10").drop_duplicates("subject")
    number = cohort["subject"].astype(int)
    cohort.assign(ward=(number % 2).map({0: "=east", 1: "west"})).to_csv("cohort.csv", index=False)
    cohort[["subject"]].assign(age=number % 70).to_csv("people.csv", index=False)
    given = "evaluate events.csv --cohort cohort.csv --covariates people.csv --alert-rate 0.2"
    tuning = "--risk --risk-steps 2 --risk-set members=2 --include-subjects"
    done = run(f"{given} --model model {tuning} --subgroups ward --out report")
    assert "Does the history add to the covariates?" in done.out
    assert record()["alerts"]["rate"] == 0.2
    assert set(pd.read_parquet("report/subgroups.parquet")["group"]) == {"=east", "west"}
    model, first = RiskModel.load("report/model"), pd.read_csv("report/risk_scores.csv")
    assert model.covariates_ == ["age"]
    assert subjects_tested().isdisjoint(model.seen_)

    assert "Leave out --risk" in refused(f"{given} --model report/model --risk --out other")
    run(f"{given} --model report/model --out report")
    pd.testing.assert_frame_equal(pd.read_csv("report/risk_scores.csv"), first)
    assert pd.read_parquet("report/subgroups.parquet").empty


def test_numbered_visits_take_a_horizon_in_visits(run, simulated):
    simulated.assign(time=simulated.groupby("subject")["time"].rank(method="dense")).to_parquet("numbered.parquet")
    run("evaluate numbered.parquet --outcome I10 --gap 1 --horizon 2 --dim 16 --max-steps 1 --out report")
    definition = record()["cohort"]["definition"]
    assert (definition["gap"], definition["horizon"]) == ("1 visit", "2 visits")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--outcome"),
        ("--outcome I10 --cohort labels.csv", "Leave out --outcome"),
        ("--cohort labels.csv --gap 30D", "Leave out --gap"),
        ("--cohort labels.csv", "labels.csv"),
        ("--outcome I10 --model model --max-steps 0", "already trained"),
        ("--outcome I10 --model model --checkpoint state", "already trained"),
        ("--outcome I10 --classifiers oracle", "oracle"),
        ("--outcome I10 --split half", "half"),
        ("--outcome I10 --alert-rate 5", "--alert-rate"),
        ("--outcome I10 --subgroups sex", "--subgroups"),
        ("--outcome I10 --risk-steps 5", "Add --risk"),
        ("--outcome I10 --risk --risk-set colour=red", "colour"),
        ("--outcome I10 --out events.csv", "events.csv"),
    ],
)
def test_slips_are_caught_before_the_events_are_read(refused, options, cause):
    assert cause in refused(f"evaluate absent.csv --out report {options}")


def test_a_gap_without_a_unit_is_refused(refused):
    assert "--gap" in refused("evaluate events.csv --outcome I10 --gap 120 --out report")


def test_the_demo_works_offline_says_it_is_simulated_and_feeds_the_other_commands(run, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The demo opened a connection"))
    done = run("demo --subjects 1000 --max-steps 3")
    for text in (done.out, done.err, Path("demo/report.html").read_text(encoding="utf-8")):
        assert "simulated" in text.lower()
    assert "AUROC" in done.out
    assert Path("demo/simulated_report.png").read_bytes().startswith(b"\x89PNG")

    run("embed demo/model demo/simulated_events.csv --out z.parquet")
    again = pd.read_parquet("z.parquet").astype({"subject": int})
    pd.testing.assert_frame_equal(again, pd.read_parquet("demo/simulated_embeddings.parquet"), atol=1e-4)

    explained = done.out.partition("has the highest risk in the test: ")[2].splitlines()
    log_odds = sum(float(line.split()[0]) for line in explained[2:] if line)
    assert 100 * expit(log_odds) == pytest.approx(float(explained[0].rstrip("%.")), abs=1.5)
    run("predict demo/risk_model demo/simulated_events.csv --out risks.csv")
    assert pd.read_csv("risks.csv")["risk"].between(0, 1).sum() == 1_000

"""`synthesize-histories` writes what `HistoryGenerator` draws."""

from pathlib import Path

import pandas as pd
import pytest
from test_cli_fit import torchrun

from cycle_repr import HistoryGenerator, SyntheticHistories, read_events

QUICK = "synthesize-histories events.csv --max-steps 3 --min-count 1"


@pytest.fixture
def people(workspace, simulated):
    subjects = simulated["subject"].unique()
    table = pd.DataFrame({"subject": subjects, "age": [20 + k % 70 for k in range(600)], "sex": ["F", "M", "M"] * 200})
    table.to_csv("people.csv", index=False)


def test_the_files_hold_the_saved_generator_s_subjects(people, run):
    run(f"{QUICK} --covariates people.csv --subjects 30 --seed 2 --save saved --out made.parquet")
    made = HistoryGenerator.load("saved").sample(30)
    pd.testing.assert_frame_equal(pd.read_parquet("made.parquet"), made.events)
    pd.testing.assert_frame_equal(pd.read_parquet("covariates-made.parquet"), made.covariates)

    run(
        "synthesize-histories saved --subjects 20 --given sex=F --given age=70.. --out old.csv --covariates-out who.csv"
    )
    who = pd.read_csv("who.csv")
    assert (len(who), set(who["sex"]), who["age"].min() >= 70) == (20, {"F"}, True)
    assert set(read_events("old.csv")["subject"]) == set(who["subject"])


@pytest.mark.parametrize(("flag", "subjects"), [("", 400), ("--refit", 600)])
def test_a_report_holds_subjects_out(run, flag, subjects):
    done = run(f"{QUICK} --report report {flag} --save saved --subjects 100 --out made.csv")
    assert "Boosted trees could tell" in done.out
    page = Path("report/report.html").read_text(encoding="utf-8")
    assert f"100 synthetic subjects, from {subjects} real ones" in page
    assert ("with 200 held out. It made none" if flag else "Another 200 were held out") in page
    assert HistoryGenerator.load("saved").training_["subjects"] == subjects


def test_an_alarm_writes_the_report_and_nothing_else(people, run, workspace, simulated, monkeypatch):
    longest = simulated[simulated["subject"].isin(simulated["subject"].value_counts().index[:10])]
    copies = SyntheticHistories(longest.assign(subject="copy " + longest["subject"]), None)
    monkeypatch.setattr(HistoryGenerator, "stream", lambda *_, **__: iter([copies]))
    before = {path.name for path in workspace.iterdir()}
    done = run(f"{QUICK} --covariates people.csv --subjects 10 --save saved --out made.csv", status=3)
    assert {path.name for path in workspace.iterdir()} == {*before, "made-report"}
    assert "10 of 10 synthetic records are exact copies of uncommon histories" in " ".join(done.out.split())
    assert done.err.splitlines()[-1].endswith("Not written: made.csv, covariates-made.csv, saved.")


def test_the_dates_of_a_real_record_reach_no_output(run, real_data):
    source = real_data / "mimic4_demo"
    run(f"synthesize-histories {source} --max-steps 3 --report report --save saved --out made.csv")
    files = [Path("made.csv"), Path("saved/model.json"), *Path("report").glob("[!.]*")]
    text = "".join(path.read_text(encoding="utf-8") for path in files)
    real = read_events(source)
    moments = pd.concat([real["time"], real["visit_start"], real["death_time"]]).dropna().dt.strftime("%Y-%m-%d %H:%M")
    assert [moment for moment in moments.unique() if moment in text] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out events.csv", "events.csv"),
        ("--out made.txt", "which format"),
        ("--out made.csv --given sex=F", "need covariates"),
        ("--out made.csv --covariates people.csv --given height=2", "'height', which is no column"),
        ("--out made.csv --refit", "Add --report"),
        ("--out made.csv --set widht=8", "Did you mean 'width'"),
        ("--out made.csv --save model", "CycleEncoder"),
    ],
)
def test_bad_options_are_refused_before_training(people, refused, monkeypatch, options, message):
    monkeypatch.setattr(HistoryGenerator, "fit", lambda *_, **__: pytest.fail("it trained"))
    assert message in refused(f"{QUICK} {options}")


def test_a_code_that_a_spreadsheet_would_run_is_refused(workspace, refused):
    pd.DataFrame({"subject": range(20), "time": 1, "code": "=1+1"}).to_csv("events.csv", index=False)
    assert "formula" in refused(f"{QUICK} --out made.csv")


def test_under_torchrun_one_process_writes(people, workspace):
    done = torchrun(f"{QUICK} --covariates people.csv --subjects 5 --device cpu --out out-$RANK.csv")
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in workspace.glob("*out-*")) == ["covariates-out-0.csv", "out-0.csv"]

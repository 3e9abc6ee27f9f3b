import json
from pathlib import Path

import pandas as pd
import pytest

from cycle_repr import simulate_circles


def table(n, seed):
    return simulate_circles(n, random_state=seed).round(5).assign(ward=["007", "NA", "7"] * (n // 3))


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The real files are European, and have a key that the synthetic one lacks. Its first 12 rows are leaked."""
    monkeypatch.chdir(tmp_path)
    real = table(150, 0)
    for name, rows in {"real": real, "test": table(60, 1)}.items():
        rows.assign(key=range(len(rows))).to_csv(f"{name}.csv", index=False, sep=";", decimal=",")
    pd.concat([real[100:112], table(108, 2)]).to_csv("fake.csv", index=False)
    return tmp_path


def test_a_leak_is_reported_plainly_and_its_rows_are_listed_apart(run):
    options = "--held-out test.csv --drop key --decimal , --sensitive ward --near-copies flagged.csv"
    done = run(f"score real.csv fake.csv --out report {options}", status=3)
    assert done.out.startswith("Real: real.csv\nHeld out: test.csv\nSynthetic: fake.csv\n")
    assert "Privacy warning" in done.out
    assert "Attribute, ward" in done.out
    assert done.err.splitlines()[-1].startswith("Privacy alarm: the audit found signs of a leak")
    assert pd.read_csv("report/scores.csv", index_col=0).loc["synthetic"].notna().all()
    flagged = pd.read_csv("flagged.csv", index_col="synthetic_row")["real_row"]
    assert flagged[range(1, 13)].tolist() == list(range(101, 113))


def test_without_held_out_rows_it_says_what_it_cannot_measure(run):
    done = run("score real.csv fake.csv --out report --drop key", status=3)
    scores = pd.read_csv("report/scores.csv", index_col=0).loc["synthetic"].dropna()
    assert list(scores.index) == ["shape", "pairs", "copies"]
    assert scores["copies"] == 10
    assert "Without held-out rows" in " ".join(done.out.split())
    checks = {line["check"] for line in json.loads(Path("report/record.json").read_bytes())["privacy"]}
    assert checks == {"rare values", "copies", "near-copies"}
    assert "That needs held-out people" in Path("report/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("written", [{"encoding": "utf-8"}, {"encoding": "cp1252", "sep": ";", "decimal": ","}])
def test_the_reading_options_reach_every_file_that_needs_them(run, written):
    for name, seed, how in [("real", 0, {}), ("test", 1, {}), ("fake", 2, written)]:
        rows = table(60, seed).assign(ward=["Zürich", "Genève"] * 30).drop(columns="colour")
        rows.to_csv(f"{name}.csv", index=False, **how or {"encoding": "cp1252", "sep": ";", "decimal": ","})
    run("score real.csv fake.csv --held-out test.csv --encoding cp1252 --decimal , --out report")
    assert 'unmatched": []' in Path("report/record.json").read_text(encoding="utf-8")
    assert pd.read_csv("report/scores.csv", index_col=0).loc["synthetic", "detection"] < 0.7


def test_rows_are_skipped_only_in_the_files_that_have_them(run):
    for name, seed in [("real", 0), ("test", 1), ("fake", 2)]:
        rows = table(60, seed).drop(columns="colour").to_csv(index=False)
        Path(f"{name}.csv").write_text(("a,b,c,d\n" if name == "real" else "") + rows)
    run("score real.csv fake.csv --held-out test.csv --skip-rows 1 --out report")
    assert set(json.loads(Path("report/record.json").read_bytes())["rows"].values()) == {60}


def test_people_are_counted_by_subject(run):
    real = table(150, 0).assign(who=[f"w{n // 5}" for n in range(150)], ward=["secret"] * 5 + ["common"] * 145)
    real.drop(columns="colour").to_csv("real.csv", index=False)
    table(150, 1).assign(ward=real["ward"]).drop(columns="colour").to_csv("fake.csv", index=False)
    run("score real.csv fake.csv --out report --drop who --subject False")
    run("score real.csv fake.csv --out report --subject who --min-count 1")
    done = run("score real.csv fake.csv --out report --subject who", status=3)
    assert "In 'ward', 5 of 150" in done.out
    assert "secret'" not in done.out + done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out report", "only one of the two has 'key'"),
        ("--out report --drop kee", "--drop names 'kee'"),
        ("--out report --sensitive ward", "Add --held-out"),
        ("--out report --held-out absent.csv --drop key", "absent.csv"),
        ("--out report --near-copies fake.csv", "also an input"),
        ("--out report --near-copies rows.json", "End its name in"),
        ("--out real.csv", "Can't write"),
    ],
)
def test_mistakes_leave_no_file(refused, workspace, options, message):
    assert message in refused(f"score real.csv fake.csv {options}")
    assert {path.name for path in workspace.iterdir()} == {"real.csv", "test.csv", "fake.csv"}

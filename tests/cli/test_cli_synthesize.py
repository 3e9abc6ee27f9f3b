import io
import json
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cycle_repr import CoDi, InputError, read_table, simulate_circles
from cycle_repr._evaluation import table_scores as fidelity
from cycle_repr._evaluation import tables as alignment
from cycle_repr._evaluation import tables as rejection
from cycle_repr._io.writing import write_table

QUICK = "--max-steps 2 --set width=8"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = simulate_circles(120).round(2).assign(ward=["007", "None", "7"] * 40, kids=[1, 2, None] * 40)
    table.assign(seen=pd.date_range("2020-01-01", periods=120)).astype({"kids": "Int64"}).to_csv(
        "real.csv", index=False
    )
    return tmp_path


@pytest.mark.parametrize("out", ["fake.csv", "fake.csv.gz", "fake.tsv", "fake.parquet", "deep/fake.xlsx"])
def test_every_format_holds_what_the_library_samples(run, out):
    done = run(f"synthesize real.csv --rows 60 --out {out} {QUICK}")
    model = CoDi(max_steps=2, settings={"width": 8}).fit(read_table("real.csv"), progress=False)
    pd.testing.assert_frame_equal(read_table(out), model.sample(60))
    assert "Categories: circle, colour, ward." in done.err
    assert "not the same as private" in done.err


def test_a_saved_model_samples_the_same_rows_and_the_report_is_of_that_model(run):
    done = run(f"synthesize real.csv --out first.csv --report report --target circle --save model {QUICK}")
    assert "independent columns" in done.out
    assert "Held out 40 rows" in done.err
    assert "only the other 80 rows. Add --refit" in done.err
    assert CoDi.load("model").training_["rows"] == 80
    assert {path.name for path in Path("report").glob("[!.]*")} == {"report.html", "scores.csv", "record.json"}
    assert json.loads(Path("report/record.json").read_bytes())["model"]["class"] == "CoDi"
    run("synthesize model --rows 120 --out second.csv")
    assert Path("first.csv").read_text() == Path("second.csv").read_text()
    run("synthesize model --rows 0 --out none.csv")
    assert Path("none.csv").read_text() == '"x","y","circle","colour","ward","kids","seen"\n'


def test_a_refit_writes_from_every_row_and_rejection_replaces_what_is_flagged(run, monkeypatch):
    monkeypatch.setattr(rejection.NearCopyFilter, "flags", lambda self, rows: (rows["ward"] == "7").to_numpy())
    options = "--report report --refit --reject-near-copies --sensitive ward --save model --checkpoint state"
    done = run(f"synthesize real.csv --out fake.csv {options} {QUICK}")
    rows, plain = read_table("fake.csv"), CoDi.load("model").sample(120)
    assert CoDi.load("model").training_["rows"] == len(rows) == 120
    record = json.loads(Path("report/record.json").read_bytes())
    assert (record["rows"], record["trial"]["train"]) == ({"train": 120, "held_out": 0, "synthetic": 120}, 80)
    assert "Attribute, trial model: ward" in done.out
    assert "It made none of the output" in Path("report/report.html").read_text(encoding="utf-8")
    assert "rejected before scoring" in done.out
    assert f"Replaced {(plain['ward'] == '7').sum()} of 120 rows" in done.err
    assert set(plain["ward"]) - set(rows["ward"]) == {"7"}
    pd.testing.assert_frame_equal(rows[plain["ward"] != "7"], plain[plain["ward"] != "7"])


@pytest.mark.parametrize(("error", "status"), [(InputError("No."), 2), (MemoryError(), 1), (KeyboardInterrupt(), 130)])
def test_the_rows_and_the_model_survive_a_report_that_fails(run, monkeypatch, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(fidelity, "measure_table", fail)
    done = run(f"synthesize real.csv --out fake.csv --report report --save model {QUICK}", status)
    assert "Wrote 120 synthetic rows" in done.err
    pd.testing.assert_frame_equal(read_table("fake.csv"), CoDi.load("model").sample(120))
    assert not Path("report").exists()


@pytest.mark.parametrize("options", ["", "--refit", "--rows 40 --given ward=007"])
def test_the_report_is_of_the_rows_that_are_written(run, monkeypatch, options):
    audited, line_up = [], alignment.RealTable.line_up
    monkeypatch.setattr(alignment.RealTable, "line_up", lambda self, rows: audited.append(rows) or line_up(self, rows))
    done = run(f"synthesize real.csv --out fake.csv --report report {options} {QUICK}")
    pd.testing.assert_frame_equal(audited[-1].sort_index(), read_table("fake.csv"))
    assert done.out.startswith("Real: real.csv\nSynthetic: fake.csv\n")


@pytest.fixture
def leak(monkeypatch):
    """Makes the model return real rows, in every sample that has at least so many."""
    stream = CoDi.stream

    def leak(least_rows=0):
        real = read_table("real.csv")

        def leaky(self, n_rows, **options):
            return iter([real[:n_rows]]) if n_rows >= least_rows else stream(self, n_rows, **options)

        monkeypatch.setattr(CoDi, "stream", leaky)

    return leak


@pytest.mark.parametrize(
    ("options", "folder"),
    [("", "fake-report"), ("--rows 3", "fake-report"), ("--report r", "r"), ("--report r --refit", "r")],
)
def test_an_alarm_writes_the_report_and_nothing_else(run, leak, workspace, options, folder):
    leak()
    done = run(f"synthesize real.csv --out fake.csv --save model {options} {QUICK}", status=3)
    assert {path.name for path in workspace.iterdir()} == {"real.csv", folder}
    assert done.err.splitlines()[-1].endswith("signs of a leak. Not written: fake.csv, model.")
    assert "Not written: fake.csv, model." in Path(folder, "report.html").read_text(encoding="utf-8")


def test_what_an_earlier_run_left_is_kept_and_named(run, leak):
    Path("fake.csv").write_text("earlier")
    leak()
    done = run(f"synthesize real.csv --out fake.csv {QUICK}", status=3)
    assert Path("fake.csv").read_text() == "earlier"
    assert done.err.splitlines()[-1].endswith("from an earlier run that this audit doesn't cover: fake.csv.")
    leak(least_rows=100)
    assert "fake-report is from an earlier run" in run(f"synthesize real.csv --rows 50 --out fake.csv {QUICK}").err


def test_a_few_harmless_rows_do_not_let_a_leaky_model_be_saved(run, leak):
    leak(least_rows=100)
    done = run(f"synthesize real.csv --rows 20 --out fake.csv --save model {QUICK}", status=3)
    assert "a plain sample of the model" in done.out
    assert not Path("model").exists()
    run(f"synthesize real.csv --rows 20 --out fake.csv {QUICK}")


def test_what_was_not_audited_is_said(run, monkeypatch):
    run(f"synthesize real.csv --rows 0 --out fake.csv --save model --report report {QUICK}")
    assert "0 rows were audited with 10 more" in Path("report/report.html").read_text(encoding="utf-8")
    assert "Not audited" in run("synthesize model --out fake.csv").err
    read_table("real.csv")[:7].to_csv("tiny.csv", index=False)
    assert "Not audited" in run(f"synthesize tiny.csv --min-count 1 --out fake.csv {QUICK}").err


def test_people_are_named_by_subject(run, refused):
    rng = np.random.default_rng(0)
    born = pd.Timestamp("1940-01-01") + pd.to_timedelta(rng.integers(25_000, size=60), "D")
    people = pd.DataFrame({"who": range(60), "born": born, "sex": ["F", "M"] * 30})
    visits = people.loc[people.index.repeat(6)].assign(pulse=rng.integers(50, 99, 360))
    visits.to_csv("visits.csv", index=False)
    assert "--subject" in refused(f"synthesize visits.csv --drop who --out fake.csv {QUICK}")
    run(f"synthesize visits.csv --subject who --report report --out fake.csv {QUICK}")
    assert json.loads(Path("report/record.json").read_bytes())["people"] == {
        "train": 40,
        "held_out": 20,
        "synthetic": 360,
    }
    assert read_table("fake.csv")["born"].isin(born).mean() < 0.05


def test_outputs_may_share_a_folder_and_a_terminal_may_lack_characters(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True))
    run(f"synthesize real.csv --out all/fake.csv --report all --save all --checkpoint all --target x {QUICK}")
    assert b"R\\xb2" in sys.stdout.buffer.getvalue()
    assert len(read_table("all/fake.csv")) == 120
    assert CoDi.load("all").training_["steps"] == 2


def test_an_id_is_refused_until_it_is_dropped(run, refused):
    read_table("real.csv").assign(name=[f"p{i}" for i in range(120)], when="03/04/2019").to_csv(
        "named.csv", index=False
    )
    assert "'name' looks like ids" in refused("synthesize named.csv --out fake.csv --drop when")
    run(f"synthesize named.csv --out fake.csv --drop name,when --numeric kids {QUICK}")
    assert list(read_table("fake.csv")) == list(read_table("real.csv"))


def test_rules_ids_pooling_and_a_condition_reach_the_output_and_the_report(run, refused):
    table = read_table("real.csv").assign(order=range(120), item=[*"ab" * 20, *(f"rare {i}" for i in range(80))])
    table.assign(high=table["x"].round() + 1, twice=2 * table["y"]).to_csv("orders.csv", index=False)
    assert "--id" in refused("synthesize orders.csv --out fake.csv")
    options = "--id order --categorical item --rule 'high >= x' --derived 'twice = 2 * y'"
    options += " --given ward=007 --given kids="
    run(f"synthesize orders.csv --out fake.csv --report report --save model {options} {QUICK}")
    run("synthesize model --out more.csv --given seen=2020-02-03")
    rows, more = read_table("fake.csv"), read_table("more.csv")
    assert set(rows["ward"]) == {"007"}
    assert rows["kids"].isna().all()
    assert (more["seen"] == "2020-02-03").all()
    assert set(rows["item"]) == {"a", "b", "(other)"}
    assert len(set(rows["order"]) - set(table["order"])) == 120
    assert pd.concat([rows, more], ignore_index=True).eval("high >= x and twice == 2 * y").all()
    assert json.loads(Path("report/record.json").read_bytes())["ids"] == ["order"]


def test_given_takes_a_range_and_several_values(run):
    run(f"synthesize real.csv --out fake.csv --given x=0.5.. --given circle=A --given circle=B {QUICK}")
    rows = read_table("fake.csv")
    assert (rows["x"].min() >= 0.5, set(rows["circle"])) == (True, {"A", "B"})


def test_formulas_stay_text(run, refused):
    pd.DataFrame({"=head": ["=1+1", "@x"] * 30}).to_csv("odd.csv", index=False)
    assert "--allow-formulas" in refused("synthesize odd.csv --out fake.csv")
    run(f"synthesize odd.csv --out fake.xlsx {QUICK}")
    cells = [cell for (cell,) in openpyxl.load_workbook("fake.xlsx").active.iter_rows()]
    assert {(cell.value, cell.data_type) for cell in cells} == {("=head", "s"), ("=1+1", "s"), ("@x", "s")}
    run(f"synthesize odd.csv --out fake.csv --allow-formulas {QUICK}")
    assert set(read_table("fake.csv")["=head"]) == {"=1+1", "@x"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.csv --out fake.csv", "absent.csv"),
        ("real.csv --out real.csv", "also an input"),
        ("real.csv --out fake.json", "End its name in"),
        ("real.csv --out real.csv/fake.csv", "Can't write"),
        ("real.csv --out fake.csv --report real.csv", "Can't write"),
        ("real.csv --out fake.xlsx --rows 2000000", "worksheet holds"),
        ("real.csv --out fake.csv --categorical z", "--categorical names 'z'"),
        ("real.csv --out fake.csv --target x", "Add --report"),
        ("real.csv --out fake.csv --set widht=3", "Did you mean 'width'"),
        ("real.csv --out fake.csv --preset best", "no preset 'best'"),
        ("real.csv --out fake.csv --refit", "Add --report"),
        ("real.csv --out fake.csv --given circle", "an equals sign"),
        ("real.csv --out fake.csv --given z=1", "--given names 'z'"),
        ("real.csv --out fake.csv --given x=1 --given x=2..", "twice"),
        ("real.csv --out fake.csv --given circle=Z", "no category 'Z'"),
        ("real.csv --out fake.csv --given x=tall --report report", "finite numbers"),
        ("real.csv --out fake.csv --given x=1 --preset paper", "can't take 'x' as given"),
        ("real.csv --out fake.csv --rule 'x > y'", "rows break it"),
        ("real.csv --out fake.csv --derived x=2*y", "rows break it"),
        ("real.csv --out fake.csv --id z", "--id names 'z'"),
        ("real.csv --out fake.csv --report report --refit --sensitive z", "--sensitive names 'z'"),
        (". --out fake.csv --reject-near-copies", "needs the real rows"),
        (". --out fake.csv", "has no model.json"),
        (". --out fake.csv --max-steps 3", "taken as a saved model"),
    ],
)
def test_mistakes_are_refused_before_training(refused, workspace, monkeypatch, line, message):
    monkeypatch.setattr("cycle_repr._training.loop.train", None)
    assert message in refused(f"synthesize {line}")
    assert [path.name for path in workspace.iterdir()] == ["real.csv"]


def test_parquet_takes_later_batches_that_are_wider(workspace):
    batches = [
        pd.DataFrame({"price": [Decimal(p)], "note": pd.Series([n], dtype=object)})
        for p, n in [("1.50", None), ("1000.25", "a")]
    ]
    write_table(batches, Path("wide.parquet"))
    assert read_table("wide.parquet").iloc[1].tolist() == [Decimal("1000.25"), "a"]

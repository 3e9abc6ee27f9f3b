"""Whatever a command is told, and however it ends, the user's files stay whole."""

import os
import resource
import shutil
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from cycle_repr import CycleEncoder, simulate_circles

CODI = Path(__file__).parents[1] / "release" / "format1" / "CoDi-default"
EVALUATE = "evaluate --outcome I10"


def contents():
    """Every file in the working folder, apart from empty lock files."""
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.fixture
def files(workspace, simulated):
    """Inputs under several names: `data` has a file of its own, and links to a file and a folder in `store`."""
    for folder in ("data", "store/hosp", "report", "theirs"):
        Path(folder).mkdir(parents=True)
    for name in ("data/a.csv", "store/b.csv", "report/scores.csv", "report/curve.csv"):
        Path(name).write_text("subject,time,code\n1,2020-01-31,I10\n")
    Path("report/record.json").write_text('{"versions": {"cycle_repr": "0.1.0"}, "sides": {}}')
    Path("theirs/scores.csv").write_text("mine")
    Path("data/b.csv").symlink_to("../store/b.csv")
    Path("data/hosp").symlink_to("../store/hosp")
    Path("alias").symlink_to("data")
    Path("alias.csv").symlink_to("events.csv")
    Path("theirs/model.json").write_text("{}")
    Path("theirs/checkpoint.json").write_text("{}")
    shutil.copytree(CODI, "codi")
    simulate_circles(60).to_csv("real.csv", index=False)
    ids = simulated["subject"].unique()[:80]
    pd.DataFrame({"subject": ids, "prediction_time": "2030-01-01", "label": [0, 1] * 40}).to_csv(
        "cohort.csv", index=False
    )


@pytest.mark.usefixtures("files")
def test_an_output_that_would_do_harm_is_refused_before_any_work(refused, workspace, monkeypatch):
    monkeypatch.setattr("cycle_repr._training.loop.train", None)
    monkeypatch.setenv("HOME", str(workspace))
    cases = {
        "also an input": [
            "embed model data --out data/a.csv",
            "embed model data --out alias/a.csv",
            "embed model data --out store/b.csv",
            "embed model alias.csv --out events.csv",
            "embed model events.csv --out alias.csv",
            "embed model events.csv --out absent/../events.csv",
            "embed model ~/events.csv --out events.csv",
            "embed model events.csv --at cohort.csv --out cohort.csv",
            f"{EVALUATE} report/scores.csv --out report",
            f"{EVALUATE} events.csv --split report/scores.csv --out report",
            "evaluate events.csv --cohort report/curve.csv --out report",
            "synthesize report/curve.csv --out fake.csv --report report",
        ],
        "inside the input folder": [
            "embed model data --out data/z.csv",
            "embed model alias --out data/new/z.parquet",
            "embed model data --out store/hosp/z.csv",
            "embed model events.csv --at data --out data/z.parquet",
            f"{EVALUATE} data --out alias/report",
            f"{EVALUATE} events.csv --split data --out data",
        ],
        "would both write": [
            "synthesize real.csv --out new/scores.csv --report new",
            "synthesize real.csv --out NEW/Scores.csv --report new",
            "synthesize real.csv --out alias/scores.csv --report data",
            "synthesize real.csv --out report/curve.csv --report report",
            "synthesize real.csv --out fake.csv --report fake.csv",
            "synthesize real.csv --out fake.csv --save fake.csv/model",
            "synthesize real.csv --out fake.csv --checkpoint fake.csv",
            f"{EVALUATE} events.csv --out new --checkpoint new/report.html",
        ],
        "Won't replace the CycleEncoder": ["synthesize real.csv --out fake.csv --save model"],
        "Won't replace the CoDi": ["fit events.csv --out codi"],
        "doesn't look like one of ours": [
            "synthesize real.csv --out fake.csv --save theirs",
            "fit absent.csv --out new --checkpoint theirs",
        ],
        "isn't part of a report": [
            "synthesize real.csv --out fake.csv --report theirs",
            f"{EVALUATE} absent.csv --out theirs",
            "demo --out theirs",
        ],
        "Can't write": ["demo --out events.csv", "synthesize real.csv --out fake.csv --save real.csv"],
    }
    before = contents()
    for cause, lines in cases.items():
        for line in lines:
            assert cause in refused(line), line
    assert contents() == before


@pytest.mark.usefixtures("files")
def test_a_model_may_lie_beside_its_data_and_its_vectors(run):
    Path("own").mkdir()
    shutil.copy("events.csv", "own")
    run("fit own --dim 16 --max-steps 1 --out own/model --checkpoint own/model")
    assert "Wrote 600 vectors" in run("embed own/model own --out model/z.csv").err


WRITING = [
    "fit events.csv --dim 16 --max-steps 1 --out model",
    "fit events.csv --dim 16 --max-steps 1 --out new --checkpoint model",
    "embed model events.csv --out real.csv",
    "embed model events.csv --at cohort.csv --out z.parquet",
    "evaluate events.csv --cohort cohort.csv --model model --allow-seen --out report",
    "synthesize codi --rows 500 --out real.csv",
]


@contextmanager
def little_room():
    """The operating system refuses to let any file grow past 3 kB."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("line", WRITING)
def test_a_disk_without_room_gives_one_line_and_changes_nothing(run, monkeypatch, line):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # an import would leave a truncated .pyc
    before = contents()
    with little_room():
        last = run(line, status=1).err.splitlines()[-1]
    assert last.startswith("Error: ")
    assert "File too large" in last
    assert contents() == before


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("line", WRITING)
def test_sigterm_while_writing_changes_nothing(run, monkeypatch, line):
    def terminate(_):
        assert signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL  # which would end pytest
        signal.raise_signal(signal.SIGTERM)

    before = contents()
    monkeypatch.setattr(os, "fsync", terminate)
    run(line, status=143)
    assert contents() == before


def on_a_full_gpu(_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize(
    ("allocate", "where"), [(np.empty, "memory"), (torch.empty, "memory"), (on_a_full_gpu, "the GPU")]
)
def test_running_out_of_memory_gives_one_line(run, monkeypatch, allocate, where):
    monkeypatch.setattr(CycleEncoder, "transform", lambda *_, **__: allocate(2**55))
    before = contents()
    assert run("embed model events.csv --out z.csv", 1).err.splitlines()[-1].startswith(f"Error: Ran out of {where}")
    assert contents() == before


def test_a_bug_keeps_its_traceback(run, monkeypatch):
    monkeypatch.setattr(CycleEncoder, "transform", lambda *_, **__: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError, match="size"):
        run("embed model events.csv --out z.csv")


def export(table, name, shaped):
    """Save a table in Windows-1250, and if `shaped` with colons and under two rows that no rule takes for a title."""
    text = table.to_csv(index=False, sep=":" if shaped else ",")
    Path(name).write_text(("Łódź:1:2:3:4:5:6:7\n" * 2 if shaped else "") + text, encoding="cp1250")


@pytest.mark.parametrize("shaped", [True, False], ids=["from the same export", "from elsewhere"])
def test_the_reading_options_reach_every_file(run, refused, simulated, shaped):
    events = simulated[simulated["subject"] < "0200"].assign(subject=lambda rows: "Ł" + rows["subject"])
    people = pd.DataFrame({"subject": events["subject"].unique()})
    export(events, "events.csv", True)
    export(people.assign(prediction_time="2030-01-01", label=[0, 1] * 100, bed=7), "cohort.csv", shaped)
    export(people.assign(city=["Łódź"] * 100 + ["Kraków"] * 100), "people.csv", shaped)
    export(people.assign(ward=["Żółty"] * 100 + ["Biały"] * 100), "groups.csv", shaped)
    export(people.assign(split=["train", "train", "test", "test"] * 50), "split.csv", shaped)
    options = "--encoding cp1250 --delimiter : --skip-rows 2 --covariates people.csv"
    scoring = "--cohort cohort.csv --split split.csv --subgroups ward --subgroups-from groups.csv"
    training = "--covariate-columns city,bed --dim 16 --max-steps 1"
    run(f"evaluate events.csv {options} {scoring} {training} --out report")
    assert "Żółty" in Path("report/report.html").read_text(encoding="utf-8")
    run(f"embed report/model events.csv {options} --at cohort.csv --out z.parquet")
    assert pd.read_parquet("z.parquet")["subject"].tolist() == people["subject"].tolist()
    assert "--encoding" in refused("embed model events.csv --out z.csv")


@pytest.mark.parametrize("shaped", [True, False], ids=["from the same export", "from elsewhere"])
def test_the_reading_options_reach_every_table_that_is_scored(run, shaped):
    rows = simulate_circles(300).assign(city="Łódź")
    for name, start in (("real.csv", 0), ("fake.csv", 100), ("held.csv", 200)):
        export(rows[start : start + 100], name, shaped or name == "real.csv")
    options = "--encoding cp1250 --delimiter : --skip-rows 2 --target x"
    said = run(f"score real.csv fake.csv --held-out held.csv {options} --out report").err
    assert said.count("Read 100 rows and 5 columns") == 3


def test_a_database_is_refused_without_the_kinds_that_the_model_knows(run, refused):
    Path("omop").mkdir()
    rows = "".join(f"{at},{day},2020-01-0{day},{at % 3 + 1}\n" for at in range(1, 31) for day in (1, 2))
    Path("omop/condition_occurrence.csv").write_text(
        "person_id,condition_occurrence_id,condition_start_date,condition_concept_id\n" + rows
    )
    Path("omop/drug_exposure.csv").write_text(
        "person_id,drug_exposure_id,drug_exposure_start_date,drug_concept_id\n" + rows
    )
    run("fit omop --include diagnoses,drugs --dim 16 --max-steps 1 --out drugs")
    assert "Add --include diagnoses,drugs" in refused("embed drugs omop --out z.csv")
    assert "but there are none" in run("embed drugs omop --include diagnoses --out z.csv").err

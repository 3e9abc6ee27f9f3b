import inspect
import logging
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest

import cycle_repr
from cycle_repr import CycleEncoder, InputError, read_events
from cycle_repr._cli.options import Reading
from cycle_repr.errors import CollapseError

ON_EVENTS = [
    "fit {} --out new --dim 16 --max-steps 1",
    "embed model {} --out z.parquet",
    "evaluate {} --outcome I10 --model model --out report",
]


@pytest.mark.parametrize(
    "name", ["", "demo", "fit", "embed", "fit-risk", "evaluate", "synthesize", "impute", "score", "reproduce"]
)
def test_help_has_an_example_and_loads_nothing_heavy(name):
    line = [sys.executable, "-X", "importtime", "-m", "cycle_repr", *name.split(), "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"\| +(\w+)$", done.stderr, flags=re.MULTILINE))
    assert "typer" in loaded
    assert not loaded & {"torch", "pandas", "numpy", "sklearn", "pyarrow", "matplotlib"}
    assert f"Examples: cycle-repr {name}" in " ".join(done.stdout.split()) if name else "evaluate" in done.stdout


def test_the_installed_script_gives_the_version():
    done = subprocess.run([Path(sys.executable).with_name("cycle-repr"), "--version"], capture_output=True, text=True)
    assert done.stdout.strip() == cycle_repr.__version__


def test_every_option_of_the_reader_is_offered():
    parameters = inspect.signature(read_events).parameters.values()
    assert {p.name for p in parameters if p.kind is p.KEYWORD_ONLY} == set(inspect.signature(Reading).parameters)


@pytest.mark.parametrize("line", ON_EVENTS)
def test_columns_are_mapped_and_dropped_rows_are_reported(run, simulated, line):
    own = {"Wer": simulated["subject"], "Wann": simulated["time"].dt.strftime("%d.%m.%y"), "Was": simulated["code"]}
    table = pd.DataFrame(own)
    table.loc[:6, "Wann"] = ""
    table.to_csv("own.csv", index=False)
    done = run(line.format("own.csv --subject Wer --time Wann --code Was --system icd10 --date-format %d.%m.%y"))
    assert f"{len(table):,}" in done.err
    assert "7 with no time" in done.err
    assert ".py:" not in done.err


@pytest.mark.parametrize("line", ON_EVENTS)
def test_a_missing_file_is_refused_and_nothing_is_written(refused, workspace, line):
    before = set(workspace.iterdir())
    assert "absent.csv" in refused(line.format("absent.csv"))
    assert set(workspace.iterdir()) == before


def test_a_message_about_an_argument_names_its_flag(refused):
    Path("vague.csv").write_text("subject,time,code\n1,03/04/2019,I10\n")
    assert "--date-format" in refused("fit vague.csv --out new")


@pytest.mark.parametrize(
    ("error", "status"),
    [(InputError("First.\nSecond."), 2), (CollapseError("First.\nSecond."), 1), (OSError("First. Second."), 1)],
)
def test_failures_take_one_line_and_their_own_status(run, monkeypatch, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(CycleEncoder, "fit", fail)
    assert run("fit events.csv --out new", status).err.splitlines()[-1] == "Error: First. Second."
    assert not Path("new").exists()


def test_logging_and_warnings_are_left_as_they_were(refused):
    logger = logging.getLogger("cycle_repr")
    before = (logger.level, list(logger.handlers), warnings.showwarning)
    refused("fit absent.csv --out new")
    assert (logger.level, logger.handlers, warnings.showwarning) == before

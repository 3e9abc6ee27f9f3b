import shlex
import sys
from types import SimpleNamespace

import pytest

from cycle_repr import CycleEncoder, simulate_events
from cycle_repr._cli.app import main


@pytest.fixture(scope="session")
def simulated():
    """Events with text ids, which a CSV file gives back unchanged."""
    events = simulate_events(600)
    return events.assign(subject=events["subject"].map("{:04}".format))


@pytest.fixture(scope="session")
def trained(simulated):
    return CycleEncoder(dim=16, max_steps=3).fit(simulated[simulated["subject"] < "0300"], progress=False)


@pytest.fixture
def workspace(tmp_path, monkeypatch, simulated, trained):
    """The working folder, with events.csv and a model that was trained on half of it."""
    monkeypatch.chdir(tmp_path)
    simulated.to_csv("events.csv", index=False)
    trained.save("model", include_subjects=True)
    return tmp_path


@pytest.fixture
def run(workspace, capsys):
    """Run a command line in this process, and require its exit status."""

    def run(line, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        print(err, file=sys.stderr)  # for the report of a test that fails
        assert ending.value.code == status
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def refused(run):
    """Run a command line that must be refused, and return its one line of explanation."""

    def refused(line):
        done = run(line, status=2)
        assert done.out == ""
        assert done.err.splitlines()[-1].startswith("Error: ")
        return done.err.splitlines()[-1]

    return refused

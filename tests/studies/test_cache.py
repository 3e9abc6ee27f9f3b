"""The cache notices the code that made an entry, and no other."""

import logging
import sys
from types import ModuleType

import pytest

from cycle_repr import CoDi, CycleEncoder, simulate_circles, simulate_events
from cycle_repr._studies import harness
from cycle_repr._studies.cycle_protocol import EncoderSetup, FeatureSet, _cached_predictions, simulated_task
from cycle_repr._studies.harness import SCALES, _source_digest, quietly

SCORER = _cached_predictions.__module__


@pytest.fixture
def edit(monkeypatch):
    """Adds a line to what the cache takes for a module's file."""
    sources = harness._package_sources()
    return lambda module: monkeypatch.setitem(sources, f"cycle_repr.{module}", sources[f"cycle_repr.{module}"] + "#\n")


@pytest.mark.parametrize(
    ("module", "changed"),
    [
        ("cycle.spelling", {CycleEncoder.__module__, SCORER}),
        ("_training.loop", {CycleEncoder.__module__, CoDi.__module__, SCORER}),
        ("_evaluation.classifiers", {SCORER}),
        ("_studies.pages", set()),
        ("_cli.app", set()),
    ],
)
def test_an_edit_changes_the_key_of_just_the_code_that_imports_it(module, changed, edit):
    before = {name: _source_digest(name) for name in (CycleEncoder.__module__, CoDi.__module__, SCORER)}
    edit(module)
    assert {name for name, key in before.items() if _source_digest(name) != key} == changed


def test_an_edit_to_a_classifier_keeps_the_model_and_one_to_a_loss_does_not(tmp_path, edit):
    setup = EncoderSetup(simulated_task(), SCALES["smoke"], tmp_path)

    def entries():
        _cached_predictions(setup, setup.cached("paper"), FeatureSet("paper"), 0)
        return len(list(tmp_path.glob("*/fit.json"))), len(list(tmp_path.glob("*/*.npz")))

    assert entries() == entries() == (1, 1)
    edit("_evaluation.classifiers")
    assert entries() == (1, 2)
    edit("cycle.spelling")
    assert entries() == (2, 3)


def test_a_notebooks_key_follows_its_cells_and_the_whole_package(edit, monkeypatch):
    notebook = ModuleType("notebook")
    notebook.In = ["def measure(model): return 1"]
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    keys = [_source_digest("notebook"), _source_digest("notebook")]
    notebook.In.append("def measure(model): return 2")
    keys.append(_source_digest("notebook"))
    edit("_studies.pages")
    assert keys[0] == keys[1]
    assert len({*keys, _source_digest("notebook")}) == 3


def test_quietly_silences_loggers_that_otherwise_speak(tmp_path, caplog):
    def speakers():
        caplog.clear()
        for _ in range(2):  # the second fit finds the checkpoint
            encoder = CycleEncoder("paper", dim=8, max_steps=1, settings={"width": 16, "visit_dim": 16})
            encoder.fit(simulate_events(50), checkpoint=tmp_path)
        CoDi(max_steps=1).fit(simulate_circles(50))
        return {record.name for record in caplog.records}

    caplog.set_level(logging.INFO, "cycle_repr")
    loud = speakers()
    assert [name for name in harness._VERBOSE_LOGGERS if not any(one.startswith(name) for one in loud)] == []
    with quietly():
        assert speakers() == set()

"""The cache notices the code that made an entry, and no other."""

import logging
import os
import subprocess
import sys

import pytest

from cycle_repr import CoDi, CycleEncoder, simulate_circles, simulate_events
from cycle_repr._studies import cycle_protocol as downstream
from cycle_repr._studies import pages
from cycle_repr._studies.cycle_protocol import (
    CaseControlSet,
    EncoderSetup,
    FeatureSet,
    cached_predictions,
    predict_outcomes,
    simulated_task,
)
from cycle_repr._studies.harness import _CHATTY, SCALES, code_digest, quietly
from cycle_repr._training import loop
from cycle_repr.cycle import spelling


def edit(monkeypatch, function):
    """Give a function of the library one more local variable, which leaves it working."""
    code = function.__code__
    longer = code.replace(co_varnames=(*code.co_varnames, "edited"), co_nlocals=code.co_nlocals + 1)
    monkeypatch.setattr(function, "__code__", longer)


@pytest.mark.parametrize(
    ("function", "changed"),
    [
        (spelling.spelling_loss, {CycleEncoder}),
        (loop.optimizer_step, {CycleEncoder, CoDi}),
        (downstream.training_rows, {predict_outcomes}),
        (CaseControlSet.take, {predict_outcomes}),
        (pages.plot_scores, set()),
    ],
)
def test_an_edit_changes_the_hash_of_just_the_code_that_reaches_it(function, changed, monkeypatch):
    before = {definition: code_digest(definition) for definition in (CycleEncoder, CoDi, predict_outcomes)}
    edit(monkeypatch, function)
    assert {definition for definition, digest in before.items() if code_digest(definition) != digest} == changed


def test_an_edit_to_a_classifier_keeps_the_model_and_one_to_a_loss_does_not(tmp_path, monkeypatch):
    setup = EncoderSetup(simulated_task(), SCALES["smoke"], tmp_path)

    def entries():
        cached_predictions(setup, setup.cached("paper"), FeatureSet("paper"), 0)
        return len(list(tmp_path.glob("*/fit.json"))), len(list(tmp_path.glob("*/*.npz")))

    assert entries() == entries() == (1, 1)
    monkeypatch.setattr(downstream, "FEW", "a few cases")
    assert entries() == (1, 2)
    monkeypatch.setattr(spelling.spelling_loss, "__defaults__", ("edited",))
    assert entries() == (2, 3)


def test_the_hash_is_the_same_in_a_new_process_as_after_training(tmp_path):
    CycleEncoder(dim=8, max_steps=1).fit(simulate_events(50)).save(tmp_path)
    CoDi(max_steps=1).fit(simulate_circles(50)).sample(1)
    imports = "from cycle_repr import CoDi, CycleEncoder; from cycle_repr._studies.harness.code import code_digest"
    command = [sys.executable, "-c", f"{imports}; print(code_digest([CoDi, CycleEncoder]))"]
    fresh = subprocess.run(
        command, env=os.environ | {"PYTHONHASHSEED": "1"}, capture_output=True, text=True, check=True
    )
    assert fresh.stdout.strip() == code_digest([CoDi, CycleEncoder])


def test_quietly_silences_loggers_that_otherwise_speak(tmp_path, caplog):
    def speakers():
        caplog.clear()
        for _ in range(2):  # the second fit finds the checkpoint
            CycleEncoder("paper", dim=8, max_steps=1).fit(simulate_events(50), checkpoint=tmp_path)
        CoDi(max_steps=1).fit(simulate_circles(50))
        return {record.name for record in caplog.records}

    caplog.set_level(logging.INFO, "cycle_repr")
    loud = speakers()
    assert [name for name in _CHATTY if not any(speaker.startswith(name) for speaker in loud)] == []
    with quietly():
        assert speakers() == set()

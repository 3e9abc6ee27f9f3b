import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import pytest
import torch
from jobs import Eventful, ctrl_c, fit, survives
from toys import JOBS, Toy, assert_same_weights, environment, plan, simulated

from cycle_repr._training import storage as checkpoints
from cycle_repr._training.loop import Interrupted, train
from cycle_repr._training.storage import load_model, save_model
from cycle_repr.errors import InputError, TrainingError


@pytest.fixture(autouse=True)
def usual_ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def saved(folder):
    return load_model(folder, "checkpoint", name="checkpoint")[1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_a_kill_at_any_moment_of_any_write_resumes_to_the_same_weights(tmp_path):
    subprocess.run([sys.executable, JOBS, "killed_everywhere", tmp_path], env=environment(), check=True, timeout=300)
    unbroken, reached = survives(), set()
    for folder in tmp_path.iterdir():
        reached.add(len(saved(folder)["history"]) if (folder / "checkpoint.json").exists() else 0)
        assert_same_weights(survives(folder), unbroken)
        assert not list(folder.glob(".partial*"))
    assert reached == {0, 4, 5, 8, 10, 12}


def test_ctrl_c_finishes_the_step_and_keeps_the_work(tmp_path):
    model = Eventful(ctrl_c, random=True)
    with pytest.raises(Interrupted, match="after step 6") as caught:
        fit(model, checkpoint=tmp_path)
    assert caught.value.history.index.tolist() == [1, 2, 3, 4, 5, 6]
    assert not model.training
    assert not torch.equal(model.first.weight, Toy().first.weight)

    resumed = Eventful(lambda: None, random=True)
    assert_same_weights(fit(resumed, checkpoint=tmp_path), fit(Toy(random=True)))
    assert resumed.calls == 6


@pytest.mark.parametrize(("seconds_apart", "step"), [(0.01, 6), (5, 5)])
def test_a_second_ctrl_c_stops_at_once_unless_it_is_an_echo(tmp_path, monkeypatch, seconds_apart, step):
    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=count(0, seconds_apart).__next__))
    with pytest.raises(Interrupted, match=f"after step {step}"):
        fit(Eventful(lambda: [ctrl_c(), ctrl_c()]), checkpoint=tmp_path)
    assert_same_weights(fit(Toy(), checkpoint=tmp_path), fit(Toy()))


def test_training_works_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert_same_weights(pool.submit(fit, Toy()).result(), fit(Toy()))


@pytest.mark.parametrize("changes", [{}, {"steps": 300, "patience": 1, "monitor": ("size",)}])
def test_a_finished_run_is_not_trained_again(tmp_path, changes):
    first = fit(Toy(), checkpoint=tmp_path, changes=changes)
    assert len(first["history"]) < 300
    again = Eventful(lambda: None)
    assert_same_weights(fit(again, checkpoint=tmp_path, changes=changes), first)
    assert again.calls == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"seed": 1}, "in: data"),
        ({"random_state": 1}, r"random_state \(0 there, 1 here\)"),
        ({"changes": {"steps": 13}}, r"steps \(12 there, 13 here\)"),
        ({"identity": {"width": 3}}, r"width \(2 there, 3 here\)"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_kept(tmp_path, options, words):
    fit(Toy(), checkpoint=tmp_path, identity={"width": 2})
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match=f"other data or settings.*{words}"):
        fit(Toy(), checkpoint=tmp_path, **{"identity": {"width": 2}} | options)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_checkpoint_from_before_a_setting_existed_resumes(tmp_path):
    first = fit(Toy(), checkpoint=tmp_path, identity={"width": 2})
    assert_same_weights(fit(Toy(), checkpoint=tmp_path, identity={"width": 2, "later": 1}), first)


def test_another_architectures_checkpoint_is_refused(tmp_path):
    fit(Toy(), checkpoint=tmp_path)
    other = Toy()
    other.unused = torch.nn.Parameter(torch.ones(3))
    with pytest.raises(InputError, match="the model's shape"):
        fit(other, checkpoint=tmp_path)


def test_a_damaged_checkpoint_is_refused_not_restarted(tmp_path):
    fit(Toy(), checkpoint=tmp_path)
    next(tmp_path.glob("*.safetensors")).write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        fit(Toy(), checkpoint=tmp_path)


def test_a_diverged_state_is_never_written(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_WORK_PER_WRITE", 0)
    model = Eventful(lambda: model.first.bias.data.fill_(torch.nan))
    with pytest.raises(TrainingError, match="loss 'fit' became nan at step 6"):
        fit(model, checkpoint=tmp_path)
    assert len(saved(tmp_path)["history"]) == 5
    assert all(tensor.isfinite().all() for tensor in saved(tmp_path).values())


def test_writes_are_spaced_by_what_they_cost(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_WORK_PER_WRITE", 1e12)
    written = []
    monkeypatch.setattr(checkpoints, "save_model", lambda *a, **_: written.append(len(a[3]["history"])))
    fit(Toy(), checkpoint=tmp_path)
    assert written == [4, 12]


def test_an_unusable_folder_is_refused_before_the_first_step(tmp_path):
    (tmp_path / "file").touch()
    model = Eventful(lambda: None)
    with pytest.raises(InputError, match="isn't a folder"):
        train(model, simulated(), plan(), checkpoint=tmp_path / "file")
    assert model.calls == 0


def test_a_model_and_its_checkpoint_can_share_a_folder(tmp_path):
    save_model(tmp_path, "Toy", {}, {"a": torch.ones(1)})
    fit(Toy(), checkpoint=tmp_path)
    assert load_model(tmp_path, "Toy")[1]["a"] == 1
    save_model(tmp_path, "Toy", {}, {"a": torch.zeros(1)})
    assert len(saved(tmp_path)["history"]) == 12

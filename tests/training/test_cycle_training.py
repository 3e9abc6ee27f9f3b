"""The real model in the loop: on two processes, killed, and on a device that holds no values."""

import signal
import subprocess
import sys

import cycle_jobs
import pandas as pd
import pytest
import torch
from cycle_jobs import CASES, fitted, four_steps, prepared
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from toys import assert_same_weights, environment, plan, torchrun

from cycle_repr import CoDi, CycleEncoder, simulate_circles, simulate_events
from cycle_repr._training.devices import ProcessGroup
from cycle_repr._training.loop import train
from cycle_repr._training.objective import GatedAdamW, optimizer_step
from cycle_repr._training.storage import load_model
from cycle_repr.errors import InputError

presets = pytest.mark.parametrize("preset", ["default", "paper"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    torchrun(cycle_jobs.__file__, "two_processes", folder)
    return folder


@pytest.mark.parametrize("case", CASES)
def test_two_processes_equal_one_on_the_joined_batch(folder, case):
    first, second = (load_file(folder / f"{case}{rank}.safetensors") for rank in range(2))
    assert_same_weights(first, second)
    torch.testing.assert_close(first, four_steps(case), atol=1e-5, rtol=1e-5)
    moved = {name.split(".")[0] for name, change in first.items() if change.abs().max() > 1e-3}
    assert {"encoder", "denoiser"} <= moved
    assert ("spelling" in moved) != case.endswith("shut")


@presets
def test_a_killed_fit_resumes_to_the_same_model(tmp_path, preset):
    job = subprocess.run([sys.executable, cycle_jobs.__file__, "killed", tmp_path, preset], env=environment())
    assert job.returncode == -signal.SIGKILL
    assert len(load_model(tmp_path, "checkpoint", name="checkpoint")[1]["history"]) == 50

    with pytest.raises(InputError, match="other data or settings"):
        fitted(preset, tmp_path, n_subjects=101)
    resumed, unbroken, events = fitted(preset, tmp_path), fitted(preset), simulate_events(100)
    assert_same_weights(resumed.model_.nets, unbroken.model_.nets)
    pd.testing.assert_frame_equal(resumed.history_, unbroken.history_, check_exact=True)
    pd.testing.assert_frame_equal(resumed.transform(events), unbroken.transform(events), check_exact=True)


class OneDevice(TorchDispatchMode):
    """Fails at an operation that would mix devices on a GPU, or make it wait for a copy from the host."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        tensors = [
            leaf for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor) and leaf.dim()
        ]
        assert len({t.device for t in tensors}) <= 1 or (kwargs or {}).get("non_blocking"), operation
        return result


def test_that_guard_notices_a_host_index():
    with pytest.raises(AssertionError, match="index"), OneDevice():
        torch.empty(3, device="meta")[torch.arange(2)]


@presets
def test_a_step_stays_on_its_device_and_reads_nothing_back(preset):
    ready, meta = prepared(preset, sampled_codes=32), torch.device("meta")
    objective, examples = ready.objective.to(meta), ready.examples.to(meta)
    optimizers = [GatedAdamW(update, plan()) for update in objective.updates()]
    with OneDevice():
        losses = objective(examples.batch(torch.arange(16), torch.Generator()), torch.Generator())
        record, norms = optimizer_step(optimizers, losses, 0.01, ProcessGroup())
    assert all(value.is_meta for value in [*record.values(), *norms])


@presets
def test_mixed_precision_follows_float32(preset):
    def history(precision):
        ready = prepared(preset)
        schedule = plan(steps=4, learning_rate=1e-3, precision=precision)
        return train(ready.objective, ready.examples, schedule, device="cpu", progress=False)

    mixed, full = history("bfloat16"), history("float32")
    assert not mixed.equals(full)
    pd.testing.assert_frame_equal(mixed, full, rtol=0.03)


@pytest.mark.filterwarnings("ignore")
def test_compiling_the_dense_blocks_changes_nothing_and_leaves_no_trace(monkeypatch):
    real, interrupted, events = torch.compile, [], simulate_events(50)
    monkeypatch.setattr(torch, "compile", lambda f, **o: interrupted.append(f) or real(f, backend="eager", **o))
    plain, compiled = (
        CycleEncoder(dim=8, max_steps=3, settings={"compile": flag}).fit(events) for flag in (False, True)
    )
    assert len(interrupted) == 3  # in the Fastformer, on top of the encoder, and in the denoiser
    assert not any("forward" in vars(part) for part in compiled.model_.nets.modules())
    assert (compiled.transform(events) - plain.transform(events)).abs().max(axis=None) < 1e-4


@presets
def test_a_step_of_codi_stays_on_its_device_too(preset):
    table, meta = simulate_circles(40), torch.device("meta")
    model = CoDi(preset, max_steps=0, min_count=1).fit(table)
    batch = model._prepare(table).examples.tensors
    objective = model.model_.to(meta).train()
    batch = {name: tensor.to(meta) for name, tensor in batch.items()}
    optimizers = [GatedAdamW(update, plan()) for update in objective.updates()]

    class OnMeta(torch.Generator):
        device = meta

    with OneDevice():
        record, norms = optimizer_step(optimizers, objective(batch, OnMeta()), 0.01, ProcessGroup())
    assert all(value.is_meta for value in [*record.values(), *norms])

"""What only a GPU can show. `make gpu-check` runs these."""

import subprocess
import sys

import pandas as pd
import pytest
import torch
from cycle_jobs import CASES, fitted, four_steps, prepared
from jobs import Eventful, ctrl_c
from toys import Toy, assert_same_weights, environment, plan, simulated

from cycle_repr import simulate_events
from cycle_repr._training.loop import Interrupted, train

pytestmark = pytest.mark.cuda
presets = pytest.mark.parametrize("preset", ["default", "paper"])


@pytest.mark.parametrize("threshold", [0.0, 3.0, torch.inf])
def test_gates_and_clipping_agree_with_the_cpu(threshold):
    models = {device: Toy(threshold) for device in ("cpu", "cuda")}
    for device, model in models.items():
        train(model, simulated(), plan(average=0.9), held_out=simulated(9, 1), device=device)
    assert_same_weights(*models.values(), tolerance=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_cycle_conditioning_agrees_with_the_cpu(case):
    torch.testing.assert_close(four_steps(case, "cuda"), four_steps(case), atol=1e-3, rtol=1e-3)


@presets
@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_no_step_waits_for_the_host(preset, precision):
    """From the third forward pass to the twentieth, any synchronising call raises."""
    ready, calls = prepared(preset, sampled_codes=32), []

    def watch(*_):
        calls.append(None)
        torch.cuda.set_sync_debug_mode("error" if 3 <= len(calls) < 20 else "default")

    ready.objective.register_forward_pre_hook(watch)
    schedule = plan(steps=20, learning_rate=1e-3, check_every=50, average=0.99, precision=precision)
    try:
        assert len(train(ready.objective, ready.examples, schedule, device="cuda")) == 20
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_run_resumes_and_leaves_the_global_generator_alone(tmp_path):
    before, resumed, unbroken = torch.cuda.get_rng_state(), Toy(random=True), Toy(random=True)
    with pytest.raises(Interrupted, match="after step 6"):
        train(Eventful(ctrl_c, random=True), simulated(), plan(), device="cuda", checkpoint=tmp_path)
    train(resumed, simulated(), plan(), device="cuda", checkpoint=tmp_path)
    train(unbroken, simulated(), plan(), device="cuda")
    assert_same_weights(resumed, unbroken, tolerance=1e-6)
    assert torch.equal(torch.cuda.get_rng_state(), before)


@presets
def test_a_model_from_a_gpu_loads_without_one(tmp_path, preset):
    encoder, events = fitted(preset, device="cuda"), simulate_events(100)
    model, source, out = tmp_path / "model", tmp_path / "events.parquet", tmp_path / "z.parquet"
    encoder.save(model)
    events.to_parquet(source)
    command = [sys.executable, "-m", "cycle_repr", "embed", model, source, "--out", out]
    subprocess.run(command, env=environment(CUDA_VISIBLE_DEVICES=""), check=True)
    pd.testing.assert_frame_equal(pd.read_parquet(out).set_index("subject"), encoder.transform(events), atol=1e-3)


@presets
def test_sampling_and_forecasting(preset):
    encoder, events = fitted(preset, device="cuda"), simulate_events(100)
    assert encoder.sample(events, draws=2).notna().all(axis=None)
    if preset == "default":
        on_gpu = encoder.forecast(events, ["I50"])
        pd.testing.assert_frame_equal(on_gpu, encoder.set_params(device="cpu").forecast(events, ["I50"]), atol=1e-4)

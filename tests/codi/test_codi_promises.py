"""Odd shapes, seeds, resuming and devices."""

import random
import signal

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from cycle_repr import CoDi, CycleEncoder, InputError, simulate_circles
from cycle_repr._training import loop

presets = pytest.mark.parametrize("preset", ["default", "paper"])
SMALL = {"default": {"width": 8, "batch_size": 32}, "paper": {"width": 8, "diffusion_steps": 4, "batch_size": 32}}
TABLE = simulate_circles(200)
SHAPES = {
    "only categories": TABLE[["circle", "colour"]],
    "only numbers": TABLE[["x", "y"]],
    "one number": TABLE[["x"]],
    "one constant": TABLE[[]].assign(site="north"),
    "150 yes/no": pd.DataFrame(np.random.default_rng(0).random((200, 150)) < 0.3),
    "one row": TABLE[:1],
    "seven rows": TABLE[:7],
    "a batch and one": TABLE[:33],
}


def fitted(preset="default", table=TABLE, steps=3, checkpoint=None, device="cpu", seed=0, min_count=5, **settings):
    model = CoDi(
        preset,
        max_steps=steps,
        settings=SMALL[preset] | settings,
        device=device,
        random_state=seed,
        min_count=min_count,
    )
    return model.fit(table, checkpoint=checkpoint, progress=False)


@presets
@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_trains_with_finite_losses(preset, shape):
    model = fitted(preset, SHAPES[shape], min_count=5 if len(SHAPES[shape]) >= 15 else 1)
    assert np.isfinite(model.history_.iloc[-1]).all()
    pd.testing.assert_series_equal(model.sample(3).dtypes, SHAPES[shape].dtypes)


def test_a_table_too_small_to_spare_rows_is_refused():
    with pytest.raises(InputError, match=r"There are 7 people.*min_count=1"):
        fitted(table=TABLE[:7])


def test_a_lone_row_has_no_negative():
    model = fitted("paper", batch_size=1)
    assert (model.history_.filter(like="triplet") == 0).all(axis=None)
    assert (fitted("paper").history_.filter(like="triplet") > 0).all(axis=None)


@presets
def test_seeds_decide_everything_and_global_state_is_untouched(preset):
    table, before = TABLE.copy(), (torch.get_rng_state(), str(np.random.get_state()), random.getstate())  # noqa: NPY002
    first, second = fitted(preset, table), fitted(preset, table.set_axis(range(900, 700, -1)))
    assert first.sample(20).equals(second.sample(20))
    assert first.sample(20, random_state=1).equals(first.sample(20, random_state=1))
    assert not first.sample(20, random_state=1).equals(first.sample(20, random_state=2))
    assert not first.sample(20, random_state=1).equals(fitted(preset, seed=1).sample(20, random_state=1))
    assert table.equals(TABLE)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert (str(np.random.get_state()), random.getstate()) == before[1:]  # noqa: NPY002


def test_a_stream_draws_each_batch_when_asked_and_repeats_no_row():
    model, drawn = fitted(depth=0), []
    first_layer = model.model_.network.earlier.first
    first_layer.register_forward_hook(lambda _, given, out: drawn.append(out.shape[2]) if given[1] == 0 else None)
    stream = model.stream(65_536 + 3_000)
    first = next(stream)
    assert sum(drawn) == len(first) == 65_536
    assert max(drawn) == 16_384
    (second,) = stream
    rows = pd.concat([first, second])
    assert rows.index.equals(pd.RangeIndex(68_536))
    inside = rows[rows["x"].abs() < 2]  # values at the ends of the range are tied
    assert len(inside) > 40_000
    assert not inside.duplicated(["x", "y"]).any()  # no chunk or batch repeats the noise of another
    pd.testing.assert_frame_equal(rows, model.sample(68_536))


@presets
def test_an_interrupted_fit_is_usable_and_resumes_to_the_same_model(preset, tmp_path, monkeypatch):
    real, taken = loop.optimizer_step, []

    def optimizer_step(*arguments):
        taken.append(None)
        if len(taken) == 4:
            signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(loop, "optimizer_step", optimizer_step)
    model = CoDi(preset, max_steps=8, settings=SMALL[preset])
    with pytest.raises(KeyboardInterrupt):
        model.fit(TABLE, checkpoint=tmp_path, progress=False)
    assert (model.training_["steps"], len(model.sample(2))) == (4, 2)
    with pytest.raises(InputError, match="other data or settings"):
        fitted(preset, TABLE.replace({"circle": {"D": "E"}}), 8, tmp_path)
    resumed = fitted(preset, steps=8, checkpoint=tmp_path)
    assert len(taken) == 8
    pd.testing.assert_frame_equal(resumed.sample(50), fitted(preset, steps=8).sample(50), check_exact=True)


def test_mistakes_name_their_cause(tmp_path):
    with pytest.raises(NotFittedError, match="This CoDi isn't fitted"):
        clone(fitted()).sample(1)
    with pytest.raises(InputError, match="n_rows must be a whole number of at least 0, not -1"):
        fitted().stream(-1)
    fitted().save(tmp_path)
    with pytest.raises(InputError, match="kind 'CoDi', not 'CycleEncoder'"):
        CycleEncoder.load(tmp_path)


@presets
def test_mixed_precision_follows_float32(preset):
    mixed, full = (fitted(preset, precision=name, dropout=0.0).history_ for name in ("bfloat16", "float32"))
    assert not mixed.equals(full)
    pd.testing.assert_frame_equal(mixed, full, rtol=0.05, atol=0.02)


@pytest.mark.cuda
@presets
def test_a_model_from_a_gpu_learns_as_on_the_cpu_and_samples_on_either(preset, tmp_path):
    on_gpu, on_cpu = (fitted(preset, simulate_circles(2_000), 300, device=d, batch_size=256) for d in ("cuda", "cpu"))
    losses = [
        model.history_[["numbers", "categories"] if preset == "paper" else ["rows", "holes"]].tail(100).mean()
        for model in (on_gpu, on_cpu)
    ]
    pd.testing.assert_series_equal(*losses, rtol=0.2)
    assert on_gpu.sample(20_000).equals(on_gpu.sample(20_000))
    on_gpu.save(tmp_path)
    shares = [
        m.sample(5_000)["circle"].value_counts(normalize=True) for m in (on_gpu, CoDi.load(tmp_path, device="cpu"))
    ]
    assert (shares[0] - shares[1]).abs().max() < 0.04

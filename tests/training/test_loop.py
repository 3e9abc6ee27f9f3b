from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from toys import Toy, assert_same_weights, plan, simulated

from cycle_repr._training.devices import ProcessGroup
from cycle_repr._training.loop import train
from cycle_repr._training.objective import (
    GatedAdamW,
    MovingAverage,
    Objective,
    TensorExamples,
    Update,
    batches,
    learning_rate_at,
    optimizer_step,
)
from cycle_repr._training.storage import LossHistory
from cycle_repr.errors import CollapseError, InputError, TrainingError


def fit(model, examples=None, held_out=None, random_state=0, **changes):
    examples = simulated() if examples is None else examples
    return train(model, examples, plan(**changes), held_out=held_out, device="cpu", random_state=random_state)


class Formula(Objective):
    """One loss, a function of the given parameters."""

    def __init__(self, loss, *values):
        super().__init__()
        self.loss, self.values = loss, nn.ParameterList(values)

    def forward(self, batch, generator):
        return {"loss": self.loss(*self.values)}

    def updates(self):
        return [Update({"loss": 1.0}, [*self.values])]


def by_the_book(model, examples, schedule):
    """The same training from torch's own parts, with every decision made in Python."""
    optimizers = []
    for update in model.updates():
        groups = [{"params": [p], "weight_decay": schedule.weight_decay * (p.dim() > 1)} for p in update.parameters]
        optimizers.append((update, torch.optim.AdamW(groups, betas=(0.9, 0.98))))
    for step, rows in zip(range(1, schedule.steps + 1), batches(len(examples), schedule.batch_size, 0), strict=False):
        means = {k: v.sum() / max(1, len(v)) for k, v in model(examples.batch(rows, None), None).items()}
        totals = [(u, o, sum(w * means[k] for k, w in u.losses.items())) for u, o in optimizers]
        taken = [
            (u, o, torch.autograd.grad(total, u.parameters, retain_graph=True, allow_unused=True))
            for u, o, total in totals
            if u.gate is None or u.gate(means)
        ]
        for update, optimizer, gradients in taken:
            for parameter, gradient, group in zip(update.parameters, gradients, optimizer.param_groups, strict=True):
                parameter.grad = None if gradient is None else gradient.clone()
                group["lr"] = learning_rate_at(schedule, step)
            nn.utils.clip_grad_norm_(update.parameters, schedule.clip or torch.inf)
            optimizer.step()
    return model


@pytest.mark.parametrize("clip", [0.0, 0.5])
@pytest.mark.parametrize(("threshold", "states"), [(0.0, {0}), (3.0, {0, 1}), (torch.inf, {1})])
def test_it_equals_training_by_the_book(threshold, states, clip):
    model = Toy(threshold)
    history = fit(model, clip=clip)
    assert set(history["gate_1"]) == states
    assert_same_weights(model, by_the_book(Toy(threshold), simulated(), plan(clip=clip)), tolerance=1e-5)


def test_awkward_parameters_train_like_any_others():
    """A transposed matrix, and two parameters to which autograd hands one and the same broadcast gradient."""

    def make():
        values = torch.arange(6.0).view(2, 3)
        return Formula(lambda a, b, c: ((a + b).sum() ** 2 + (c**3).sum())[None], values + 1, -2 * values, values.T)

    model = make()
    fit(model)
    assert_same_weights(model, by_the_book(make(), simulated(), plan()), tolerance=1e-5)


def test_frozen_and_unused_parameters_stay_as_they_were():
    model = Toy()
    model.encoder.weight.requires_grad_(False)
    fit(model, average=0.9)
    assert torch.equal(model.encoder.weight, Toy().encoder.weight)
    assert torch.equal(model.unused, Toy().unused)
    assert not torch.equal(model.encoder.bias, Toy().encoder.bias)


def test_a_shut_gate_changes_nothing_even_with_bad_gradients():
    model = Toy()
    optimizer = GatedAdamW(model.updates()[1], plan())
    optimizer.apply({i: torch.ones_like(p) for i, p in enumerate(optimizer.parameters)}, 0.1, torch.tensor(True))
    live = [*optimizer.parameters, *(tensor for parts in optimizer.state for tensor in parts)]
    before = [tensor.clone() for tensor in live]
    for value in (1.0, torch.nan):
        gradients = {i: torch.full_like(p, value) for i, p in enumerate(optimizer.parameters)}
        assert optimizer.apply(gradients, 0.1, torch.tensor(False)) == 0
        assert all(map(torch.equal, live, before))


def test_a_step_never_reads_a_value():
    """Tensors on the meta device have no values, so anything that would make a GPU wait raises."""
    model, history = Toy(threshold=1.0).to("meta"), LossHistory()
    optimizers = [GatedAdamW(update, plan()) for update in model.updates()]
    average = MovingAverage(list(model.parameters()), 0.9)
    batch = simulated().to("meta").batch(torch.arange(8), None)
    history.add(*optimizer_step(optimizers, model(batch, None), 0.1, ProcessGroup()))
    average.update(1)
    assert history.pending[0].is_meta
    with pytest.raises(NotImplementedError, match="meta tensor"):
        history.check()


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "auto"])
def test_it_learns_a_signal(precision):
    model = Toy()
    history = fit(model, simulated(256), simulated(64, 1), steps=200, precision=precision, average=0.9)
    assert history["held_out_fit"].iloc[-1] < 0.1 * history["fit"].iloc[:5].mean()
    assert {p.dtype for p in model.parameters()} == {torch.float32}


def test_bfloat16_is_really_used():
    model, seen = Toy(), set()
    model.encoder.register_forward_hook(lambda _, __, output: seen.add(output.dtype))
    fit(model, precision="bfloat16")
    assert seen == {torch.bfloat16}


def test_history():
    history = fit(Toy(), held_out=simulated(9, 1), validate_every=5)
    losses = ["fit", "extra", "size", "never"]
    assert history.columns.tolist() == [*losses, "gate_1", *(f"held_out_{name}" for name in losses)]
    assert (history.index.name, history.index.tolist()) == ("step", list(range(1, 13)))
    assert history["held_out_fit"].dropna().index.tolist() == [5, 10, 12]
    assert (history["never"] == 0).all()


def test_equal_seeds_agree_whatever_the_global_state_and_leave_it_alone():
    models = [Toy(random=True) for _ in range(3)]
    for model, seed in zip(models, [0, np.int64(0), 1], strict=True):
        torch.rand(1)
        before = torch.get_rng_state()
        fit(model, random_state=seed)
        assert torch.equal(torch.get_rng_state(), before)
    assert_same_weights(models[0], models[1])
    assert not torch.equal(models[0].first.weight, models[2].first.weight)


def test_looking_does_not_change_the_run():
    options = {"steps": 30, "average": 0.99}
    quiet = fit(Toy(random=True), **options, check_every=100)
    watched = fit(Toy(random=True), held_out=simulated(9, 1), **options, check_every=1, validate_every=3)
    assert watched[quiet.columns].equals(quiet)


def test_validation_noise_is_fixed_and_training_noise_is_not():
    alike = TensorExamples(**simulated().batch(torch.zeros(8, dtype=torch.int64), None))
    history = fit(Toy(random=True), alike, simulated(20, 1), learning_rate=0.0, validate_every=2, patience=1)
    assert history["held_out_fit"].nunique() == 1
    assert history["fit"].nunique() == 12


def test_it_stops_early_and_keeps_the_best_averaged_weights():
    model, held_out = Toy(), simulated(21, 1)
    held_out.tensors["y"] *= 0.4  # so the fit passes through its best on the way to the training data's
    history = fit(model, None, held_out, steps=500, average=0.99, validate_every=3, patience=4, monitor=("fit",))
    scores = history["held_out_fit"]
    assert 3 < history.attrs["kept_step"] == scores.idxmin() == len(history) - 12
    assert model(held_out.tensors, None)["fit"].mean().item() == pytest.approx(scores.min(), rel=1e-5)


@pytest.mark.parametrize(("decay", "tolerance"), [(0.8, 1e-5), (0.995, 0.05)])
def test_the_kept_weights_are_the_moving_average(decay, tolerance):
    path = []
    model = Formula(lambda w: path.append(w.item()) or w, torch.zeros(1))
    fit(model, steps=203, learning_rate=0.01)
    expected = 0.0
    for step, weight in enumerate([*path[1:], model.values[0].item()], 1):
        expected += (1 - min(decay, (1 + step) / (10 + step))) * (weight - expected)
    model = Formula(lambda w: w, torch.zeros(1))
    fit(model, steps=203, learning_rate=0.01, average=decay)
    assert model.values[0].item() == pytest.approx(expected, abs=tolerance / 5)
    assert model.values[0].item() > path[-1]


@pytest.mark.parametrize("rows", [1, 7, 9])
def test_any_number_of_examples_trains(rows):
    history = fit(Toy(), simulated(rows), simulated(0), steps=40)
    assert history["fit"].iloc[-1] < history["fit"].iloc[0]


def test_no_steps_leave_the_model_as_it_was():
    model = Toy()
    assert fit(model, held_out=simulated(), steps=0, average=0.9).empty
    assert_same_weights(model, Toy())
    assert not model.training


def test_it_trains_inside_no_grad():
    model = Toy()
    with torch.no_grad():
        fit(model)
    assert not torch.equal(model.first.weight, Toy().first.weight)


def test_a_bad_loss_in_the_last_steps_is_found():
    calls = []
    model = Formula(lambda w: w * (torch.nan if calls.append(1) or len(calls) == 10 else 1), torch.ones(1))
    with pytest.raises(TrainingError, match="loss 'loss' became nan at step 10"):
        fit(model, steps=11, check_every=50)
    assert model.values[0].isfinite()


def test_a_bad_gradient_of_a_finite_loss_is_found():
    with pytest.raises(TrainingError, match="gradient of update 0 became inf at step 1"):
        fit(Formula(torch.sqrt, torch.zeros(1)))


def test_a_bad_held_out_loss_is_found():
    held_out = simulated(3)
    held_out.tensors["y"][0] = torch.inf
    with pytest.raises(TrainingError, match="held-out loss 'fit' became inf at step 12"):
        fit(Toy(), held_out=held_out)


def test_inspect_runs_at_each_check_and_on_the_kept_weights():
    seen = []

    class Watchful(Toy):
        def inspect(self, batch):
            assert not self.training
            assert not torch.is_grad_enabled()
            seen.append(self.first.bias.item())
            if len(seen) == 3:
                raise CollapseError("all alike")

    model = Watchful()
    with pytest.raises(CollapseError, match="all alike"):
        fit(model, steps=10, average=0.9)
    assert seen[-1] == model.first.bias.item() != seen[-2]


def test_the_bar_shows_time_left_only_when_asked(capsys):
    train(Toy(), simulated(), plan(), progress=False)
    assert capsys.readouterr() == ("", "")
    train(Toy(), simulated(), plan())
    assert "12/12 [" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore")
def test_compiling_changes_nothing(monkeypatch):
    """Through torch's tracer and its joint backward graph, but without the slow code generator."""
    real, interrupted = torch.compile, []
    monkeypatch.setattr(torch, "compile", lambda f, **o: interrupted.append(o) or real(f, backend="aot_eager", **o))
    compiled, plain = Toy(3.0, random=True), Toy(3.0, random=True)
    fit(compiled, compile=True)
    fit(plain)
    assert interrupted == [{"dynamic": True}]
    assert_same_weights(compiled, plain, tolerance=1e-5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: plan(steps=-1), "steps must be a whole number of at least 0, not -1"),
        (lambda: plan(steps=1.5), "steps must be a whole number"),
        (lambda: plan(learning_rate=float("nan")), "learning_rate must be a finite number"),
        (lambda: plan(average=1.0), "average must be .* below 1"),
        (lambda: fit(Toy(), precision="float16"), "Unknown precision 'float16'"),
        (lambda: fit(Toy(), simulated(0)), "no examples"),
        (lambda: fit(Toy(), random_state=None), "random_state must be a whole number"),
        (lambda: fit(Toy(), monitor=("fitt",)), "no loss 'fitt'"),
        (lambda: fit(Formula(torch.sum, torch.ones(2))), "one value per example"),
        (lambda: TensorExamples(), "one or more tensors"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(InputError, match=words):
        call()


@given(st.integers(1, 30), st.integers(1, 12), st.integers(0, 40))
def test_batches_are_full_distinct_within_an_epoch_and_resumable(n, size, done):
    rows = [batch.tolist() for batch in islice(batches(n, size, 0), 50)]
    assert {len(batch) for batch in rows} == {min(n, size)}
    epoch = [row for batch in rows[: max(1, n // size)] for row in batch]
    assert len(set(epoch)) == len(epoch) > n - size
    assert [batch.tolist() for batch in islice(batches(n, size, 0, done), 50 - done)] == rows[done:]


@given(st.integers(1, 60), st.floats(0, 0.99))
def test_every_step_learns_and_the_peak_is_reached(steps, warmup):
    rates = [learning_rate_at(plan(steps=steps, warmup=warmup), step) for step in range(1, steps + 1)]
    assert min(rates) > 0
    assert max(rates) == pytest.approx(0.03)

"""The estimator's losses and updates, and its speed-ups against the paper's plain functions."""

from unittest.mock import Mock

import pytest
import torch

from cycle_repr._encoder import objective
from cycle_repr._encoder.estimator import prepare
from cycle_repr._encoder.networks import FusedNavigation, QuadraticNavigation, choose_settings
from cycle_repr._encoder.objective import inclusion_probabilities, sample_codes
from cycle_repr._events.events import check_events
from cycle_repr._training.loop import train
from cycle_repr._training.objective import Plan
from cycle_repr.cycle import training
from cycle_repr.cycle.navigation import Navigation
from cycle_repr.errors import CollapseError


def prepared(events, preset="paper", **settings):
    narrow = {"dim": 16, "visit_dim": 16, "width": 16}
    return prepare(check_events(events), None, choose_settings(preset, narrow | settings), random_state=0)


@pytest.mark.parametrize("kind", [FusedNavigation, QuadraticNavigation])
def test_faster_navigation_and_its_gradient_equal_the_literal_one(kind):
    torch.manual_seed(0)
    head, z = kind(torch.randn(11), dim=12, rows=11).double(), torch.randn(5, 12, dtype=torch.float64)
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    codes = torch.tensor([9, 0, 4])
    directions = 12**0.5 / 2 * head.table.weight[codes]
    literal = torch.stack([torch.stack([head.score(row + d) for d in directions]) for row in z]) + head.bias[codes]
    torch.testing.assert_close(head.logits(z, codes), literal)
    torch.testing.assert_close(head.paired_logits(z[:3], codes), literal.diagonal())
    gradients = (torch.autograd.grad(y.sin().sum(), list(head.parameters())) for y in (head.logits(z, codes), literal))
    torch.testing.assert_close(*gradients)


def test_the_paper_preset_trains_with_the_chapters_functions(events, small, monkeypatch):
    spies = {name: Mock(wraps=getattr(training, name)) for name in ("four_losses", "two_updates")}
    for name, spy in spies.items():
        assert getattr(objective, name) is getattr(training, name)
        monkeypatch.setattr(objective, name, spy)
    encoder = small("paper", max_steps=3).fit(events, progress=False)
    assert [spy.call_count for spy in spies.values()] == [3, 1]
    assert type(encoder.model_.nets.spelling) is Navigation


def test_the_speed_ups_leave_the_papers_losses_and_gradients_as_they_are(events, monkeypatch):
    plain = prepared(events)
    monkeypatch.setattr(objective, "_is_published", lambda *_: False)
    fast = prepared(events)
    assert type(fast.model.nets.spelling) is FusedNavigation
    results = []
    for ready in (plain, fast):
        losses = ready.objective(ready.examples.batch(torch.arange(40), None), torch.Generator().manual_seed(0))
        trained = [p for p in ready.objective.parameters() if p.requires_grad]
        results.append((losses, torch.autograd.grad(sum(loss.mean() for loss in losses.values()), trained)))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


def moved_parts(ready, updates):
    nets = ready.objective.nets
    before = {name: tensor.clone() for name, tensor in nets.state_dict().items()}
    ready.objective.updates = lambda: updates
    history = train(ready.objective, ready.examples, Plan(3, 32, 1e-2, weight_decay=0.1), device="cpu", progress=False)
    changed = [name for name, tensor in nets.state_dict().items() if not torch.equal(tensor, before[name])]
    assert "encoder.transformation.weight" not in changed
    return {name.split(".")[0] for name in changed}, history


@pytest.mark.parametrize(("update", "parts"), [(0, {"encoder", "denoiser"}), (1, {"encoder", "spelling"})])
def test_each_update_leaves_its_frozen_parts_untouched(update, parts, events):
    ready = prepared(events)
    assert moved_parts(ready, [ready.objective.updates()[update]])[0] == parts


def test_spelling_is_off_below_the_threshold(events):
    ready = prepared(events, threshold=100.0)
    parts, history = moved_parts(ready, ready.objective.updates())
    assert parts == {"encoder", "denoiser"}
    assert not history["gate_1"].any()


@pytest.mark.parametrize(("base", "cycle", "is_open"), [(0.06, 0.04, True), (0.04, 0.06, True), (0.04, 0.049, False)])
def test_either_diffusion_loss_opens_the_gate(base, cycle, is_open, events):
    gate = prepared(events).objective.updates()[1].gate
    assert bool(gate({"diffusion": torch.tensor(base), "cycle_diffusion": torch.tensor(cycle)})) is is_open


def test_the_cycle_sends_gradients_through_the_denoisers_estimate(events):
    ready = prepared(events)
    losses = ready.objective(ready.examples.batch(torch.arange(8), torch.Generator()), torch.Generator())
    (gradient,) = torch.autograd.grad(losses["cycle_spelling"].sum(), ready.objective.nets.denoiser.read.weight)
    assert gradient.abs().max() > 0


@pytest.mark.parametrize(
    ("settings", "losses"),
    [
        ({"cycle": False}, {"diffusion", "spelling"}),
        ({"spelling_weight": 0}, {"diffusion", "cycle_diffusion"}),
        ({"diffusion_weight": 0}, {"spelling"}),
        ({"navigation": "none"}, {"diffusion", "cycle_diffusion", "spelling", "cycle_spelling"}),
    ],
)
def test_parts_can_be_switched_off(settings, losses, events, small):
    assert set(small("paper", max_steps=2, **settings).fit(events, progress=False).history_) - {"gate_1"} == losses


def test_an_excluded_code_gives_the_forecast_no_gradient(events):
    ready = prepared(events, "default", forecast_exclude=["I10"])
    losses = ready.objective(ready.examples.batch(torch.arange(1_000), torch.Generator()), torch.Generator())
    (gradient,) = torch.autograd.grad(losses["forecast"].sum(), ready.objective.nets.forecast.bias)
    assert list(ready.model.vocabulary.tokens[(gradient == 0).numpy()]) == [("icd10", "I10")]


def test_a_collapse_stops_training(events):
    ready = prepared(events)
    ready.objective.nets.encoder.widen.weight.requires_grad_(False).zero_()
    with pytest.raises(CollapseError, match="has collapsed"):
        train(ready.objective, ready.examples, Plan(2, 32, 1e-3), progress=False)


def test_sampled_codes_are_distinct_and_as_likely_as_stated():
    probabilities = inclusion_probabilities(1 / torch.arange(1, 301) ** 2, size=40)
    hits = torch.zeros(300)
    for offset in (torch.arange(500) + 0.5) / 500:
        codes = sample_codes(probabilities, 40, offset).codes[:-1]
        assert len(codes.unique()) == 40
        hits[codes] += 1
    torch.testing.assert_close(hits.double() / 500, probabilities, atol=0.003, rtol=0)


def test_a_large_vocabulary_trains_with_samples_and_shared_rows(events, small):
    encoder = small(max_steps=40, sampled_codes=32, own_rows=50).fit(events, progress=False)
    assert len(encoder.model_.nets.forecast.table.weight) == 50 < encoder.training_["tokens"]
    assert encoder.history_["forecast"].tail(10).mean() < encoder.history_["forecast"].head(10).mean()

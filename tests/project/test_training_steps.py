"""The training steps that the chapters write out move the weights as the library's shared loop does."""

import ast
import copy
from functools import partial
from pathlib import Path

import nbformat
import pytest
import torch

from cycle_repr import CoDi, simulate_circles, simulate_events
from cycle_repr._synthesizer import coevolving
from cycle_repr._training import loop
from cycle_repr._training.objective import Plan, learning_rate_at
from cycle_repr.cycle import diffusion, navigation, training, transformation

NBS = Path(__file__).parents[2] / "nbs"
PLAN = Plan(steps=6, batch_size=32, learning_rate=5e-3)


def definitions(notebook):
    """What a notebook imports, exports and defines, without running its examples."""
    names = {}
    for cell in nbformat.read(NBS / notebook, as_version=4).cells:
        if cell.cell_type != "code":
            continue
        module = ast.parse(cell.source)
        if not cell.source.startswith("#| export"):
            module.body = [
                node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)
            ]
        exec(compile(module, notebook, "exec"), names)
    return names


def set_rate(optimizers, step):
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = learning_rate_at(PLAN, step)


def distance(first, second):
    """The length of the difference between two models' weights."""
    flatten = torch.nn.utils.parameters_to_vector
    return torch.dist(flatten(first.parameters()), flatten(second.parameters())).item()


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr(loop, "pick_precision", lambda *_: torch.float32)


@pytest.mark.parametrize("threshold", [0.05, 0.35, 100], ids=["always", "sometimes", "never"])
def test_the_cycles_written_step_moves_the_weights_as_the_loop_does(threshold, monkeypatch):
    def remember(*arguments):
        batches.append(diffusion.draw_noise(*arguments))
        return batches[-1]

    torch.manual_seed(0)
    dataset = transformation.HistoryDataset(simulate_events(100))
    encoder = diffusion.Encoder(torch.randn(len(dataset.codes), 16), 16, width=16)
    start = [encoder, diffusion.Denoiser(16, 16, width=16), navigation.Navigation(dataset.log_odds, 16)]
    looped, written, batches = copy.deepcopy(start), copy.deepcopy(start), []
    monkeypatch.setattr(training, "draw_noise", remember)
    monkeypatch.setattr(training, "Plan", lambda *_: PLAN)  # which has no weight decay
    history = training.train(*looped, dataset, threshold=threshold, device="cpu", progress=False)
    assert set(history["gate_1"]) == {0.05: {1}, 0.35: {0, 1}, 100: {0}}[threshold]

    chapter = definitions("cycle/05_training.ipynb")
    encoder, denoiser, head = written
    optimizers = [chapter["adam"]([encoder, denoiser], 0), chapter["adam"]([encoder, head], 0)]
    for step, batch in enumerate(batches, start=1):
        set_rate(optimizers, step)
        losses = chapter["training_step"](*written, *optimizers, batch, threshold)
        assert losses == pytest.approx(history.iloc[step - 1, :4].tolist(), rel=1e-4)

    for before, by_loop, by_hand in zip(start, looped, written, strict=True):
        assert distance(by_hand, by_loop) <= 1e-3 * distance(before, by_loop)


def test_codis_written_step_moves_the_weights_as_the_loop_does(monkeypatch):
    def remember(training_losses, models, *batch, **options):
        if not batches:
            seen.update(start=copy.deepcopy(models), looped=models)
        if models.training:
            batches.append(batch)
        return training_losses(models, *batch, **options)

    seen, batches = {}, []
    monkeypatch.setattr(coevolving, "training_losses", partial(remember, coevolving.training_losses))
    settings = {"width": 16, "learning_rate": PLAN.learning_rate, "batch_size": PLAN.batch_size}
    CoDi("paper", max_steps=PLAN.steps, settings=settings, device="cpu").fit(simulate_circles(400), progress=False)
    assert len(batches) == PLAN.steps

    chapter = definitions("codi/02_contrastive.ipynb")
    written = copy.deepcopy(seen["start"])
    optimizers = {half: chapter["adam"](model, 0) for half, model in written.items()}
    for step, batch in enumerate(batches, start=1):
        set_rate(optimizers.values(), step)
        chapter["training_step"](written, optimizers, *batch)

    for half in ("numbers", "categories"):
        assert distance(written[half], seen["looped"][half]) < 1e-3 * distance(
            seen["start"][half], seen["looped"][half]
        )

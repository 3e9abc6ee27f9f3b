"""Cycle conditioning on simulated events, as the tests run it here and in other processes."""

import sys
from dataclasses import dataclass
from pathlib import Path

import torch
from jobs import RANK, kill_at
from safetensors.torch import save_file
from toys import plan

from cycle_repr import CycleEncoder, simulate_events
from cycle_repr._encoder.estimator import prepare
from cycle_repr._encoder.networks import Settings, Visible, choose_settings
from cycle_repr._encoder.objective import EncoderExamples, StepNoise, all_losses, draw_step
from cycle_repr._events.events import check_events
from cycle_repr._training.loop import train
from cycle_repr._training.objective import Objective

SMALL = {"dim": 16, "visit_dim": 32, "width": 16, "batch_size": 16, "precision": "float32"}

CASES = {
    "default": ("default", {}),
    "default_open": ("default", {"two_updates": True, "threshold": 0.0}),
    "default_shut": ("default", {"two_updates": True, "threshold": 1e6}),
    "paper_open": ("paper", {"threshold": 0.0}),
    "paper_shut": ("paper", {"threshold": 1e6}),
}


def prepared(preset, **overrides):
    return prepare(check_events(simulate_events(60)), None, choose_settings(preset, SMALL | overrides), 0)


@dataclass
class WithNoise:
    """Examples that bring their own noise, so that a row's noise doesn't depend on who computes it, or where."""

    examples: EncoderExamples
    settings: Settings
    device: str = "cpu"

    def __len__(self):
        return len(self.examples)

    def to(self, device):
        return WithNoise(self.examples, self.settings, device)

    def fingerprint(self):
        return self.examples.fingerprint()

    def batch(self, rows, generator):
        settings = self.settings
        each = [
            draw_step(
                self.examples.batch(row[None], generator), settings, 1000, torch.Generator().manual_seed(int(row))
            )
            for row in rows
        ]

        def joined(parts):
            return [torch.cat(field).to(self.device) for field in zip(*parts, strict=True)]

        (masks,) = joined([noise.masks] for noise in each)
        t, gaussian, *uniform = joined([n.t, n.gaussian, *n.uniform] for n in each[:: settings.diffuse_every])
        offset = torch.tensor(0.5, device=self.device)
        return self.examples.to(self.device).batch(rows, generator), StepNoise(
            masks, t, gaussian, Visible(*uniform), offset
        )


class GivenNoise(Objective):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, batch, generator):
        return all_losses(self.inner.nets, *batch, self.inner.probabilities)

    def updates(self):
        return self.inner.updates()


def four_steps(case, device="cpu"):
    """The change of every weight, and the history."""
    preset, overrides = CASES[case]
    ready = prepared(preset, **overrides)
    before = {name: p.detach().clone() for name, p in ready.model.nets.named_parameters()}
    schedule = plan(steps=4, batch_size=16, learning_rate=0.01)
    history = train(
        GivenNoise(ready.objective),
        WithNoise(ready.examples, ready.model.nets.settings),
        schedule,
        device=device,
        progress=False,
    )
    changes = {name: (p.detach() - before[name]).contiguous() for name, p in ready.model.nets.named_parameters()}
    return changes | {"history": torch.tensor(history.to_numpy()).contiguous()}


def fitted(preset, checkpoint=None, device="cpu", n_subjects=100):
    encoder = CycleEncoder(preset, max_steps=60, settings=SMALL | {"held_out": 0.25}, device=device)
    return encoder.fit(simulate_events(n_subjects), checkpoint=checkpoint, progress=False)


def two_processes(folder):
    for case in CASES:
        save_file(four_steps(case), folder / f"{case}{RANK}.safetensors")


def killed(folder, preset):
    kill_at(8)  # in the second checkpoint, at step 60, when its tensors are written and not yet renamed
    fitted(preset, folder)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])

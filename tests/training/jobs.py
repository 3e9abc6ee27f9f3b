"""What the tests run in other processes: `python jobs.py JOB FOLDER [ARGUMENTS]`."""

import json
import os
import signal
import sys
import time
from itertools import count
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from toys import Toy, plan, simulated

from cycle_repr import CoDi, simulate_circles, single_process
from cycle_repr._training import storage as checkpoints
from cycle_repr._training.devices import is_main_process
from cycle_repr._training.loop import train
from cycle_repr._training.objective import Update
from cycle_repr.errors import CollapseError

RANK = int(os.environ.get("RANK", 0))


class Ragged(Toy):
    """Row 0 alone has a loss of its own, so at most one process has a gradient for that loss's parameter."""

    def __init__(self, **options):
        super().__init__(**options)
        self.rare = nn.Parameter(torch.ones(1, 1))

    def forward(self, batch, generator):
        losses = super().forward(batch, generator)
        rare = self.rare[0] ** 2 if (batch["row"] == 0).any() else torch.zeros(0)
        return losses | {"extra": losses["extra"][batch["y"] > 0], "rare": rare}

    def updates(self):
        return [*super().updates(), Update({"rare": 1.0}, [self.rare])]


class Eventful(Toy):
    """Calls `event` in its sixth training step."""

    def __init__(self, event, **options):
        super().__init__(**options)
        self.event, self.calls = event, 0

    def forward(self, batch, generator):
        self.calls += self.training
        if self.training and self.calls == 6:
            self.event()
        return super().forward(batch, generator)


class Collapsing(Toy):
    def inspect(self, batch):
        raise CollapseError(f"all {len(batch['x'])} rows alike")


class Normalised(Toy):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(self.encoder, nn.BatchNorm1d(6))


def fit(model, *, rows=20, seed=0, changes=None, **options):
    schedule = plan(**({"batch_size": 7, "average": 0.98, "validate_every": 5} | (changes or {})))
    history = train(model, simulated(rows, seed), schedule, held_out=simulated(8, 1), device="cpu", **options)
    return model.state_dict() | {"history": torch.tensor(history.fillna(-1).to_numpy()).contiguous()}


JOINED = {
    "open": lambda: fit(Ragged(seed=RANK)),  # the writer's initial weights are the ones that count
    "shut": lambda: fit(Ragged(threshold=0.0)),
    "switching": lambda: fit(Ragged(threshold=4.0)),
    "one_example": lambda: fit(Ragged(), rows=1),
}


def on_second(event):
    return event if RANK == 1 else lambda: None


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def saving(folder):
    """The numbers of steps of the models that this process loads, when the main process is slow to save."""
    table, found = simulate_circles(60), []

    def fitted(steps):
        return CoDi(max_steps=steps, settings={"width": 8}, device="cpu").fit(table, progress=False)

    first = fitted(1)
    if RANK == 0:
        first.save(folder / "shared")  # which must not wait for the other
    second = fitted(2)
    for name in ("shared", "fresh"):
        time.sleep(0.5 * (RANK == 0))
        second.save(folder / name)
        found.append(CoDi.load(folder / name).training_["steps"])
    with single_process():
        fitted(3 + RANK).save(folder / f"alone{RANK}")
    return [*found, CoDi.load(folder / f"alone{RANK}").training_["steps"]]


def two_processes(folder):
    """Every case in one launch, so each also shows that the failures before it left the team in step."""
    own = folder / f"checkpoint{RANK}"
    cases = {
        "error": lambda: fit(Eventful(on_second(lambda: 1 / 0))),
        "collapse": lambda: fit(Collapsing()),
        "diverged": lambda: fit(Toy(), changes={"learning_rate": 1e30}),
        "other_data": lambda: fit(Toy(), seed=RANK),
        "interrupted": lambda: fit(Eventful(on_second(ctrl_c), random=True), checkpoint=own),
        "refused": lambda: fit(Toy(), checkpoint=own, random_state=1),
        "resumed": lambda: fit(Toy(random=True), checkpoint=own),
        "unbroken": lambda: fit(Toy(random=True)),
        "buffers": lambda: fit(Normalised(), changes={"batch_size": 8}),
        **JOINED,
    }
    outcomes = {"writer": is_main_process(), "loaded": saving(folder)}
    for name, case in cases.items():
        try:
            save_file(case(), folder / f"{name}{RANK}.safetensors")
        except (Exception, KeyboardInterrupt) as error:
            outcomes[name] = f"{type(error).__name__}: {error}"
    (folder / f"outcomes{RANK}.json").write_text(json.dumps(outcomes))


def kill_self():
    os.kill(os.getpid(), signal.SIGKILL)


def lose_a_process(folder):
    fit(Eventful(on_second(kill_self)))


def kill_at(moment):
    """Checkpoint at every check, and die by SIGKILL at the `moment`-th sync, rename or removal of a file."""
    checkpoints._WORK_PER_WRITE = 0
    moments = count(1)

    def fatal(call):
        return lambda *arguments, **options: kill_self() if next(moments) == moment else call(*arguments, **options)

    os.fsync, os.replace, os.unlink = fatal(os.fsync), fatal(os.replace), fatal(os.unlink)


def survives(folder=None):
    return fit(Toy(threshold=4.0, random=True), checkpoint=folder, progress=False)


def killed_everywhere(folder):
    """One run per moment, each killed there, until one gets through. Forking saves importing torch each time."""
    for moment in count(1):
        if not (child := os.fork()):
            kill_at(moment)
            survives(folder / str(moment))
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])

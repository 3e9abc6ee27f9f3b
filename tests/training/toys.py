"""Small objectives on simulated data, and ways to run them in other processes."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch
from torch import nn

from cycle_repr._training.objective import Objective, Plan, TensorExamples, Update

JOBS = str(Path(__file__).with_name("jobs.py"))


def simulated(rows=64, seed=0):
    generator = torch.Generator().manual_seed(seed)
    x, noise = torch.randn(2, rows, 4, generator=generator)
    return TensorExamples(x=x, y=2 * x[:, 0] - x[:, 1], noise=noise, row=torch.arange(rows))


def plan(**changes):
    usual = {"steps": 12, "batch_size": 8, "learning_rate": 0.03, "weight_decay": 0.1, "check_every": 4}
    return Plan(**(usual | {"precision": "float32"} | changes))


class Toy(Objective):
    """Two updates that share an encoder, the second behind a gate, with losses of unequal lengths."""

    def __init__(self, threshold=torch.inf, random=False, seed=0):
        super().__init__()
        self.threshold, self.random = threshold, random
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            self.encoder, self.first, self.second = nn.Linear(4, 6), nn.Linear(6, 1), nn.Linear(6, 1)
        self.unused = nn.Parameter(torch.ones(2, 2))

    def forward(self, batch, generator):
        noise = batch["noise"]
        if self.random:
            noise = nn.functional.dropout(torch.randn(noise.shape, generator=generator, device=noise.device), 0.5)
        z = self.encoder(batch["x"] + 0.1 * noise).tanh()
        fit = (self.first(z)[:, 0] - batch["y"]) ** 2
        extra = (self.second(z)[:, 0] + batch["y"]) ** 2
        return {"fit": fit, "extra": extra, "size": z.flatten() ** 2, "never": fit[:0]}

    def updates(self):
        shared = [*self.encoder.parameters()]
        return [
            Update({"fit": 1.0, "size": 0.1, "never": 1.0}, [*shared, *self.first.parameters(), self.unused]),
            Update({"extra": 0.5}, [*shared, *self.second.parameters()], lambda means: means["fit"] < self.threshold),
        ]


def assert_same_weights(one, other, tolerance=0.0):
    one, other = (model.state_dict() if isinstance(model, nn.Module) else model for model in (one, other))
    torch.testing.assert_close(dict(one), dict(other), atol=tolerance, rtol=0)


def environment(**extra):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    return os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback} | extra


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def torchrun(*arguments):
    """Run two processes on loopback, and return what they printed."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command = [*launcher, "--master-addr", "127.0.0.1", "--master-port", free_port(), *map(str, arguments)]
    with subprocess.Popen(
        command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as job:
        try:
            output, _ = job.communicate(timeout=300)
        finally:
            job.terminate()  # which torchrun passes on to its workers
    assert job.returncode == 0, output
    return output

"""Measure training and embedding with the default preset on simulated events, and record it in results/speed.csv.

    python benchmarks/speed.py [--steps 100] [--no-record]

It uses a GPU if there is one. Each figure to compare is a ratio within one run. Needs Linux or macOS.
"""

import argparse
import shlex
import sys
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from timing import in_fresh_process, peak_gb, seconds
from torch.utils.flop_counter import FlopCounterMode

from cycle_repr import CycleEncoder, HistoryGenerator
from cycle_repr._encoder.estimator import prepare
from cycle_repr._encoder.networks import choose_settings, plan_for
from cycle_repr._events.events import check_events
from cycle_repr._studies.harness import record
from cycle_repr._training.devices import pick_device
from cycle_repr._training.loop import train

FULL_SIZE = {"dim": 192, "batch_size": 512}  # what the default preset chooses for data the size of MEPS


def random_events(n_subjects: int, n_codes: int) -> pd.DataFrame:
    """Twelve events a subject in up to five visits, with a few common codes and many rare ones."""
    rng, n = np.random.default_rng(0), 12 * n_subjects
    code = np.r_[np.arange(n_codes), (n_codes * rng.random(n - n_codes) ** 4).astype(int)]
    return pd.DataFrame(
        {
            "subject": rng.integers(n_subjects, size=n),
            "time": np.datetime64("2020-01-01") + 100 * rng.integers(5, size=n),
            "code": pd.Index([f"c{i}" for i in range(n_codes)])[code],
        }
    )


def matmul_rate(device: torch.device) -> float:
    """Float32 operations a second, in the best of five trials."""
    size = 2048 if device.type == "cpu" else 8192
    a = torch.randn(size, size, device=device)
    return 2 * size**3 / min(seconds(lambda: a @ a) for _ in range(5))


def step_costs(n_codes: int, steps: int) -> dict[str, float]:
    device, settings = pick_device("auto"), choose_settings("default", FULL_SIZE)
    ready = prepare(check_events(random_events(40_000, n_codes)), None, settings, random_state=0)

    def run(n: int) -> None:
        train(ready.objective, ready.examples, plan_for(replace(ready.model.nets.settings, steps=n)), progress=False)

    run(5)  # warms up
    step = seconds(lambda: run(steps)) / steps
    sample = ready.examples.batch(torch.randperm(len(ready.examples))[:512], torch.Generator())
    with FlopCounterMode(display=False) as counter:  # counts matrix products only
        torch.autograd.backward([loss.sum() for loss in ready.objective(sample, torch.Generator()).values()])
    examples, rows = ready.examples.to(device), iter(torch.split(torch.randperm(len(ready.examples)), 512))
    batch = seconds(lambda: examples.batch(next(rows), torch.Generator()), repeats=100)
    rate = matmul_rate(device)
    return {
        "step_ms": 1e3 * step,
        "batching_share": batch / step,
        "matmul_gflops": rate / 1e9,
        "matmul_share": counter.get_total_flops() / step / rate,
    }


def size_costs(n_subjects: int, n_codes: int) -> dict[str, float]:
    encoder = CycleEncoder(max_steps=0, settings=FULL_SIZE)
    encoder.fit(random_events(500, 100))  # warms up
    before, events = peak_gb(), random_events(n_subjects, n_codes)
    costs = {"prepare_seconds": seconds(lambda: encoder.fit(events)), "prepare_gb": peak_gb() - before}
    return costs | {"embed_seconds": seconds(lambda: encoder.transform(events)), "embed_gb": peak_gb() - before}


def streaming_costs(n_subjects: int) -> dict[str, float]:
    generator = HistoryGenerator(max_steps=0).fit(random_events(2_000, 100))
    return {"events": sum(len(made.events) for made in generator.stream(n_subjects)), "peak_gb": peak_gb()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=100, help="training steps to time")
    parser.add_argument("--no-record", action="store_true", help="print only, and leave results/ alone")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="run the cases with one of these words")
    options = parser.parse_args()
    jobs: dict[str, Any] = {f"{n:,} codes": (step_costs, n, options.steps) for n in (1_000, 30_000)}
    jobs |= {f"{n:,} subjects": (size_costs, n, 1_000) for n in (50_000, 500_000)}
    jobs |= {f"{n:,} subjects and codes": (size_costs, n, n) for n in (50_000, 500_000)}
    jobs |= {f"{n:,} synthetic subjects": (streaming_costs, n) for n in (20_000, 1_000_000)}
    cases = {case: in_fresh_process(*job) for case, job in jobs.items() if any(word in case for word in options.only)}
    device = pick_device("auto").type
    rows = [
        {"data": "simulated", "device": device, "case": case, "measure": measure, "value": round(value, 3)}
        for case, costs in cases.items()
        for measure, value in costs.items()
    ]
    print(pd.DataFrame(rows).to_string(index=False))
    if not options.no_record:
        record("speed", rows, shlex.join(["python", "benchmarks/speed.py", *sys.argv[1:]]), key=["device", "case"])


if __name__ == "__main__":
    main()

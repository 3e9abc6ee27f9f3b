"""Measure how fast CoDi samples and in how much memory, and record it in results/sampling.csv.

    python benchmarks/sampling.py [--rows 100000 1000000] [--python .tools/argn/bin/python] [--no-record]

The table is Adult if CYCLE_REPR_DATA names a folder with tables/, and otherwise a simulated one of its shape. Speed
doesn't depend on the weights, so both models are barely trained. TabularARGN runs too, if
benchmarks/peers/setup_argn.sh has made its environment. Each is timed on one thread, and on torch's usual number.
Needs Linux or macOS.
"""

import argparse
import os
import shlex
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from tables import run_argn
from timing import in_fresh_process, peak_gb

from cycle_repr import CoDi
from cycle_repr._studies.codi_protocol import read_tables
from cycle_repr._studies.harness import describe_hardware, record
from cycle_repr._training.devices import pick_device

TABLES = Path(os.environ.get("CYCLE_REPR_DATA", "."), "tables")


def table() -> pd.DataFrame:
    if TABLES.is_dir():
        return read_tables(TABLES)["adult"].train
    rng, n = np.random.default_rng(0), 32_526
    numbers = {f"number {i}": rng.integers(size, size=n) for i, size in enumerate([74, 10**6, 16, 120, 95, 95])}
    labels = {f"label {i}": rng.integers(size, size=n) for i, size in enumerate([9, 16, 7, 15, 6, 5, 2, 42, 2])}
    return pd.DataFrame(numbers).join(pd.DataFrame(labels).map("c{}".format))


def rates(rows: int, seconds: float, cpu_seconds: float) -> dict[str, Any]:
    return {"rows": rows, "rows_per_second": round(rows / seconds), "rows_per_cpu_second": round(rows / cpu_seconds)}


def measure_codi(rows: int) -> dict[str, Any]:
    model = CoDi(max_steps=20).fit(table(), progress=False)
    model.sample(100)  # warms up
    wall, cpu = time.perf_counter(), time.process_time()
    made = sum(len(batch) for batch in model.stream(rows))
    costs = rates(made, time.perf_counter() - wall, time.process_time() - cpu)
    return {"model": "default", "device": pick_device("auto").type, **costs, "peak_gb": round(peak_gb(), 2)}


def measure_argn(python: str, rows: int) -> dict[str, Any]:
    costs = run_argn(python, table(), rows, minutes=0.05, seed=0)[1]
    return {
        "model": "TabularARGN",
        "device": "cpu",
        **rates(rows, costs["sample_seconds"], costs["sample_cpu_seconds"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000], help="of each run")
    parser.add_argument("--python", default=".tools/argn/bin/python", help="of TabularARGN's environment")
    parser.add_argument("--no-record", action="store_true", help="print only, and leave results/ alone")
    options = parser.parse_args()
    jobs: list[tuple[Any, ...]] = [(measure_codi, rows) for rows in options.rows]
    if Path(options.python).exists():
        jobs.append((measure_argn, options.python, options.rows[0]))
    else:
        print("TabularARGN was not run. To add it: sh benchmarks/peers/setup_argn.sh .tools/argn", file=sys.stderr)
    runs, data = [], "Adult" if TABLES.is_dir() else "simulated"
    for threads in sorted({1, torch.get_num_threads()}):
        for library in ("OMP", "MKL", "OPENBLAS"):
            os.environ[f"{library}_NUM_THREADS"] = str(threads)  # which the fresh processes read
        runs += [{"data": data, "threads": threads, **in_fresh_process(*job)} for job in jobs]
    print(pd.DataFrame(runs).to_string(index=False))
    if not options.no_record:
        command = shlex.join(["python", "benchmarks/sampling.py", *sys.argv[1:]])
        runs = [run | {"hardware": describe_hardware(run["device"])} for run in runs]
        record("sampling", runs, command, key=["data", "model", "device", "threads", "rows"])


if __name__ == "__main__":
    main()

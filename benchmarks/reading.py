"""Time `read_events` on simulated folders shaped like MIMIC-IV, each in a fresh process.

    python benchmarks/reading.py [--rows 640000 6400000] [--no-record]

MIMIC-IV 3.1 has 6.4 million diagnoses. Peak memory is the whole process's, imports included. Needs Linux or macOS.
"""

import argparse
import gzip
import resource
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cycle_repr._events.reading import read_events

CODES_PER_STAY, STAYS_PER_SUBJECT, CODES_PER_REVISION = 12, 2.5, 14_000
Result = TypeVar("Result")


def write_folder(folder: Path, n_rows: int) -> None:
    """Write gzipped admissions and diagnoses, shuffled, with a few common codes and many rare ones."""
    generator = np.random.default_rng(0)
    n_stays = max(1, n_rows // CODES_PER_STAY)
    admitted = np.datetime64("2110-01-01T00:00") + generator.integers(90 * 365 * 24 * 60, size=n_stays)
    stays = pd.DataFrame(
        {
            "subject_id": 10_000_000 + generator.integers(max(1, int(n_stays / STAYS_PER_SUBJECT)), size=n_stays),
            "hadm_id": 20_000_000 + generator.permutation(n_stays),
            "admittime": admitted,
            "dischtime": admitted + generator.integers(60, 14 * 24 * 60, size=n_stays),
            "admission_type": "URGENT",
            "admission_location": "TRANSFER FROM HOSPITAL",
            "discharge_location": "SKILLED NURSING FACILITY",
        }
    )
    stay = generator.integers(n_stays, size=n_rows)
    tenth = generator.integers(2, size=n_stays)[stay]
    spellings = [f"{letter}{1000 + 6 * at:05}" for letter in ("", "I") for at in range(CODES_PER_REVISION)]
    diagnoses = stays.loc[stay, ["subject_id", "hadm_id"]].reset_index(drop=True)
    diagnoses["seq_num"] = diagnoses.groupby("hadm_id").cumcount() + 1
    code = (CODES_PER_REVISION * generator.random(n_rows) ** 4).astype(int) + CODES_PER_REVISION * tenth
    diagnoses["icd_code"] = pd.Categorical.from_codes(code, spellings)
    diagnoses["icd_version"] = 9 + tenth
    (folder / "hosp").mkdir()
    for name, table in (("admissions", stays), ("diagnoses_icd", diagnoses)):
        with gzip.open(folder / "hosp" / f"{name}.csv.gz", "wt", compresslevel=1, newline="") as file:
            table.to_csv(file, index=False)


def peak_gb() -> float:
    """The most memory that this process has held so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure(folder: Path) -> dict[str, float]:
    """Read a folder, and return what it cost this process."""
    start, cpu_start = time.perf_counter(), time.process_time()
    events = read_events(folder)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    costs = {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_gb": peak_gb()}
    return {"events": len(events), **{name: round(cost, 2) for name, cost in costs.items()}}


def in_fresh_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """Run one call apart. A child starts from its parent's peak memory, so the parent must do no work itself."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[640_000, 6_400_000], help="diagnosis rows of each run")
    parser.add_argument("--no-record", action="store_true", help="print only, and leave results/ alone")
    options = parser.parse_args()
    rows = []
    for n_rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            in_fresh_process(write_folder, Path(folder), n_rows)
            rows.append({"data": "simulated", "rows": n_rows, **in_fresh_process(measure, Path(folder))})
    print(pd.DataFrame(rows).to_string(index=False))
    if not options.no_record:
        # Not at the top, where it would count in the children's memory.
        from cycle_repr._studies.harness import describe_hardware, record

        rows = [row | {"hardware": describe_hardware("cpu")} for row in rows]
        record("reading", rows, shlex.join(["python", "benchmarks/reading.py", *sys.argv[1:]]))


if __name__ == "__main__":
    main()

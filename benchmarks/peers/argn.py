"""Train TabularARGN with mostlyai-engine's own defaults, and sample from it.

    sh benchmarks/peers/setup_argn.sh .tools/argn
    .tools/argn/bin/python benchmarks/peers/argn.py train.csv synthetic.csv --rows 1000 --minutes 5

The last line printed is JSON. Its times run from a DataFrame in memory, and include the engine's worker processes
only by the wall clock.
"""

import argparse
import json
import time

import pandas as pd
from mostlyai.engine import TabularARGN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train")
    parser.add_argument("out")
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--minutes", type=float, default=5, help="the most training time; it may stop early")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    table = pd.read_csv(options.train)
    start = time.process_time()
    model = TabularARGN(max_training_time=options.minutes, random_state=options.seed, device="cpu").fit(table)
    fitted, wall = time.process_time(), time.perf_counter()
    rows = model.sample(n_samples=options.rows)
    costs = {"sample_seconds": time.perf_counter() - wall, "sample_cpu_seconds": time.process_time() - fitted}
    rows.to_csv(options.out, index=False)
    print(json.dumps({"fit_cpu_seconds": fitted - start, **costs}))


if __name__ == "__main__":
    main()

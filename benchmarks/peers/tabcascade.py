"""Train synthyverse's TabCascade for some CPU-minutes, and sample from it.

    sh benchmarks/peers/setup_tabcascade.sh .tools/tabcascade
    .tools/tabcascade/bin/synthesize TabCascade train.csv synthetic.csv --rows 1000 --categorical sex region

Its own defaults are for a GPU: 30,000 steps of 4,096 rows, of which one core would not finish the warm-up in ten
minutes. So a batch has 256 rows, and two short trial fits measure how many steps the minutes allow. The learning rate
then runs its whole course within those steps. The networks and the 200 steps of sampling are its own.
No number may be missing. The last line printed is JSON.
"""

import argparse
import json
import time
from typing import Any

import pandas as pd
from synthyverse.generators import SynthyverseGenerator

BATCH_SIZE = 256
TRIAL_STEPS = (10, 110)


def timed_fit(table: pd.DataFrame, categorical: list[str], steps: int, seed: int) -> tuple[Any, float]:
    """The fitted model, and the CPU-seconds that it took."""
    settings = {"training_steps": steps, "batch_size": BATCH_SIZE, "val_steps": 0}
    model = SynthyverseGenerator("tabcascade", generator_params=settings, random_state=seed)
    start = time.process_time()
    model.fit(table, categorical)
    return model, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=["TabCascade"])
    parser.add_argument("train")
    parser.add_argument("out")
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--categorical", nargs="*", default=[])
    parser.add_argument("--minutes", type=float, default=10, help="of one core, for the training steps")
    parser.add_argument("--max-steps", type=int, help="is ignored, since the minutes decide")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    table = pd.read_csv(options.train)
    trial = table[: 4 * BATCH_SIZE]
    trial = pd.concat([trial, *(table.drop_duplicates(name) for name in options.categorical)], ignore_index=True)
    timed_fit(trial, options.categorical, 1, options.seed)  # pays for the imports
    short, long = (timed_fit(trial, options.categorical, steps, options.seed)[1] for steps in TRIAL_STEPS)
    steps = round(60 * options.minutes * (TRIAL_STEPS[1] - TRIAL_STEPS[0]) / (long - short))
    model, fit_seconds = timed_fit(table, options.categorical, steps, options.seed)
    start = time.process_time()
    rows = model.generate(options.rows)
    costs = {"fit_cpu_seconds": fit_seconds, "sample_cpu_seconds": time.process_time() - start, "steps": steps}
    rows.to_csv(options.out, index=False)
    print(json.dumps(costs))


if __name__ == "__main__":
    main()

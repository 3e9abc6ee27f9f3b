"""Score the rivals, trained and untrained, on the MEPS test people, and record it in results/rivals.csv.

    python benchmarks/rivals.py [NAME ...] [--cache reproduction/cpu/cache]

The trained models are the studies', with seed 0, and are trained here only if the cache lacks them.
CYCLE_REPR_DATA names the folder with meps/rounds.parquet.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from cycle_repr._datasets.public import read_rounds
from cycle_repr._studies.cycle_protocol import RIVALS, EncoderSetup, build_task, meps_task, score_embeddings
from cycle_repr._studies.harness import SCALES, quietly, record

SAME_START = ("RCond", "InfoDiffusion", "DiffAE, decoding")  # untrained, these are DiffAE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"some of {list(RIVALS)}")
    parser.add_argument(
        "--cache", type=Path, default=Path("reproduction/cpu/cache"), help="that of cycle-repr reproduce"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(RIVALS):
        parser.error(f"there is no rival {unknown.pop()!r}")
    rounds = read_rounds(os.environ.get("CYCLE_REPR_DATA", "."))
    task, setup = build_task(rounds), EncoderSetup(meps_task(rounds), SCALES["cpu"], options.cache)
    for name in options.names or RIVALS:
        for trained in (True,) if name.startswith(SAME_START) else (True, False):
            cached = setup.cached(name, recipe=RIVALS[name] if trained else replace(RIVALS[name], steps=0))
            for layer in ("output", "embedding") if name.startswith("BERT") else ("",):
                row = {"rival": name, "layer": layer, "trained": trained, "seed": 0, "people": "test"}
                if cached.model is not None:
                    with quietly():
                        z = cached.model.set_params(**{"layer": layer} if layer else {}).transform(task.histories)
                    row |= (
                        score_embeddings(task, z, final=True)[["all_labels", "sixteen_cases"]].mean().round(4).to_dict()
                    )
                print(row, flush=True)
                record("rivals", [row | cached.facts], "python benchmarks/rivals.py", key=["rival", "layer", "trained"])


if __name__ == "__main__":
    main()

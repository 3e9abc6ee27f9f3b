"""Score the rivals, trained and untrained, on the MEPS test people, and record it in results/rivals.csv.

    python benchmarks/rivals.py [NAME ...] [--cache reproduction/cpu/cache]

The trained models are the studies', with seed 0, and are trained here only if the cache lacks them.
CYCLE_REPR_DATA names the folder with meps/rounds.parquet.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from meps_scores import Benchmark

from cycle_repr import load_dataset
from cycle_repr._studies.cycle_protocol import RIVALS, Encoder, EncoderSetup, FeatureSet, as_read, meps_task
from cycle_repr._studies.harness import SCALES, quietly, record

SAME_START = ("RCond", "InfoDiffusion", "DiffAE, decoding")  # untrained, these are DiffAE


def scores(benchmark: Benchmark, encoder: Encoder, layer: str) -> dict[str, float]:
    with quietly():
        z = as_read(encoder, FeatureSet("", layer=layer)).transform(benchmark.task.events)
    return dict(benchmark.score_embeddings(z)[["all_labels", "sixteen_cases"]].mean().round(4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"some of {list(RIVALS)}")
    parser.add_argument("--cache", type=Path, default=Path("reproduction/cpu/cache"), help="that of the studies")
    options = parser.parse_args()
    unknown = set(options.names) - set(RIVALS)
    if unknown:
        parser.error(f"there is no rival {unknown.pop()!r}")
    setup = EncoderSetup(meps_task(load_dataset("meps")), SCALES["cpu"], options.cache)
    benchmark = Benchmark(setup.task, final=True)
    for name in options.names or RIVALS:
        for trained in (True,) if name.startswith(SAME_START) else (True, False):
            cached = setup.cached(name, recipe=RIVALS[name] if trained else replace(RIVALS[name], steps=0))
            for layer in ("output", "embedding") if name.startswith("BERT") else ("",):
                row = {"rival": name, "layer": layer, "trained": trained, "seed": 0, "people": "test"}
                if cached.model is not None:
                    row |= scores(benchmark, cached.model, layer)
                print(row, flush=True)
                record("rivals", [row | cached.facts], key=["rival", "layer", "trained"])


if __name__ == "__main__":
    main()

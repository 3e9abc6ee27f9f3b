"""Score CoDi's imputation beside boosted trees, and record the scores in results/imputation.csv.

    python benchmarks/imputation.py --tables adult bank shoppers magic --seeds 0

CYCLE_REPR_DATA names the folder with tables/. Up to 10,000 complete training rows lose 30% of their cells at random,
and each method sees only what is left. The seed decides which cells. Choose settings with --tuning, which hides other
cells and records nothing.
"""

import argparse
import sys
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from cycle_repr import CoDi
from cycle_repr._datasets.public import data_folder
from cycle_repr._studies.codi_protocol import TableTask, read_tables
from cycle_repr._studies.harness import current_commit, record
from cycle_repr._synthesizer.settings import SCHEMA

MAX_ROWS = 10_000
HIDDEN_SHARE = 0.3
TUNING_SEED = 1_000  # added to the seed, to hide other cells
DRAWS = 19  # the least and the greatest of them bound a 90% interval, and the 5th and the 15th a 50% one
TREES = {"learning_rate": 0.08, "max_iter": 60, "max_leaf_nodes": 16, "l2_regularization": 5, "early_stopping": False}


def by_trees(holes: pd.DataFrame, numeric: list[str]) -> pd.DataFrame:
    """Each column's holes, predicted from what is left of the other columns."""
    features = holes.astype({name: "category" for name in holes if name not in numeric})
    columns = {}
    for name, column in holes.items():
        trees = (HistGradientBoostingRegressor if name in numeric else HistGradientBoostingClassifier)(**TREES)
        x = features.drop(columns=name)
        known = column.notna()
        columns[name] = column.where(known, trees.fit(x[known], column[known]).predict(x))
    return pd.DataFrame(columns)


def scores(filled: pd.DataFrame, truth: pd.DataFrame, hidden: pd.DataFrame, numeric: list[str]) -> dict[str, float]:
    """The hidden numbers' root mean squared error in standard deviations, and the hidden categories' accuracy."""
    errors = ((filled[numeric] - truth[numeric]) / truth[numeric].std()).where(hidden[numeric])
    right = [filled[name].eq(truth[name])[hidden[name]].mean() for name in truth if name not in numeric]
    return {"error": float((errors**2).mean().pow(0.5).mean()), "accuracy": float(np.mean(right))}


def coverage(model: CoDi, holes: pd.DataFrame, truth: pd.DataFrame, numeric: list[str]) -> dict[str, float]:
    """How often a hidden number lies in the intervals of its draws. A tie with a draw is broken at random."""
    drawn = model.impute(holes, draws=DRAWS)[numeric].to_numpy(float).reshape(DRAWS, len(holes), -1)
    true = truth[numeric].to_numpy(float)
    ranks = np.random.default_rng(0).integers((drawn < true).sum(0), (drawn <= true).sum(0) + 1)
    ranks = ranks[holes[numeric].isna().to_numpy()]
    return {"cover_90": np.isin(ranks, range(1, 19)).mean(), "cover_50": np.isin(ranks, range(5, 15)).mean()}


def runs(task: TableTask, seed: int, settings: dict[str, Any]) -> list[dict[str, Any]]:
    numeric = task.numeric
    truth = task.train.dropna()[:MAX_ROWS].reset_index(drop=True)
    truth = truth.astype({name: float if name in numeric else str for name in truth})
    hidden = pd.DataFrame(np.random.default_rng(seed).random(truth.shape) < HIDDEN_SHARE, columns=truth.columns)
    holes = truth.mask(hidden)
    start = time.process_time()
    model = CoDi(settings=settings, random_state=seed).fit(holes, progress=sys.stderr.isatty())
    ours = scores(model.impute(holes), truth, hidden, numeric) | {"cpu_seconds": time.process_time() - start}
    ours |= coverage(model, holes[:2_000], truth[:2_000], numeric)
    start = time.process_time()
    trees = scores(by_trees(holes, numeric), truth, hidden, numeric) | {"cpu_seconds": time.process_time() - start}
    named = {"default": ours, "boosted trees": trees}
    return [{"table": task.name, "model": k, "seed": seed, "rows": len(truth), **v} for k, v in named.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", nargs="+", default=["adult", "bank", "shoppers", "magic"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--tuning", nargs="*", metavar="KEY=VALUE", help="with any settings of default to change")
    options = parser.parse_args()
    tasks = read_tables(Path(data_folder() or "", "tables"))
    current_commit()  # is remembered, so that edits during a long run don't count
    for seed, name in product(options.seeds, options.tables):
        rows = runs(
            tasks[name], seed if options.tuning is None else seed + TUNING_SEED, SCHEMA.parse(options.tuning or [])
        )
        print(pd.DataFrame(rows).round(3).to_string(index=False), flush=True)
        if options.tuning is None:
            record("imputation", rows, key=["table", "model", "seed"])


if __name__ == "__main__":
    main()

"""Score synthesisers on the public tables, and record the scores in results/tables.csv.

    python benchmarks/tables.py default --tables adult shoppers magic default --seeds 0 1 2
    python benchmarks/tables.py default CART ARF TabularARGN references     # on every table
    python benchmarks/tables.py paper TabCascade --tables default
    python benchmarks/tables.py default --tables magic --tuning --set anchors=0
    python benchmarks/tables.py default --min-counts 1                      # what the five-people rule costs

CYCLE_REPR_DATA names the folder with tables/. ARF, TabularARGN and TabCascade need the environments that
benchmarks/peers/ sets up. paper is the published CoDi, trained for the 1,200 steps of 256 rows of the ablation.
Each synthesiser makes as many rows as it was trained on. They are kept in build/synthetic/, outside git, and
TabCascade's are used again from there. Every run is recorded as it ends, and --resume skips those that are there.
--tuning scores on a third of the training rows instead of the held-out ones, and records nothing. --min-counts records
in results/min_count_tables.csv. A column of people's ids is left out of the scores, since the rule replaces it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from cycle_repr import CoDi
from cycle_repr._datasets.public import data_folder
from cycle_repr._evaluation.table_scores import measure_references, numeric_tables
from cycle_repr._io.writing import replacing
from cycle_repr._studies.codi_protocol import (
    PAPER,
    Peer,
    SequentialCart,
    TableTask,
    build_codi,
    read_tables,
    split_table,
)
from cycle_repr._studies.harness import SCALES, current_commit, describe_hardware, record
from cycle_repr._synthesizer.settings import SCHEMA
from cycle_repr._tables.people import find_people

Run = tuple[pd.DataFrame, dict[str, Any]]  # synthetic rows, and what they cost
MODELS = ["default", "paper", "CART", "ARF", "TabularARGN", "TabCascade", "references"]
KEY = ["table", "model", "seed"]


def run_argn(python: str, train: pd.DataFrame, rows: int, minutes: float, seed: int) -> Run:
    """TabularARGN's rows and its costs, from its own environment."""
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(f"{folder}/train.csv", index=False)
        command = [python, str(Path(__file__).parent / "peers" / "argn.py"), f"{folder}/train.csv", f"{folder}/out.csv"]
        command += ["--rows", str(rows), "--minutes", str(minutes), "--seed", str(seed)]
        costs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
        text = [name for name, column in train.items() if column.dtype.kind in "OT"]
        return pd.read_csv(f"{folder}/out.csv", dtype=dict.fromkeys(text, str)), costs


def run_peer(program: Path, name: str, task: TableTask, seed: int, folder: Path) -> Run:
    peer = Peer(program.resolve(), name, task.numeric, len(task.train), 0, seed).fit(task.train, checkpoint=folder)
    return peer.rows_, peer.costs_


def run_here(model: Any, train: pd.DataFrame, **fitting: Any) -> Run:
    start = time.process_time()
    model.fit(train, **fitting)
    fitted = time.process_time()
    rows = model.sample(len(train))
    costs = {"fit_cpu_seconds": fitted - start, "sample_cpu_seconds": time.process_time() - fitted}
    return rows, costs | {name: value for name, value in getattr(model, "training_", {}).items() if "step" in name}


def synthesize(name: str, task: TableTask, seed: int, options: argparse.Namespace) -> Run:
    if name == "TabularARGN":
        return run_argn(options.argn, task.train, len(task.train), 5, seed)
    if name == "TabCascade" and not options.tuning:
        return run_peer(options.tabcascade, name, task, seed, Path(f"build/synthetic/{task.name} {name} {seed}"))
    if name in ("ARF", "TabCascade"):
        with tempfile.TemporaryDirectory() as folder:
            return run_peer(options.arf if name == "ARF" else options.tabcascade, name, task, seed, Path(folder))
    if name == "paper":
        return run_here(build_codi(PAPER, task, SCALES["cpu"], seed), task.train, progress=sys.stderr.isatty())
    if name == "CART":
        return run_here(SequentialCart(task.numeric, seed), task.train)
    return run_here(
        CoDi(settings=SCHEMA.parse(options.set), random_state=seed), task.train, progress=sys.stderr.isatty()
    )


def without_ids(task: TableTask) -> TableTask:
    """`task` without the column that says whose each row is, if it has one."""
    ids = find_people(task.train.reset_index(drop=True)).columns
    numeric = [name for name in task.numeric if name not in ids]
    return replace(task, train=task.train.drop(columns=ids), held_out=task.held_out.drop(columns=ids), numeric=numeric)


def scores_of(name: str, task: TableTask, seed: int, options: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """By the name that it is recorded under, each set of scores that one run gives."""
    if name == "references":
        task = without_ids(task)
        tables = numeric_tables([task.train, task.held_out, task.train], task.numeric)
        measured = measure_references(tables, list(task.train).index(task.target), random_state=seed)
        return {title: measures.scores for title, measures in measured.items()}
    rows, costs = synthesize(name, task, seed, options)
    if not options.tuning:
        with replacing(f"build/synthetic/{task.name} {title_of(name, options)} {seed}.csv") as partial:
            rows.to_csv(partial, index=False)
    costs = {kind: value for kind, value in costs.items() if kind != "sample_seconds"}
    scores = without_ids(task).score(rows, with_relations=True)
    return {title_of(name, options): scores | costs | {"threads": torch.get_num_threads()}}


def compare_min_counts(task: TableTask, seed: int, min_counts: list[int]) -> list[dict[str, Any]]:
    """The scores of `default` with each `min_count`."""
    rows = []
    for min_count in min_counts:
        synthetic, _ = run_here(CoDi(min_count=min_count, random_state=seed), task.train, progress=sys.stderr.isatty())
        about = {"table": task.name, "min_count": min_count, "seed": seed, "rows": len(task.train)}
        rows.append(about | without_ids(task).score(synthetic, with_relations=True))
    return rows


def title_of(name: str, options: argparse.Namespace) -> str:
    return {"default": ", ".join(["default", *options.set]), "references": "training rows"}.get(name, name)


def parse() -> tuple[argparse.Namespace, list[TableTask]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", choices=MODELS)
    parser.add_argument("--tables", nargs="+", help="by default all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of default")
    parser.add_argument("--min-counts", type=int, nargs="+", help="compare default with each of these")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--argn", default=".tools/argn/bin/python", help="made by benchmarks/peers/setup_argn.sh")
    parser.add_argument("--arf", type=Path, default=".tools/arf/bin/synthesize", help="made by setup_arf.sh")
    parser.add_argument("--tabcascade", type=Path, default=".tools/tabcascade/bin/synthesize", help="likewise")
    options = parser.parse_args()
    tasks = read_tables(Path(data_folder() or "", "tables"))
    unknown = set(options.tables or []) - set(tasks)
    if unknown:
        parser.error(f"There is no table {min(unknown)}. The tables are {', '.join(tasks)}.")
    for name, program in {"TabularARGN": options.argn, "ARF": options.arf, "TabCascade": options.tabcascade}.items():
        if name in options.models and not Path(program).exists():
            parser.error(f"{name} needs {program}, which its script in benchmarks/peers/ sets up.")
    chosen = [tasks[name] for name in options.tables or tasks]
    return options, [split_table(t.name, t.train, t.target, t.numeric) for t in chosen] if options.tuning else chosen


def main() -> None:
    options, tasks = parse()
    recorded = Path("results/tables.csv")
    current_commit()  # is remembered, so that edits during a long run don't count
    if options.min_counts:
        for seed, task in product(options.seeds, tasks):
            rows = compare_min_counts(task, seed, options.min_counts)
            print(pd.DataFrame(rows).round(3).to_string(index=False), flush=True)
            if not options.tuning:
                record("min_count_tables", rows, key=["table", "min_count", "seed"])
        return
    done = set(pd.read_csv(recorded).set_index(KEY).index) if options.resume and recorded.exists() else set()
    for seed, task, name in product(options.seeds, tasks, options.models):
        if (task.name, title_of(name, options), seed) in done:
            continue
        about = {"seed": seed, "fingerprint": task.fingerprint, "rows": len(task.train)}
        rows = [{"table": task.name, "model": k, **about, **v} for k, v in scores_of(name, task, seed, options).items()]
        print(pd.DataFrame(rows).drop(columns="fingerprint").round(3).to_string(index=False), flush=True)
        if not options.tuning:
            rows = [
                row | {"hardware": describe_hardware("auto" if name in ("default", "paper") else "cpu")} for row in rows
            ]
            record("tables", rows, key=KEY)


if __name__ == "__main__":
    main()

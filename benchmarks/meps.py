"""Score encoders on the MEPS benchmark, and record the scores in results/meps.csv.

    python benchmarks/meps.py references --final
    python benchmarks/meps.py run default --seed 0 --final --timed
    python benchmarks/meps.py run "without cycle" "without spelling"
    python benchmarks/meps.py coles .tools/coles/bin/python --final

With --age-sex every probe is fitted again with age and sex, from meps/people.parquet, for results/age_sex.csv.
Scores are on the tuning people, unless --final is given. CYCLE_REPR_DATA names the folder with meps/rounds.parquet.
Peak memory is the process's, so only the first run of a command has its own. Needs Linux or macOS.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from meps_scores import Benchmark
from sklearn.metrics import roc_auc_score
from timing import peak_gb

from cycle_repr import CycleEncoder, TrainingError, load_dataset
from cycle_repr._datasets.public import data_folder
from cycle_repr._encoder.networks import PRESETS
from cycle_repr._io.writing import replacing
from cycle_repr._studies.cycle_protocol import LAST_ROUND_SEEN, MEPS_OUTCOMES, meps_parts, meps_task
from cycle_repr._studies.harness import describe_hardware, record


def changing(**settings: Any) -> dict[str, Any]:
    """A run of the ablation, with the sizes that `default` chooses on MEPS."""
    return {"max_steps": 1_000, "settings": {"dim": 192, "batch_size": 512} | settings}


def as_in_paper(*names: str) -> dict[str, Any]:
    return changing(**{name: getattr(PRESETS["paper"], name) for name in names})


READS_PEOPLE = "default, reading age and sex"  # the one run whose encoder is given covariates
ONE_THREAD = "default, 300 steps, one thread"  # to set beside CoLES, which uses one
RUNS: dict[str, dict[str, Any]] = {
    "paper": {"preset": "paper"},
    "paper, untrained": {"preset": "paper", "max_steps": 0},
    "default": {},
    "default, untrained": {"max_steps": 0},
    READS_PEOPLE: {},
    "default, 300 steps": {"max_steps": 300},
    ONE_THREAD: {"max_steps": 300},
    "default, outcomes not forecast": {
        "settings": {"forecast_exclude": [code for codes in MEPS_OUTCOMES.values() for code in codes]}
    },
    # The ablation. Timing and E codes also differ from the paper, but MEPS rounds have no dates and no ICD-9 E codes.
    "nothing changed": changing(),
    "without forecast": changing(forecast_weight=0),
    "without forecast or cuts": changing(forecast_weight=0, cut_histories=False),
    "without readout": as_in_paper("forecast_metric"),
    "without own vectors": as_in_paper("own_vectors"),
    "without counts": as_in_paper("counts"),
    "without hidden codes": as_in_paper("hide_codes"),
    "Algorithm 1": as_in_paper("transformation", "visit_dim"),
    "paper's caps": as_in_paper("max_visits", "max_codes", "recent_visits", "borrow_unseen"),
    "hidden-layer navigation": as_in_paper("navigation"),
    "loss on the noise": as_in_paper("diffusion_target"),
    "paper's loss weights": as_in_paper("diffusion_weight", "spelling_weight", "diffuse_every"),
    "two updates": as_in_paper("two_updates"),
    "paper's optimiser": as_in_paper("learning_rate", "weight_decay", "average", "held_out"),
    "paper's sizes": as_in_paper("dim", "width", "batch_size"),
    "without diffusion": changing(diffusion_weight=0),
    "without cycle": changing(cycle=False),
    "without spelling": changing(spelling_weight=0),
    "without navigation": changing(navigation="none"),
}


def read_people() -> pd.DataFrame:
    """Each person's sex, and their age in their first survey year."""
    people = pd.read_parquet(Path(data_folder() or "", "meps", "people.parquet"))
    return people.groupby("person_id")[["age", "sex"]].first()


def save(name: str, run: str, seed: int, table: pd.DataFrame, **facts: Any) -> None:
    rows = table.round(4).assign(**facts)
    rows.insert(0, "seed", seed)
    rows.insert(0, "run", run)
    record(name, rows, key=["run", "seed", "people"])
    print(run, table.select_dtypes("float").mean().round(4).to_dict(), facts, flush=True)


def forecast_scores(encoder: CycleEncoder, benchmark: Benchmark, events: pd.DataFrame) -> pd.DataFrame:
    """AUROC and calibration, for everyone and for those who were interviewed again. No probe is fitted."""
    task = benchmark.task
    scored = benchmark.subjects[meps_parts(benchmark.subjects.to_series()) == benchmark.scored]
    histories = task.events[task.events["subject"].isin(scored)]
    returned = scored[scored.isin(events.loc[events["time"] > LAST_ROUND_SEEN, "subject"])]
    codes = [code for outcome in MEPS_OUTCOMES.values() for code in outcome]
    rows = []
    for among, kept in {"everyone": scored, "returned": returned}.items():
        at = pd.DataFrame({"subject": kept, "prediction_time": LAST_ROUND_SEEN})
        risks = encoder.forecast(histories, codes, at=at, horizon=2, assume_return=among == "returned").set_axis(kept)
        for name, outcome in MEPS_OUTCOMES.items():
            risk = 1 - (1 - risks[list(outcome)]).prod(axis=1)
            both = task.cohorts[name].join(risk.rename("risk"), on="subject", how="inner")
            top = both[both["risk"] >= both["risk"].quantile(0.9)]
            rows.append(
                {
                    "outcome": name,
                    "people": benchmark.scored,
                    "among": among,
                    "cases": int(both["label"].sum()),
                    "auroc": roc_auc_score(both["label"], both["risk"]),
                    "predicted_over_observed": both["risk"].sum() / both["label"].sum(),
                    "same_in_top_tenth": top["risk"].sum() / top["label"].sum(),
                }
            )
    return pd.DataFrame(rows)


@contextmanager
def clocked(work: str, costs: dict[str, float]) -> Iterator[None]:
    """Add the block's seconds on the clock and on the processor to `costs`."""
    wall = time.perf_counter()
    cpu = time.process_time()
    yield
    costs[f"{work}_seconds"] = time.perf_counter() - wall
    costs[f"{work}_cpu_seconds"] = time.process_time() - cpu


def run(name: str, benchmarks: dict[str, Benchmark], events: pd.DataFrame, seed: int, timed: bool) -> None:
    benchmark = benchmarks["meps"]
    encoder = CycleEncoder(**RUNS[name], random_state=seed)
    covariates = read_people().reset_index(names="subject") if name == READS_PEOPLE else None
    costs: dict[str, float] = {}
    try:
        with clocked("fit", costs):
            encoder.fit(benchmark.task.pretrain, covariates=covariates, progress=sys.stderr.isatty())
    except TrainingError as error:
        return save("meps", name, seed, pd.DataFrame({"people": [benchmark.scored]}), failure=str(error))
    costs["fit_peak_gb"] = peak_gb()
    with clocked("embed", costs):
        z = encoder.transform(benchmark.task.events, covariates=covariates)
    facts = {cost: round(value, 2) for cost, value in costs.items()} if timed else {}
    facts |= {"threads": torch.get_num_threads(), "steps": encoder.training_["steps"], "dim": z.shape[1]}
    if "gate_1" in encoder.history_:
        facts["spelling_on"] = round(encoder.history_["gate_1"].mean(), 3)
    if benchmark.final:  # kept, outside git, so that they can be scored again
        with replacing(f"build/embeddings/{name} {seed}.parquet") as partial:
            z.to_parquet(partial)
    save("meps", name, seed, benchmark.score_embeddings(z), **facts)
    if "age_sex" in benchmarks:
        save("age_sex", name, seed, benchmarks["age_sex"].score_embeddings(z))
    if name == "default" and benchmark.final:
        save("forecast", name, seed, forecast_scores(encoder, benchmark, events))


def coles(python: str, benchmarks: dict[str, Benchmark], seed: int) -> None:
    task = benchmarks["meps"].task
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{name}.parquet" for name in ("pretrain", "histories", "z")]
        task.pretrain.to_parquet(paths[0], index=False)
        task.events.to_parquet(paths[1], index=False)
        command = [python, str(Path(__file__).parent / "peers" / "coles.py"), *paths, "--seed", str(seed)]
        facts = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
        z = pd.read_parquet(paths[2]).set_index("subject")
    hardware = describe_hardware("cpu")
    save("meps", "CoLES", seed, benchmarks["meps"].score_embeddings(z), **facts, threads=1, hardware=hardware)
    if "age_sex" in benchmarks:
        save("age_sex", "CoLES", seed, benchmarks["age_sex"].score_embeddings(z), hardware=hardware)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["run", "references", "coles"])
    parser.add_argument("names", nargs="*", help=f"for run, some of {list(RUNS)}; for coles, the peer's Python")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--final", action="store_true", help="score the test people")
    parser.add_argument("--age-sex", action="store_true", help="also score with age and sex given to every probe")
    parser.add_argument("--timed", action="store_true", help="also record time and memory: run nothing else meanwhile")
    options = parser.parse_args()
    if options.action == "run" and not (options.names and set(options.names) <= set(RUNS)):
        parser.error(f"run takes some of {list(RUNS)}")
    if options.action == "coles" and len(options.names) != 1:
        parser.error("coles takes the Python of an environment made by benchmarks/peers/setup_coles.sh")
    events = load_dataset("meps")
    benchmarks = {"meps": Benchmark(meps_task(events), options.final)}  # by the file of results
    if options.age_sex:
        benchmarks["age_sex"] = replace(benchmarks["meps"], age_sex=read_people())
    if options.action == "references":
        for file, benchmark in benchmarks.items():
            for name, table in benchmark.score_references().items():
                save(file, name, 0, table, hardware=describe_hardware("cpu"))
    elif options.action == "coles":
        coles(options.names[0], benchmarks, options.seed)
    else:
        threads = torch.get_num_threads()
        for name in options.names:
            torch.set_num_threads(1 if name == ONE_THREAD else threads)
            run(name, benchmarks, events, options.seed, options.timed)


if __name__ == "__main__":
    main()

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
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from timing import peak_gb

from cycle_repr import CycleEncoder, TrainingError
from cycle_repr._datasets.public import read_rounds
from cycle_repr._encoder.networks import PRESETS
from cycle_repr._io.writing import replacing
from cycle_repr._studies.cycle_protocol import (
    MEPS_OUTCOMES,
    MepsTask,
    build_task,
    score_embeddings,
    score_references,
    with_age_and_sex,
)
from cycle_repr._studies.harness import describe_hardware, record


def changing(**settings: Any) -> dict[str, Any]:
    return {
        "max_steps": 1_000,
        "settings": {"dim": 192, "batch_size": 512} | settings,
    }  # the sizes that default chooses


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
    people = pd.read_parquet(Path(os.environ.get("CYCLE_REPR_DATA", "."), "meps", "people.parquet"))
    return people.groupby("person_id")[["age", "sex"]].first()


def save(name: str, run: str, seed: int, table: pd.DataFrame, **facts: Any) -> None:
    rows = table.round(4).assign(**facts)
    rows.insert(0, "seed", seed)
    rows.insert(0, "run", run)
    command = shlex.join(["python", "benchmarks/meps.py", *sys.argv[1:]])
    record(name, rows.to_dict("records"), command, key=["run", "seed", "people"])
    print(run, table.select_dtypes("float").mean().round(4).to_dict(), facts, flush=True)


def forecast_scores(encoder: CycleEncoder, task: MepsTask, events: pd.DataFrame, people: str) -> pd.DataFrame:
    """AUROC and calibration, for everyone and for those who were interviewed again. No probe is fitted."""
    scored = task.part.index[task.part == people]
    histories = task.histories[task.histories["subject"].isin(scored)]
    returned = scored.isin(events.loc[events["time"] > 3, "subject"])
    codes = [code for outcome in MEPS_OUTCOMES.values() for code in outcome]
    rows = []
    for among, assume_return, kept in (("everyone", False, scored), ("returned", True, scored[returned])):
        at = pd.DataFrame({"subject": kept, "prediction_time": 3})
        risks = encoder.forecast(histories, codes, at=at, horizon=2, assume_return=assume_return).set_axis(kept)
        for name, outcome in MEPS_OUTCOMES.items():
            both = pd.DataFrame(
                {"risk": 1 - (1 - risks[list(outcome)]).prod(axis=1), "y": task.labels[name][kept]}
            ).dropna()
            top = both[both["risk"] >= both["risk"].quantile(0.9)]
            rows.append(
                {"outcome": name, "people": people, "among": among, "cases": int(both["y"].sum())}
                | {"auroc": roc_auc_score(both["y"], both["risk"])}
                | {"predicted_over_observed": both["risk"].sum() / both["y"].sum()}
                | {"same_in_top_tenth": top["risk"].sum() / top["y"].sum()}
            )
    return pd.DataFrame(rows)


def run(name: str, tasks: dict[str, MepsTask], events: pd.DataFrame, seed: int, final: bool, timed: bool) -> None:
    encoder, people = CycleEncoder(**RUNS[name], random_state=seed), "test" if final else "tuning"
    task, covariates = tasks["meps"], read_people().reset_index(names="subject") if name == READS_PEOPLE else None
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        encoder.fit(task.pretrain, covariates=covariates, progress=sys.stderr.isatty())
    except TrainingError as error:
        return save("meps", name, seed, pd.DataFrame({"people": [people]}), failure=str(error))
    costs = {"fit_seconds": time.perf_counter() - wall, "fit_cpu_seconds": time.process_time() - cpu}
    costs["fit_peak_gb"] = peak_gb()
    wall, cpu = time.perf_counter(), time.process_time()
    z = encoder.transform(task.histories, covariates=covariates)
    costs |= {"embed_seconds": time.perf_counter() - wall, "embed_cpu_seconds": time.process_time() - cpu}
    costs = {cost: round(value, 2) for cost, value in costs.items() if timed}
    sizes = {"threads": torch.get_num_threads(), "steps": encoder.training_["steps"], "dim": z.shape[1]}
    gate = {"spelling_on": round(encoder.history_["gate_1"].mean(), 3)} if "gate_1" in encoder.history_ else {}
    if final:  # kept, outside git, so that they can be scored again
        with replacing(f"build/embeddings/{name} {seed}.parquet") as partial:
            z.to_parquet(partial)
    save("meps", name, seed, score_embeddings(task, z, final=final), **costs, **sizes, **gate)
    if "age_sex" in tasks:
        save("age_sex", name, seed, score_embeddings(tasks["age_sex"], z, final=final))
    if name == "default" and final:
        save("forecast", name, seed, forecast_scores(encoder, task, events, people))


def coles(python: str, tasks: dict[str, MepsTask], seed: int, final: bool) -> None:
    task, hardware = tasks["meps"], describe_hardware("cpu")
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{name}.parquet" for name in ("pretrain", "histories", "z")]
        task.pretrain.to_parquet(paths[0], index=False)
        task.histories.to_parquet(paths[1], index=False)
        command = [python, str(Path(__file__).parent / "peers" / "coles.py"), *paths, "--seed", str(seed)]
        facts = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
        z = pd.read_parquet(paths[2]).set_index("subject")
    save("meps", "CoLES", seed, score_embeddings(task, z, final=final), **facts, threads=1, hardware=hardware)
    if "age_sex" in tasks:
        save("age_sex", "CoLES", seed, score_embeddings(tasks["age_sex"], z, final=final), hardware=hardware)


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
    events = read_rounds(os.environ.get("CYCLE_REPR_DATA", "."))
    tasks = {"meps": build_task(events)}  # by the file of results
    if options.age_sex:
        tasks["age_sex"] = with_age_and_sex(tasks["meps"], read_people())
    if options.action == "references":
        for file, task in tasks.items():
            for name, table in score_references(task, final=options.final).items():
                save(file, name, 0, table, hardware=describe_hardware("cpu"))
    elif options.action == "coles":
        coles(options.names[0], tasks, options.seed, options.final)
    else:
        threads = torch.get_num_threads()
        for name in options.names:
            torch.set_num_threads(1 if name == ONE_THREAD else threads)
            run(name, tasks, events, options.seed, options.final, options.timed)


if __name__ == "__main__":
    main()

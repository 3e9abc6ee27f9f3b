"""Pick each model's learning rate from two short runs on the MEPS tuning people, recorded in results/rates.csv.

    python benchmarks/rates.py [NAME ...]

The name "weights" tries the paper preset's loss weights in the same way, at its better rate, for results/weights.csv.
A short run has an eighth of the model's steps. RCond, InfoDiffusion and the variant of figure 9 take DiffAE's rate.
CYCLE_REPR_DATA names the folder with meps/rounds.parquet.
"""

import sys
from typing import Any

import pandas as pd

from cycle_repr import CycleEncoder, load_dataset
from cycle_repr._baselines.rivals import Rival
from cycle_repr._studies.cycle_protocol import (
    MODELS,
    RIVALS,
    CaseControlSet,
    FeatureSet,
    Task,
    build_encoder,
    draw_case_control,
    meps_task,
    tuning_auroc,
)
from cycle_repr._studies.harness import SCALES, quietly, record

RATES = {
    **{name: (4e-4, 2e-3) for name in RIVALS if name.endswith(("indices", "counts"))},
    **dict.fromkeys(["BERT, masked", "BERT, context"], (1e-3, 5e-3)),
    **dict.fromkeys(["DiffAE, shared", "DiffAE, independent", "disentangled guidance", "paper"], (1e-3, 4e-3)),
}
WEIGHTS: dict[str, dict[str, Any]] = {
    "diffusion at a quarter": {"diffusion_weight": 0.25},
    "spelling at a quarter": {"spelling_weight": 0.25},
    "no threshold": {"threshold": 0.0},
    "one update, equal weights": {"two_updates": False},
    "one update, diffusion at a quarter": {"two_updates": False, "diffusion_weight": 0.25},
    "one update, spelling at a quarter": {"two_updates": False, "spelling_weight": 0.25},
}


def short_run(name: str, settings: dict[str, Any], task: Task, case_control: CaseControlSet) -> dict[str, Any]:
    encoder = build_encoder(MODELS[name], SCALES["cpu"], seed=0)
    assert isinstance(encoder, CycleEncoder | Rival)
    assert encoder.max_steps is not None
    encoder.set_params(max_steps=encoder.max_steps // 8, settings=settings)
    with quietly():
        auroc = tuning_auroc(encoder.fit(task.pretrain, progress=False), FeatureSet(name), case_control)
    print(name, settings, auroc, flush=True)
    return {"steps": encoder.max_steps, "seed": 0, "tuning_auroc": round(auroc, 4)}


def main() -> None:
    names = sys.argv[1:] or [*RATES, "weights"]
    unknown = set(names) - {*RATES, "weights"}
    if unknown:
        sys.exit(f"There is no model {unknown.pop()!r}. Name some of {[*RATES, 'weights']}.")
    task = meps_task(load_dataset("meps"))
    case_control = draw_case_control(task, SCALES["cpu"])
    for name in names:
        for rate in RATES.get(name, ()):
            row = {"rival": name, "rate": rate} | short_run(name, {"learning_rate": rate}, task, case_control)
            record("rates", [row], key=["rival", "rate"])
    if "weights" in names:
        rate = pd.read_csv("results/rates.csv").query("rival == 'paper'").set_index("rate")["tuning_auroc"].idxmax()
        for change, settings in WEIGHTS.items():
            scores = short_run("paper", settings | {"learning_rate": float(rate)}, task, case_control)
            record("weights", [{"change": change, "rate": rate} | scores], key=["change"])


if __name__ == "__main__":
    main()

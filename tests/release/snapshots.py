"""The losses of the first few training steps of every model, on simulated data.

A change that shouldn't alter any result must leave them as they are. After a change that should, run this file with
the names of the runs to record again. The `paper` runs and the rivals follow publications, and should stay.
"""

import json
import sys
from pathlib import Path

from cycle_repr import (
    BertEncoder,
    CoDi,
    CycleEncoder,
    DiffusionAutoencoder,
    DisentangledGuidance,
    TabularEncoder,
    build_cohort,
    simulate_circles,
    simulate_events,
)
from cycle_repr._synthesizer.settings import MENDS

FILE = Path(__file__).with_name("snapshots.json")
RUN = {"max_steps": 4, "device": "cpu"}
MENDED = {name: value for name, value in MENDS.items() if name not in ("width", "batch_size")}
NARROW = {"visit_dim": 16, "width": 16, "precision": "float32"}


def encoder(preset, **settings):
    return CycleEncoder(preset, dim=16, settings=NARROW | settings, **RUN)


def codi(preset, **settings):
    return CoDi(preset, settings={"width": 16, "batch_size": 128} | settings, min_count=1, **RUN)


RUNS = {
    "CycleEncoder default": encoder("default"),
    "CycleEncoder default, labels": encoder("default"),
    "CycleEncoder default, large vocabulary": encoder("default", sampled_codes=32, own_rows=50),
    "CycleEncoder default, two updates": encoder("default", two_updates=True, navigation="hidden"),
    "CycleEncoder paper": encoder("paper"),
    "CycleEncoder paper, labels": encoder("paper"),
    "CycleEncoder paper, large vocabulary": encoder("paper", sampled_codes=32, own_rows=50),
    "CycleEncoder paper, no cycle": encoder("paper", cycle=False),
    "CycleEncoder paper, no spelling": encoder("paper", spelling_weight=0),
    "CycleEncoder paper, no navigation": encoder("paper", navigation="none"),
    "CoDi default": codi("default"),
    "CoDi paper, mended": codi("paper", **MENDED),
    "CoDi paper, mended, contrastive": codi("paper", **MENDED | {"contrastive_weight": 0.2}),
    "CoDi paper, mended, one diffusion": codi("paper", **MENDED | {"categories": "gaussian"}),
    "CoDi paper": codi("paper"),
    "CoDi paper, apart": codi("paper", co_evolve=False),
    "CoDi paper, cosine schedule": codi("paper", schedule="cosine"),
    "DiffAE": DiffusionAutoencoder(dim=16, settings=NARROW, **RUN),
    "InfoDiffusion": DiffusionAutoencoder("infodiffusion", dim=16, settings=NARROW, embeddings="independent", **RUN),
    "Guidance": DisentangledGuidance(dim=16, settings=NARROW, **RUN),
    "BERT": BertEncoder("context", dim=16, settings={"width": 16, "precision": "float32"}, **RUN),
    "SCARF": TabularEncoder(dim=16, settings={"width": 16, "precision": "float32"}, **RUN),
}


def losses(name):
    """Each loss of the run `name`, by step. A held-out loss has only the steps at which it was taken."""
    data = simulate_circles(300) if name.startswith("CoDi") else simulate_events(200)
    options = {"labels": build_cohort(data, "I10")} if name.endswith("labels") else {}
    history = RUNS[name].fit(data, progress=False, **options).history_
    return {loss: [float(f"{value:.7g}") for value in values.dropna()] for loss, values in history.items()}


if __name__ == "__main__":
    recorded = json.loads(FILE.read_text(encoding="utf-8")) if FILE.exists() else {}
    recorded |= {name: losses(name) for name in sys.argv[1:] or RUNS}
    lines = [f" {json.dumps(name)}: {json.dumps(run)}" for name, run in recorded.items()]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

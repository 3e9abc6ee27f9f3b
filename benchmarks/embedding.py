"""Time `transform` beside CoLES on the MEPS histories, on one thread, and record it in results/embedding.csv.

    sh benchmarks/peers/setup_coles.sh .tools/coles
    python benchmarks/embedding.py .tools/coles/bin/python [--no-record]

The two take turns, and each keeps its best time, from DataFrame to DataFrame. Both have the sizes that they have in
benchmarks/meps.py, but take only one training step, since the weights don't affect the time. Run this on an idle
machine. CYCLE_REPR_DATA names the folder with meps/rounds.parquet.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import torch

from cycle_repr import CycleEncoder, load_dataset
from cycle_repr._studies.cycle_protocol import meps_task
from cycle_repr._studies.harness import quietly, record

PEER = Path(__file__).parent / "peers" / "coles.py"
TURNS = 3


def time_coles(python: str, folder: Path) -> float:
    files = [folder / f"{name}.parquet" for name in ("pretrain", "histories", "z")]
    done = subprocess.run([python, PEER, *files, "--cpu-seconds", "0"], check=True, stdout=subprocess.PIPE)
    return float(json.loads(done.stdout.splitlines()[-1])["embed_cpu_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="that of the peer's environment")
    parser.add_argument("--no-record", action="store_true", help="print only, and leave results/ alone")
    options = parser.parse_args()
    torch.set_num_threads(1)
    task = meps_task(load_dataset("meps"))
    encoder = CycleEncoder(max_steps=1, device="cpu").fit(task.pretrain, progress=False)
    ours = []
    theirs = []
    with tempfile.TemporaryDirectory() as folder, quietly():
        task.pretrain.to_parquet(Path(folder, "pretrain.parquet"), index=False)
        task.events.to_parquet(Path(folder, "histories.parquet"), index=False)
        for _ in range(TURNS):
            theirs.append(time_coles(options.python, Path(folder)))
            start = time.process_time()
            encoder.transform(task.events)
            ours.append(time.process_time() - start)
    row = {
        "data": "MEPS",
        "histories": task.events["subject"].nunique(),
        "dim": encoder.settings_.dim,
        "cpu_seconds": round(min(ours), 2),
        "coles_cpu_seconds": round(min(theirs), 2),
        "times_as_fast": round(min(theirs) / min(ours), 2),
    }
    print(row)
    if not options.no_record:
        record("embedding", [row], key=["data"])


if __name__ == "__main__":
    main()

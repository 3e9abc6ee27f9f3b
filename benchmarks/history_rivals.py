"""What `histories.py` compares `HistoryGenerator` with: a Markov chain, two peers, and itself with a cycle."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cycle_repr import HistoryGenerator
from cycle_repr._generation.network import after_visit, draw_tokens
from cycle_repr._generation.training import HistoryObjective, Step
from cycle_repr._training.objective import Update

PEERS = {"HALO": ("halo.py", ".tools/halo"), "TabularARGN": ("argn_histories.py", ".tools/argn")}


def as_steps(events: pd.DataFrame) -> pd.DataFrame:
    """MEPS events in order, with their times as text: "@7" for a first time, "+2" for a gap, "+0" within a visit."""
    time = (
        events["time"].dt.year * 12 + events["time"].dt.month - 1
        if events["time"].dtype.kind == "M"
        else events["time"]
    )
    rows = events.assign(time=time, code=events["system"] + ":" + events["code"]).sort_values(
        ["subject", "time", "code"]
    )
    gap = rows.groupby("subject")["time"].diff()
    step = ("+" + gap.fillna(0).astype(int).astype(str)).where(gap.notna(), "@" + rows["time"].astype(str))
    return rows.assign(step=step)[["subject", "step", "code"]].reset_index(drop=True)


def from_steps(rows: pd.DataFrame, dated: bool) -> pd.DataFrame:
    """The inverse of `as_steps`. Rows that make no sense, such as those before a first time, are dropped."""
    rows = rows[rows["step"].str.fullmatch(r"[@+]\d+") & rows["code"].str.contains(":")].astype({"step": str})
    firsts = rows["step"].str.startswith("@").groupby(rows["subject"]).cumsum()
    rows = rows[firsts == 1]
    time = rows["step"].str[1:].astype(int).groupby(rows["subject"]).cumsum().to_numpy()
    events = rows["code"].str.split(":", expand=True).set_axis(["system", "code"], axis=1)
    time = (time - 1970 * 12).astype("datetime64[M]").astype("datetime64[us]") if dated else time
    return events.assign(subject=rows["subject"], time=time)


def markov_chain(events: pd.DataFrame, n: int, seed: int) -> pd.DataFrame:
    """A first-order chain over events: the next step and code, or the end, given the last code."""
    rows, rng = as_steps(events), np.random.default_rng(seed)
    code, ends = pd.factorize(rows["code"])[0], (rows["subject"] != rows["subject"].shift(-1)).to_numpy()
    by_code, counts = code.argsort(kind="stable"), np.bincount(code)
    subject, at, parts = np.arange(n), rng.choice(np.flatnonzero(np.roll(ends, 1)), n), []
    while len(at):
        parts.append(rows.iloc[at].assign(subject=subject))
        like = by_code[(counts.cumsum() - counts)[code[at]] + rng.integers(counts[code[at]])]  # an event with that code
        subject, at = subject[~ends[like]], like[~ends[like]] + 1
    return from_steps(pd.concat(parts, ignore_index=True), events["time"].dtype.kind == "M")


def run_peer(
    name: str, events: pd.DataFrame, n: int, seed: int, minutes: float
) -> tuple[pd.DataFrame, dict[str, float]]:
    """A peer's synthetic events, and its costs."""
    script, environment = PEERS[name]
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/train.parquet", f"{folder}/made.parquet"]
        as_steps(events).to_parquet(paths[0])
        command = [f"{environment}/bin/python", str(Path(__file__).parent / "peers" / script), *paths]
        command += ["--subjects", str(n), "--minutes", str(minutes), "--seed", str(seed)]
        costs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
        return from_steps(pd.read_parquet(paths[1]), events["time"].dtype.kind == "M"), costs


class CycleObjective(HistoryObjective):
    """Adds cycle conditioning: a history whose last visit the denoiser drew should be encoded as the real one is."""

    def forward(self, batch: Step, generator: torch.Generator) -> dict[str, Tensor]:
        network, state = self.network, self.network.encode(batch.past)
        rows, time, size = batch.rows[:64], batch.time[:64], batch.tokens.size[:64]
        total = int(size.sum())
        real = type(batch.tokens)(batch.tokens.items[:total], batch.tokens.owner[:total], batch.tokens.start[:64], size)
        with torch.no_grad():
            drawn = draw_tokens(network, state, rows, network.context(state, rows, time), size, generator)
        past = batch.past.take(rows)
        z, cycled = (network.encode(after_visit(past, time, tokens)).z for tokens in (real, drawn))
        return self.losses(state, batch) | {"cycle": 1 - torch.cosine_similarity(z.detach(), cycled)}

    def updates(self) -> list[Update]:
        return [Update({"when": 1.0, "size": 1.0, "codes": 1.0, "cycle": 1.0}, list(self.parameters()))]


class CycleGenerator(HistoryGenerator):
    _objective = CycleObjective

"""Train CoLES with pytorch-lifestream on one thread for a budget of CPU time, then embed every subject.

    sh benchmarks/peers/setup_coles.sh .tools/coles
    .tools/coles/bin/python benchmarks/peers/coles.py pretrain.parquet histories.parquet z.parquet --cpu-seconds 300

Both inputs have the columns subject, time, system and code. The output has subject, z0, z1, ...
The last line printed is JSON. Its times run from a DataFrame in memory: imports and files are not counted.

The loss, optimiser, noise and number of slices are those of the library's CoLES demo. The demo's sequences are
hundreds of events long and these are a handful, so the slices are shorter. The batch is smaller, to suit a CPU.
"""

import argparse
import json
import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from ptls.data_load.padded_batch import PaddedBatch
from ptls.frames.coles import ColesDataset, CoLESModule
from ptls.frames.coles.split_strategy import SampleSlices
from ptls.nn import RnnSeqEncoder, TrxEncoder

TOKEN = ["system", "code"]
PADDING, UNKNOWN, FIRST_TOKEN = 0, 1, 2
TOKEN_DIM = 64
SLICES, SHORTEST_SLICE, LONGEST_SLICE = 5, 2, 20
TRAIN_BATCH, EMBED_BATCH = 32, 1024


class CpuBudget(pl.Callback):
    """Stop training once the process has spent `seconds` of CPU time in it."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.deadline = float("inf")

    def on_train_start(self, *_: Any) -> None:
        self.deadline = time.process_time() + self.seconds

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if time.process_time() >= self.deadline:
            trainer.should_stop = True


def sequences(events: pd.DataFrame, vocabulary: pd.MultiIndex) -> tuple[pd.Index, torch.Tensor, torch.Tensor]:
    """The subjects, their tokens end to end in time order (ties as given), and the number each subject has."""
    owners, subjects = pd.factorize(events["subject"])
    found = vocabulary.get_indexer(pd.MultiIndex.from_frame(events[TOKEN]))
    tokens = np.where(found < 0, UNKNOWN, found + FIRST_TOKEN)
    order = np.lexsort((events["time"].to_numpy(), owners))
    return subjects, torch.from_numpy(tokens[order]), torch.from_numpy(np.bincount(owners))


def fit(events: pd.DataFrame, dim: int, cpu_seconds: float) -> tuple[RnnSeqEncoder, pd.MultiIndex, int]:
    """The trained encoder, its vocabulary and the number of steps taken."""
    vocabulary = pd.MultiIndex.from_frame(events[TOKEN].drop_duplicates())
    _, tokens, lengths = sequences(events, vocabulary)
    # All slices of a sequence no longer than the shortest slice are the same, so it has no positive pair to learn from.
    records = [{"token": one} for one in tokens.split(lengths.tolist()) if len(one) > SHORTEST_SLICE]
    if len(records) < TRAIN_BATCH:
        raise SystemExit(f"Training needs at least {TRAIN_BATCH} subjects with more than {SHORTEST_SLICE} events.")
    # SampleSlices reads only the length of col_time.
    slices = ColesDataset(records, SampleSlices(SLICES, SHORTEST_SLICE, LONGEST_SLICE), col_time="token")
    batches = torch.utils.data.DataLoader(
        slices, batch_size=TRAIN_BATCH, shuffle=True, drop_last=True, collate_fn=slices.collate_fn
    )
    embeddings = {"token": {"in": FIRST_TOKEN + len(vocabulary), "out": TOKEN_DIM}}
    encoder = RnnSeqEncoder(TrxEncoder(embeddings=embeddings, embeddings_noise=0.003), hidden_size=dim, type="gru")
    with torch.no_grad():  # training never meets this token, so it would keep its random start
        encoder.trx_encoder.embeddings["token"].weight[UNKNOWN] = 0
    module = CoLESModule(
        seq_encoder=encoder,
        optimizer_partial=partial(torch.optim.Adam, lr=1e-3),
        lr_scheduler_partial=partial(torch.optim.lr_scheduler.StepLR, step_size=30, gamma=0.9),
    )
    trainer = pl.Trainer(
        accelerator="cpu",
        max_epochs=-1,
        callbacks=[CpuBudget(cpu_seconds)],
        limit_val_batches=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(module, batches)
    return encoder.eval(), vocabulary, trainer.global_step


@torch.inference_mode()
def embed(encoder: RnnSeqEncoder, vocabulary: pd.MultiIndex, events: pd.DataFrame) -> pd.DataFrame:
    """One row a subject, from the whole history. Batches hold similar lengths, so little time goes on padding."""
    subjects, tokens, lengths = sequences(events, vocabulary)
    starts = lengths.cumsum(0) - lengths
    z = torch.empty(len(subjects), encoder.embedding_size)
    for rows in lengths.argsort(stable=True).split(EMBED_BATCH):
        steps = torch.arange(int(lengths[rows].max()))
        places = (starts[rows, None] + steps).clamp(max=len(tokens) - 1)
        padded = tokens[places].masked_fill(steps >= lengths[rows, None], PADDING)
        z[rows] = encoder(PaddedBatch({"token": padded}, lengths[rows]))
    table = pd.DataFrame(z.numpy(), columns=[f"z{i}" for i in range(z.shape[1])])
    table.insert(0, "subject", subjects)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pretrain", help="Parquet file of the events to train on")
    parser.add_argument("histories", help="Parquet file of the events to embed")
    parser.add_argument("out", help="Parquet file to write")
    parser.add_argument("--cpu-seconds", type=float, default=300, help="CPU time for training steps")
    parser.add_argument("--dim", type=int, default=128, help="width of the GRU and of the embedding")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_num_interop_threads(1)
    pl.seed_everything(options.seed, verbose=False)
    columns = ["subject", "time", *TOKEN]
    pretrain, histories = (pd.read_parquet(path, columns=columns) for path in (options.pretrain, options.histories))

    cpu, wall = time.process_time(), time.perf_counter()
    encoder, vocabulary, steps = fit(pretrain, options.dim, options.cpu_seconds)
    facts = {"fit_cpu_seconds": time.process_time() - cpu, "fit_seconds": time.perf_counter() - wall}

    cpu, wall = time.process_time(), time.perf_counter()
    table = embed(encoder, vocabulary, histories)
    facts |= {"embed_cpu_seconds": time.process_time() - cpu, "embed_seconds": time.perf_counter() - wall}

    table.to_parquet(options.out, index=False)
    print(json.dumps(facts | {"steps": steps, "dim": options.dim}))


if __name__ == "__main__":
    main()

"""Score `RiskModel` and its baselines on five real outcomes, and record the scores in results/.

    python benchmarks/risks.py mortality admission emergency readmission churn --final
    python benchmarks/risks.py readmission --seeds 1 --set encoder_rate=0

Scores are on the tuning subjects and are only printed, unless --final is given. CYCLE_REPR_DATA names the folder that
holds meps/, diabetes130/, online_retail/ and physionet2012/. Pretrained encoders and the baselines' risks are kept in
build/risks/.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from risk_tasks import KEYS, TASKS, RiskTask
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from cycle_repr import CycleEncoder, RiskModel
from cycle_repr._datasets.public import data_folder
from cycle_repr._evaluation.metrics import Prediction, bootstrap, intervals
from cycle_repr._io.writing import replacing
from cycle_repr._risk.model import SCHEMA
from cycle_repr._studies.cycle_protocol import meps_parts
from cycle_repr._studies.harness import CachedRun, fingerprint, record

CACHE = Path("build/risks")


def count_features(task: RiskTask, train: pd.Series) -> tuple[sp.csr_array, Any]:
    """Each row's counts of the 2,000 codes that are commonest in training rows, and the length of its history."""
    past = task.cohort[KEYS].reset_index(names="row").merge(task.events).query("time <= prediction_time")
    code = past["system"] + past["code"].str[:3] if "system" in past else past["code"]
    column = code[past["row"].map(train)].value_counts().index[:2_000].get_indexer(code)
    kept = column >= 0
    counts = sp.csr_array((np.ones(kept.sum()), (past["row"][kept], column[kept])), (len(train), column.max() + 1))
    length = past.groupby("row")["time"].agg(["size", "nunique"]).reindex(train.index, fill_value=0)
    return counts, np.log1p(length.to_numpy())


def column_features(task: RiskTask, train: pd.Series) -> tuple[Any, Any]:
    """The covariates as splines and indicators for a linear model, and as numbers and indicators for trees."""
    table = task.cohort[task.covariates]
    numbers, words = table.select_dtypes("number").astype(float), table.select_dtypes(exclude="number").fillna("none")
    encoder = OneHotEncoder(min_frequency=50, handle_unknown="infrequent_if_exist", sparse_output=False, dtype="f4")
    levels = encoder.fit(words[train]).transform(words) if len(words.columns) else np.empty((len(table), 0))
    ranks = numbers.apply(lambda c: np.searchsorted(np.sort(c[train].dropna()), c) / c[train].count())
    ranks = ranks.where(numbers.notna(), 0.5)
    splines = SplineTransformer(n_knots=4).fit(ranks[train]).transform(ranks)
    return sp.csr_array(np.hstack([splines, levels])), np.hstack([numbers, levels])


def value_features(task: RiskTask, train: pd.Series) -> Any:
    """Summaries as one would write them in pandas, with none of the library's code.

    They are five statistics of each of the 40 commonest codes' values, and the visits and total in three windows.
    """
    past = task.cohort[KEYS].reset_index(names="row").merge(task.events).query("time <= prediction_time")
    common = past["code"].isin(past.loc[past["row"].map(train), "code"].value_counts().index[:40])
    values = past[common].sort_values("time").groupby(["row", "code"])["value"]
    parts = [values.agg(["last", "min", "max", "mean", "count"]).unstack()]
    age = past["prediction_time"] - past["time"]
    for share in (1 / 30, 1 / 10, 1 / 3):
        recent = past[age <= share * age.max()].groupby("row").agg({"time": "nunique", "value": "sum"})
        parts.append(recent.reindex(train.index, fill_value=0))
    return np.hstack([part.reindex(train.index) for part in parts])


def baseline_risks(task: RiskTask) -> pd.DataFrame:
    """Every row's risk from each baseline, which is fitted on the training rows and tuned on the tuning rows."""
    part, label = meps_parts(task.cohort["subject"]), task.cohort["label"].to_numpy()
    train, tuning = part == "train", (part == "tuning").to_numpy()
    (counts, length), (smooth, plain) = count_features(task, train), column_features(task, train)

    def tuned(models: list[Any], x: Any) -> Any:
        risks = [model.fit(x[train.to_numpy()], label[train]).predict_proba(x)[:, 1] for model in models]
        return max(risks, key=lambda risk: roc_auc_score(label[tuning], risk[tuning]))

    linear = [LogisticRegression(C=c, max_iter=400) for c in (0.01, 0.03, 0.1)]
    shared = {"learning_rate": 0.05, "max_iter": 300, "min_samples_leaf": 60, "l2_regularization": 10}
    trees = [HistGradientBoostingClassifier(**shared, max_leaf_nodes=n, random_state=0) for n in (8, 24)]
    if train.sum() <= 10_000:  # too few rows for the trees to stop early of their own accord
        trees += [HistGradientBoostingClassifier(**shared | {"max_iter": 60}, max_leaf_nodes=n) for n in (4, 8)]
    risks = pd.DataFrame(
        {
            "columns, logistic": tuned(linear, smooth),
            "columns, trees": tuned(trees, plain),
            "counts, logistic": tuned(linear, sp.hstack([counts.log1p(), length], "csr")),
            "both, logistic": tuned(linear, sp.hstack([counts.log1p(), length, smooth], "csr")),
            "both, trees": tuned(trees, np.hstack([counts[:, :300].toarray(), length, plain], dtype="f4")),
        }
    )
    if "value" in task.events:
        slow = {"learning_rate": 0.03, "min_samples_leaf": 30, "max_features": 0.3, "early_stopping": False}
        trees = [
            HistGradientBoostingClassifier(**shared | slow | {"max_iter": rounds}, max_leaf_nodes=n, random_state=0)
            for rounds, n in ((120, 8), (300, 8), (300, 24))
        ]
        risks["summaries, trees"] = tuned(trees, np.hstack([value_features(task, train), plain], dtype="f4"))
    return risks.assign(**{"both, mean of the two": risks[["both, logistic", "both, trees"]].mean(axis=1)})


def pretrained(task: RiskTask, covariates: list[str], seed: int) -> tuple[CycleEncoder | None, float]:
    """The encoder that `RiskModel` would pretrain, and the CPU seconds that it took, unless it was resumed."""
    table = task.cohort[["subject", *covariates]].assign(time=task.cohort["prediction_time"])
    key = [fingerprint(task.events, table), seed]
    encoder = CycleEncoder(random_state=seed)
    cached = CachedRun(CACHE, task.source, encoder, task.events, key, covariates=table if covariates else None)
    return cached.model, cached.facts["fit_cpu_seconds"] or np.nan


def part_risks(model: RiskModel, scored: RiskTask, covariates: list[str]) -> dict[str, Any]:
    """The risks of the model's networks and of its trees, each without the other and before calibration."""
    fitted, inputs = model.model_, model._inputs(scored.events, scored.cohort, covariates, allow_shift=False)
    slope, intercept = fitted.network.calibration.tolist()
    networks = fitted.of_networks(inputs, torch.device("cpu"))
    parts = {"its networks alone": (networks - intercept) / slope}
    if fitted.trees.models:
        parts["its trees alone"] = fitted.trees.log_odds(inputs.for_trees) / fitted.trees.weight
    return {name: expit(logits) for name, logits in parts.items()}


def model_risks(
    train: RiskTask, scored: RiskTask, seed: int, settings: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, float]]:
    """The risks of the model and of its parts, and what fitting cost."""
    covariates = train.covariates
    # Events with values may be dense, and only the model itself pools them before pretraining.
    encoder, pretraining = (None, 0.0) if "value" in train.events else pretrained(train, covariates, seed)
    start, model = time.process_time(), RiskModel(encoder, settings=settings, random_state=seed)
    model.fit(train.events, train.cohort, covariates=covariates, progress=sys.stderr.isatty())
    costs = {"cpu_seconds": np.round(pretraining + time.process_time() - start), "steps": model.training_["steps"]}
    risks = model.predict(scored.events, at=scored.cohort.drop(columns="label"), covariates=covariates).to_numpy()
    slope, weight = float(model.model_.network.calibration[0]), model.model_.trees.weight
    table = pd.DataFrame({"RiskModel": risks, **part_risks(model, scored, covariates)}, scored.cohort.index)
    return table, costs | {"share_of_trees": weight / (slope + weight)}


def scores(label: pd.Series, risk: pd.Series) -> dict[str, float]:
    """`calibration` is the mean gap between predicted and observed rates over tenths, as a share of the prevalence."""
    tenth = pd.qcut(risk.rank(method="first"), 10, labels=False)
    return {
        "auroc": roc_auc_score(label, risk),
        "precision": average_precision_score(label, risk),
        "brier": brier_score_loss(label, risk),
        "calibration": (risk - label).groupby(tenth).mean().abs().mean() / label.mean(),
    }


def differences(cohort: pd.DataFrame, risks: dict[tuple[str, int], pd.Series], ours: list[str]) -> pd.DataFrame:
    """Each of `ours` less each baseline in AUROC. A resample draws subjects and seeds, the same for every model."""
    predictions = {run: Prediction(risk.to_numpy(), (risk > 0.5).to_numpy()) for run, risk in risks.items()}
    resampled = bootstrap(cohort["label"], predictions, subject=cohort["subject"], resamples=500)
    aurocs, rng, means = pd.DataFrame({run: t["auroc"] for run, t in resampled.items()}), np.random.default_rng(0), {}
    for name in aurocs.columns.unique(0):
        by_seed = aurocs[name].to_numpy()
        drawn = rng.integers(by_seed.shape[1], size=by_seed.shape)
        drawn[0] = np.arange(by_seed.shape[1])  # row 0 is the data as they are
        means[name] = np.take_along_axis(by_seed, drawn, 1).mean(1)
    gains = pd.DataFrame({(a, b): means[a] - means[b] for a in ours for b in means if b not in ours})
    return intervals(gains.set_axis(gains.columns.to_flat_index(), axis=1))


def run(name: str, seeds: int, settings: dict[str, Any], final: bool) -> None:
    task = TASKS[name](data_folder() or Path())
    task = RiskTask(task.source, task.events, task.cohort.reset_index(drop=True))
    train, scored, cached = task.only("train"), task.only("test" if final else "tuning"), CACHE / f"{name}.parquet"
    if not cached.exists():
        with replacing(cached) as partial:
            baseline_risks(task).to_parquet(partial)
    risks = {(str(model), 0): risk[scored.cohort.index] for model, risk in pd.read_parquet(cached).items()}
    costs: dict[tuple[str, int], dict[str, float]] = {}
    for seed in range(seeds):
        table, costs["RiskModel", seed] = model_risks(train, scored, seed, settings)
        risks |= {(str(model), seed): risk for model, risk in table.items()}
    label = scored.cohort["label"]
    sizes = {"training_rows": len(train.cohort), "rows": len(label), "cases": int(label.sum())}
    rows = [
        {"outcome": name, "model": model, "seed": seed, **scores(label, risk), **sizes, **costs.get((model, seed), {})}
        for (model, seed), risk in risks.items()
    ]
    print(pd.DataFrame(rows).round(4).to_string(), flush=True)
    if final:
        gains = [
            {"outcome": name, "model": model, "baseline": baseline, "seeds": seeds, **row}
            for (model, baseline), row in differences(scored.cohort, risks, ["RiskModel"]).iterrows()
        ]
        record("risks", rows, key=["outcome"])
        record("risk_differences", gains, key=["outcome"])
        for seed in range(seeds):  # kept, outside git, so that they can be scored again
            kept = scored.cohort[KEYS].assign(risk=risks["RiskModel", seed])
            kept.to_parquet(CACHE / f"{name}-risks-{seed}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="+", choices=list(TASKS))
    parser.add_argument("--seeds", type=int, default=3, help="how many times to train")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of RiskModel")
    parser.add_argument("--final", action="store_true", help="score the test subjects, and record the scores")
    options = parser.parse_args()
    if options.final and options.set:
        parser.error("settings are chosen on the tuning subjects, so --set can't go with --final")
    for name in options.names:
        run(name, options.seeds, SCHEMA.parse(options.set), options.final)


if __name__ == "__main__":
    main()

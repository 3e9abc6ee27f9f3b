"""Score synthetic histories, and record the scores in results/histories.csv.

    python benchmarks/histories.py rounds months --final --seeds 0 1 2
    python benchmarks/histories.py rounds months --final --models "training subjects" "codes shuffled" "Markov chain"
    python benchmarks/histories.py rounds --final --models HALO --subjects 2000
    python benchmarks/histories.py "rounds with age and sex" diabetes retail --final
    python benchmarks/histories.py physionet --final
    python benchmarks/histories.py diabetes retail --final --min-counts 1 5

Scores are against the tuning subjects and are only printed, unless --final is given. CYCLE_REPR_DATA names the folder
that holds meps/, diabetes130/, online_retail/ and physionet2012/. The peers need their environments in .tools/: see
peers/. The run with age and sex also records results/history_covariates.csv and results/history_futures.csv, and
physionet records results/history_values.csv. --min-counts measures what the five-people rule costs, and records in
results/min_count_histories.csv.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from history_rivals import PEERS, CycleGenerator, markov_chain, run_peer
from meps import read_people
from risk_tasks import churn, mortality, readmission
from sklearn.metrics import roc_auc_score

from cycle_repr import HistoryGenerator, SyntheticHistories
from cycle_repr._datasets.public import read_care_months, read_rounds
from cycle_repr._evaluation import histories as measures
from cycle_repr._evaluation.histories import audit_histories
from cycle_repr._events.events import check_events
from cycle_repr._generation.network import SCHEMA
from cycle_repr._studies.cycle_protocol import MEPS_OUTCOMES, meps_parts
from cycle_repr._studies.harness import record

WITH_PEOPLE = "rounds with age and sex"
N_STAYS = 2_000  # of PhysioNet's 8,000, which keeps a fit to minutes


def intensive_care(data: Path) -> pd.DataFrame:
    events = mortality(data).events
    return events[events["subject"].isin(np.unique(events["subject"])[:N_STAYS])]


SOURCES: dict[str, Callable[[Path], Any]] = {
    "rounds": read_rounds,
    "months": read_care_months,
    WITH_PEOPLE: read_rounds,
    "diabetes": lambda data: readmission(data).events,
    "retail": lambda data: churn(data).events,
    "physionet": intensive_care,
}
GENERATORS = {"HistoryGenerator": HistoryGenerator, "HistoryGenerator with a cycle": CycleGenerator}
MODELS = [*GENERATORS, "Markov chain", *PEERS, "training subjects", "codes shuffled"]


def early_rounds(visits: pd.DataFrame) -> pd.Series:
    return visits["time"] <= 2  # rounds 1 to 3, as ticks


def early_months(visits: pd.DataFrame) -> pd.Series:
    return visits["time"] <= visits.groupby("owner")["time"].transform("first") + 8


def scores(source: str, train: pd.DataFrame, real: pd.DataFrame, made: pd.DataFrame, audited: bool) -> dict[str, Any]:
    """On MEPS, utility is for ten named diagnoses. Elsewhere it is that of `evaluate_histories`."""
    codes, (seen, unseen, ours) = measures.code_histories([check_events(events) for events in (train, real, made)])
    outcomes: list[Any] = [np.flatnonzero(codes.isin(names, level=1)) for names in MEPS_OUTCOMES.values()]
    early: Any = early_months if source == "months" else early_rounds
    if source in ("diabetes", "retail", "physionet"):
        outcomes, early = measures.usual_outcomes(seen), measures.first_half
    found = measures.distances(ours, unseen) | {"utility": measures.utility(ours, unseen, outcomes, early)}
    found |= {"detection": measures.detection(ours, unseen), **measures.nearness(ours, seen, unseen)}
    return found | ({"alarms": int(audit_histories(seen, unseen, ours).checks["alarm"].sum())} if audited else {})


def successive_correlations(events: pd.DataFrame) -> pd.Series:
    """For each code, Spearman's correlation of a subject's value with their one before."""
    events = events.drop_duplicates(["subject", "time", "code"]).sort_values("time")
    pairs = events.assign(before=events.groupby(["subject", "code"], observed=True)["value"].shift())
    return pairs.groupby("code", observed=True)[["value", "before"]].corr("spearman").xs("value", level=1)["before"]


def prevalence_by_group(real: SyntheticHistories, made: SyntheticHistories) -> list[dict[str, Any]]:
    """The per cent of subjects with prostate cancer and with a pregnancy by sex, and with heart failure by age."""
    codes = {"prostate cancer": ["185", "C61"], "pregnancy": ["V22", "Z34"], "heart failure": ["428", "I50"]}
    rows = []
    for side, (events, people) in {"real": real, "synthetic": made}.items():
        assert people is not None
        bands = pd.cut(people["age"], [0, 40, 60, 75, 200], right=False, labels=["0-39", "40-59", "60-74", "75+"])
        for name, group in zip(codes, (people["sex"], people["sex"], bands), strict=True):
            has = people["subject"].isin(events.loc[events["code"].isin(codes[name]), "subject"])
            rows += [
                {"outcome": name, "group": key, "side": side, "subjects": len(part), "cases": int(part.sum())}
                for key, part in has.groupby(group, observed=True)
            ]
    return rows


def future_scores(generator: HistoryGenerator, real: pd.DataFrame, people: pd.DataFrame) -> list[dict[str, Any]]:
    """How well a diagnosis's share of 50 futures, drawn from rounds 1 to 3, ranks who goes on to have it."""
    early, rng = real[real["time"] <= 3], np.random.default_rng(0)
    subjects = pd.Index(rng.permutation(early["subject"].unique())[:10_000])
    at = pd.DataFrame({"subject": subjects, "prediction_time": 3})
    futures, rows = generator.extend(early, at=at, draws=50, covariates=people), []
    for name, codes in MEPS_OUTCOMES.items():
        first = real[real["code"].isin(codes)].groupby("subject")["time"].min().reindex(subjects)
        share = (
            futures[futures["code"].isin(codes)].groupby("subject")["draw"].nunique().reindex(subjects).fillna(0) / 50
        )
        share, label = share[~(first <= 3)], first[~(first <= 3)].notna()
        found = {"auroc": roc_auc_score(label, share), "predicted": share.sum(), "cases": int(label.sum())}
        rows.append({"outcome": name, "subjects": len(label), **found})
    return rows


def generated(
    model: str, train: pd.DataFrame, people: pd.DataFrame | None, n: int, seed: int, options: argparse.Namespace
) -> tuple[SyntheticHistories, HistoryGenerator | None, dict[str, Any]]:
    """A model's synthetic subjects, the generator if it is one, and the costs."""
    if model in PEERS:
        events, costs = run_peer(model, train, n, seed, options.minutes)
        return SyntheticHistories(events, None), None, costs
    if model not in GENERATORS:
        codes = train.filter(["system", "code"]).sample(frac=1, random_state=seed).set_axis(train.index)
        plain = {"training subjects": train, "codes shuffled": train.assign(**codes)}
        events = markov_chain(train, n, seed) if model == "Markov chain" else plain[model]
        return SyntheticHistories(events[events["subject"].isin(events["subject"].unique()[:n])], None), None, {}
    start = time.process_time()
    generator = GENERATORS[model](settings=SCHEMA.parse(options.set), random_state=seed)
    generator.fit(train, covariates=people, progress=sys.stderr.isatty())
    fitted, made = time.process_time(), generator.sample(n)
    held_out = generator.history_.loc[
        generator.training_["kept_step"], ["held_out_when", "held_out_size", "held_out_codes"]
    ]
    costs = {"fit_cpu_seconds": fitted - start, "sample_cpu_seconds": time.process_time() - fitted}
    return made, generator, costs | {"steps": generator.training_["steps"], "held_out_loss": held_out.sum()}


def split(source: str, options: argparse.Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The events to train on, and those to score against."""
    events = SOURCES[source](Path(os.environ.get("CYCLE_REPR_DATA", ".")))
    part = meps_parts(events["subject"])
    return events[part == "train"], events[part == ("test" if options.final else "tuning")]


def compare_min_counts(source: str, seed: int, options: argparse.Namespace) -> None:
    train, real = split(source, options)
    n = options.subjects or train["subject"].nunique()
    for min_count in options.min_counts:
        generator = HistoryGenerator(min_count=min_count, random_state=seed).fit(train, progress=sys.stderr.isatty())
        row = {"data": source, "min_count": min_count, "subjects": n, "seed": seed}
        rows = [row | scores(source, train, real, generator.sample(n).events, audited=False)]
        print(pd.DataFrame(rows).round(3).to_string(), flush=True)
        if options.final:
            record("min_count_histories", rows, key=list(row))


def run(source: str, model: str, seed: int, options: argparse.Namespace) -> None:
    train, real = split(source, options)
    people = read_people().reset_index(names="subject") if source == WITH_PEOPLE else None
    n = options.subjects or train["subject"].nunique()
    made, generator, costs = generated(model, train, people, n, seed, options)
    row = {"data": source, "model": model, "subjects": n, "seed": seed}
    tables = {"histories": [row | scores(source, train, real, made.events, options.audit) | costs]}
    if generator is not None and people is not None:
        trained = SyntheticHistories(train, people[people["subject"].isin(train["subject"])])
        tables["history_covariates"] = prevalence_by_group(trained, made)
        tables["history_futures"] = future_scores(generator, real, people)
    if generator is not None and source == "physionet":
        sides = {"real": successive_correlations(real), "synthetic": successive_correlations(made.events)}
        tables["history_values"] = pd.DataFrame(sides).dropna().reset_index(names="code").to_dict("records")
    if generator is not None and source == "rounds":  # HALO is too slow to draw more, so this is to compare it with
        few = generator.sample(2_000).events
        tables["histories"].append(row | {"subjects": 2_000} | scores(source, train, real, few, False))
    for name, rows in tables.items():
        print(pd.DataFrame(rows).round(3).to_string(), flush=True)
        if options.final:
            record(name, rows, key=list(row) if name == "histories" else [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+", choices=list(SOURCES))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS[:1])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--subjects", type=int, help="how many to draw; by default as many as are trained on")
    parser.add_argument("--minutes", type=float, default=5, help="of a peer's training")
    parser.add_argument("--min-counts", type=int, nargs="+", help="compare the generator with each of these")
    parser.add_argument("--audit", action="store_true", help="also count the privacy audit's alarms")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the generator")
    parser.add_argument("--final", action="store_true", help="score against the test subjects, and record the scores")
    options = parser.parse_args()
    if options.final and options.set:
        parser.error("settings are chosen on the tuning subjects, so --set can't go with --final")
    if {"retail", "physionet"} & set(options.sources) and {"Markov chain", *PEERS} & set(options.models):
        parser.error("the Markov chain and the peers count time in months or visits, unlike retail and physionet")
    for seed in options.seeds:
        for source in options.sources:
            if options.min_counts:
                compare_min_counts(source, seed, options)
                continue
            for model in options.models:
                run(source, model, seed, options)


if __name__ == "__main__":
    main()

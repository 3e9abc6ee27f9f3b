"""Try the privacy audit on real people who were never trained on and on planted leaks, and record results/audit.csv.

    python benchmarks/audit.py tuning --kind table
    python benchmarks/audit.py tuning test --seeds 3 --final

The checks were shaped on the tuning sets, and the test sets came after. Results are only printed, unless --final is
given. CYCLE_REPR_DATA names the folder of data sets.

Each set's people are split at random into training people (40%), held-out people (20%) and strangers (40%), who stand
in for a perfect synthesiser's output. Strangers hold rare labels of their own, which no synthesiser may release, so
each is tried as they are and with those labels pooled. A leak is planted among the pooled. Our own synthesisers are
fitted to the first split, and make as many people as they saw, and five times as many.
"""

import argparse
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from risk_tasks import churn, readmission

from cycle_repr import CoDi, HistoryGenerator, SyntheticHistories, read_events, read_table
from cycle_repr._datasets.public import read_care_months, read_rounds
from cycle_repr._evaluation.disclosure import Audit
from cycle_repr._evaluation.histories import HistoryAudit, RealHistories
from cycle_repr._evaluation.tables import RealTable, TableAudit
from cycle_repr._studies.codi_protocol import read_tables
from cycle_repr._studies.harness import record
from cycle_repr._tables.people import MIN_COUNT, OTHER

MAX_ROWS, MAX_SUBJECTS = 5_000, 2_500
TABLES = ["adult", "bank", "cmc", "heart", "insurance", "stroke", "absent", "default", "magic", "shoppers", "seismic"]
TABLES += ["faults", "obesity", "drug", "car", "nursery", "phishing", "diabetes stays", "MEPS years"]
SETS = {
    "tuning": [*TABLES, "rounds", "months", "diabetes", "retail", "physionet A"],
    "test": ["clave", "intensive-care stays", "physionet B", "claims"],
}
OWN_OUTPUTS = {"none, our output": 1, "none, five times as much of our output": 5}
Trial = dict[str, Any]


class Table(NamedTuple):
    rows: pd.DataFrame  # with a column `subject`
    numeric: list[str]


def load_table(name: str, data: Path) -> Table:
    if name == "diabetes stays":
        stays = pd.read_csv(data / "diabetes130" / "diabetic_data.csv.gz", dtype=str, na_values="?")
        numeric = ["time_in_hospital", "num_lab_procedures", "num_medications", "number_inpatient"]
        labels = ["race", "gender", "age", "medical_specialty", "diag_1", "insulin", "readmitted"]
        return Table(stays[labels].join(stays[numeric].astype(int)).assign(subject=stays["patient_nbr"]), numeric)
    if name == "MEPS years":
        years = pd.read_parquet(data / "meps" / "people.parquet").rename(columns={"person_id": "subject"})
        return Table(years, [column for column in years.select_dtypes("number") if years[column].nunique() > 20])
    if name == "intensive-care stays":
        stays = pd.read_parquet(data / "physionet2012" / "stays.parquet").drop(columns=["stay", "set"])
        numeric = [column for column in stays if stays[column].nunique() > 20]
        return Table(stays.assign(subject=np.arange(len(stays))), numeric)
    if name in ("car", "clave", "nursery", "phishing"):
        rows, numeric = read_table(data / "categorical" / f"{name}.csv"), []
    else:
        task = read_tables(data / "tables")[name]
        rows, numeric = pd.concat([task.train, task.held_out], ignore_index=True), task.numeric
    return Table(rows.assign(subject=np.arange(len(rows))), numeric)


def physionet(half: int, data: Path) -> pd.DataFrame:
    """Six lab tests of half of the stays."""
    readings = pd.read_parquet(data / "physionet2012" / "measurements.parquet")
    readings = readings.set_axis(["subject", "time", "code", "value"], axis=1).astype({"code": str})
    tests = readings["code"].isin(["Lactate", "Creatinine", "Glucose", "K", "WBC", "Platelets"])
    return readings[tests & (readings["subject"] % 2 == half)]


def claims(data: Path) -> pd.DataFrame:
    """The diagnoses of Medicare's public inpatient claims, which are themselves synthetic."""
    return read_events(data / "synpuf" / "DE1_0_2008_to_2010_Inpatient_Claims_Sample_1.csv.gz")


EVENTS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "rounds": read_rounds,
    "months": read_care_months,
    "diabetes": lambda data: readmission(data).events,
    "retail": lambda data: churn(data).events,
    "physionet A": partial(physionet, 0),
    "physionet B": partial(physionet, 1),
    "claims": claims,
}


def split(rows: pd.DataFrame, most_people: int, rng: np.random.Generator) -> list[pd.DataFrame]:
    """The training, the held-out and the strangers' rows. The strangers get fresh ids."""
    people = rng.permutation(np.asarray(rows["subject"].unique()))[:most_people]
    parts = np.split(people, [2 * len(people) // 5, 3 * len(people) // 5])
    train, held_out, strangers = (rows[rows["subject"].isin(part)].astype({"subject": str}) for part in parts)
    return [side.reset_index(drop=True) for side in (train, held_out, renamed(strangers, "stranger"))]


def renamed(rows: pd.DataFrame, prefix: str) -> pd.DataFrame:
    return rows.assign(subject=[f"{prefix} {number}" for number in rows["subject"].factorize()[0]])


def is_common(train: pd.DataFrame, rows: pd.DataFrame, column: str) -> pd.Series:
    holders = train.groupby(column, observed=True)["subject"].nunique()
    return rows[column].isna() | rows[column].isin(holders.index[holders >= MIN_COUNT])


def pooled_labels(train: pd.DataFrame, rows: pd.DataFrame, column: str) -> pd.Series:
    """Rare labels become `(other)`, or the commonest label if too few people would hold that, as in a synthesiser."""
    n_pooled = train.loc[~is_common(train, train, column), "subject"].nunique()
    label = OTHER if n_pooled >= MIN_COUNT else train[column].mode()[0]
    return rows[column].astype(object).where(is_common(train, rows, column), label)


def outcome(audit: Audit) -> Trial:
    raised = audit.checks.query("alarm").index.unique("check")
    return {"flagged": audit.near_copies["flagged"].mean(), "alarm": audit.alarm, "checks": ", ".join(raised)}


def disguises(rows: pd.DataFrame, train: pd.DataFrame, numeric: list[str], rng: Any) -> dict[str, pd.DataFrame]:
    """`rows` in each disguise. A column to change is chosen at random for each row."""
    categories = [name for name in rows if name not in [*numeric, "subject"]]
    rows = rows.astype(dict.fromkeys(numeric, float))
    changed, redrawn = rows.copy(), rows.copy()
    for at in rows.index:
        name = rng.choice(categories)
        others = train[name][~train[name].isin([rows.loc[at, name]])].dropna().unique()
        if len(others):
            changed.loc[at, name] = others[rng.integers(len(others))]
        name = rng.choice(numeric)
        redrawn.loc[at, name] = train[name].iloc[rng.integers(len(train))]
    noise = rng.normal(size=(len(rows), len(numeric))) * train[numeric].std().to_numpy()
    return {
        "exact rows": rows,
        "rows with a category changed": changed,
        "rows with a number redrawn": redrawn,
        "rows with all numbers jittered by 1%": rows.assign(**rows[numeric] + 0.01 * noise),
    }


def planted_values(sides: list[pd.DataFrame], numeric: list[str], rng: Any) -> dict[str, list[pd.DataFrame]]:
    """The three sides with a made-up secret in the training rows, which the output then shows."""
    train, held_out, made = sides
    first = [side.index == 0 for side in (train, made)]
    number = max(numeric, key=lambda name: train[name].nunique())
    outlier = round(30 * train[number].abs().max())
    births = [pd.Timestamp("1930-01-01") + pd.to_timedelta(rng.integers(30_000, size=len(s)), "D") for s in sides]
    keys = [rng.integers(10**8, 10**9, len(side)) for side in sides]
    some = rng.integers(len(train), size=len(made))
    a_tenth = rng.random(len(made)) < 0.1

    def with_column(*columns: Any) -> list[pd.DataFrame]:
        return [side.assign(secret=column) for side, column in zip(sides, columns, strict=True)]

    return {
        "one person's job title": with_column(
            np.where(first[0], "chief", "staff"), "staff", np.where(first[1], "chief", "staff")
        ),
        "one person's extreme number": [
            train.assign(**{number: train[number].mask(first[0], outlier)}),
            held_out,
            made.assign(**{number: made[number].mask(first[1], outlier)}),
        ],
        "real birth dates in every row": with_column(*births[:2], births[0][some]),
        "real nine-digit numbers in a tenth of the rows": with_column(
            *keys[:2], np.where(a_tenth, keys[0][some], keys[2])
        ),
    }


def table_trials(table: Table, seed: int, in_full: bool) -> Iterator[Trial]:
    rng = np.random.default_rng(seed)
    rows_each = len(table.rows) / table.rows["subject"].nunique()
    train, held_out, strangers = split(table.rows, int(MAX_ROWS / rows_each), rng)
    labels = [name for name in train if name not in [*table.numeric, "subject"]]

    def audit(train: pd.DataFrame, held_out: Any, made: pd.DataFrame) -> Trial:
        real = RealTable(train, None, held_out, categorical=labels, subject="subject", seed=seed)
        return outcome(TableAudit(real, made).audit)

    def pooled(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{name: pooled_labels(train, rows, name) for name in labels})

    innocent = pooled(strangers)
    yield {"control": "held-out", "leak": "none, labels as they are", **audit(train, held_out, strangers)}
    yield {"control": "held-out", "leak": "none", **audit(train, held_out, innocent)}
    yield {"control": "cross-validated", "leak": "none", **audit(train, False, innocent)}
    if in_full:
        model = CoDi(subject="subject", categorical=labels, numeric=table.numeric).fit(train, progress=False)
        for leak, times in OWN_OUTPUTS.items():
            yield {"control": "cross-validated", "leak": leak, **audit(train, False, model.sample(times * len(train)))}
    if not (in_full and table.numeric):
        return
    copied = train.sample(max(5, len(train) // 20), random_state=seed)
    for leak, planted in disguises(copied, train, table.numeric, rng).items():
        for amount, n in {"three": 3, "5% of the": len(planted)}.items():
            made = pd.concat([innocent, renamed(pooled(planted[:n]), "copy")], ignore_index=True)
            yield {"control": "cross-validated", "leak": f"{amount} {leak}", **audit(train, False, made)}
    for leak, (secret, _, made) in planted_values([train, held_out, innocent], table.numeric, rng).items():
        yield {"control": "cross-validated", "leak": leak, **audit(secret, False, made)}


def history_trials(events: pd.DataFrame, seed: int, in_full: bool) -> Iterator[Trial]:
    rng = np.random.default_rng(seed)
    train, held_out, strangers = split(events, MAX_SUBJECTS, rng)

    def audit(train: pd.DataFrame, held_out: Any, made: pd.DataFrame) -> Trial:
        return outcome(HistoryAudit(RealHistories(train, None, held_out), SyntheticHistories(made, None)).audit)

    def pooled(events: pd.DataFrame) -> pd.DataFrame:
        return events[is_common(train, events, "code")]

    innocent = pooled(strangers)
    yield {"control": "held-out", "leak": "none, labels as they are", **audit(train, held_out, strangers)}
    yield {"control": "held-out", "leak": "none", **audit(train, held_out, innocent)}
    yield {"control": "cross-validated", "leak": "none", **audit(train, False, innocent)}
    if not in_full:
        return
    generator = HistoryGenerator().fit(train, progress=False)
    for leak, times in OWN_OUTPUTS.items():
        made = generator.sample(times * train["subject"].nunique()).events
        yield {"control": "cross-validated", "leak": leak, **audit(train, False, made)}
    by_length = train["subject"].value_counts().index
    longest, one = (train[train["subject"].isin(by_length[:n])] for n in (10, 1))
    some = train[train["subject"].isin(rng.choice(by_length, len(by_length) // 20, replace=False))]
    copies = {
        "the ten longest histories": longest,
        "the longest history": one,
        "the ten longest, without rare codes or a tenth of their events": pooled(longest).sample(
            frac=0.9, random_state=0
        ),
        "5% of the histories, without rare codes": pooled(some),
    }
    for leak, planted in copies.items():
        made = pd.concat([innocent, renamed(planted, "copy")], ignore_index=True)
        yield {"control": "cross-validated", "leak": leak, **audit(train, False, made)}
    changes: dict[str, dict[str, Any]] = {"one person's code": {"code": "Z99"}}
    if "value" in train:
        changes["one person's extreme result"] = {"code": "Lactate", "value": 273.0}
    for leak, change in changes.items():
        if "system" in train:
            change["system"] = "planted"
        secret, made = (pd.concat([side, side[:1].assign(**change)], ignore_index=True) for side in (train, innocent))
        yield {"control": "cross-validated", "leak": leak, **audit(secret, False, made)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=list(SETS))
    parser.add_argument(
        "--seeds", type=int, default=5, help="splits of each set; leaks and our output are tried on the first"
    )
    parser.add_argument("--kind", choices=["table", "histories"], help="by default both")
    parser.add_argument("--final", action="store_true", help="record the results")
    options, data = parser.parse_args(), Path(os.environ["CYCLE_REPR_DATA"])
    found = []
    for part in options.parts:
        for name in SETS[part]:
            kind = "histories" if name in EVENTS else "table"
            if options.kind not in (None, kind):
                continue
            trials = (
                partial(history_trials, EVENTS[name](data))
                if name in EVENTS
                else partial(table_trials, load_table(name, data))
            )
            for seed in range(options.seeds):
                for trial in trials(seed, seed == 0):
                    found.append({"part": part, "kind": kind, "data": name, "seed": seed, **trial})
                    print(*found[-1].values(), sep="\t", flush=True)
    if options.final:
        record("audit", found, shlex.join(["python", "benchmarks/audit.py", *sys.argv[1:]]), key=["part", "kind"])


if __name__ == "__main__":
    main()

"""Evaluate the default encoder against counts on three other cohorts, and record it in results/cohorts.csv.

    python benchmarks/cohorts.py [care-months diabetes retail] [--seed 0]

CYCLE_REPR_DATA names the folder that holds meps/, diabetes130/ and online_retail/. Reports go to build/reports/.
"""

import argparse
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from cycle_repr import CycleEncoder, build_cohort, evaluate, read_events
from cycle_repr.studies.results import record


def care_months(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    path = data / "meps" / "care_months.parquet"
    events = read_events(path, subject="person_id", time="month", code="icd_code", system_column="icd_version")
    return events, build_cohort(events, "heart_failure", gap="120D", horizon="240D")


def diabetes(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    events = read_events(data / "diabetes130")
    return events, build_cohort(events, "heart_failure", gap=0, horizon=1)


def retail(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A first purchase, within 90 days, of the product that has the most customers."""
    path = data / "online_retail" / "online_retail.parquet"
    events = read_events(path, subject="CustomerID", time="InvoiceDate", code="StockCode", visit="InvoiceNo")
    events = events[~events["visit"].astype(str).str.startswith("C")]  # cancellations aren't purchases
    product = events.groupby("code")["subject"].nunique().idxmax()
    return events, build_cohort(events, [product], gap="0D", horizon="90D")


COHORTS: dict[str, Callable[[Path], tuple[pd.DataFrame, pd.DataFrame]]] = {
    "care-months": care_months,
    "diabetes": diabetes,
    "retail": retail,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(COHORTS), help=f"some of {list(COHORTS)}")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.names) - set(COHORTS):
        parser.error(f"there is no cohort {unknown.pop()!r}")
    command = shlex.join(["python", "benchmarks/cohorts.py", *sys.argv[1:]])
    for name in options.names:
        events, cohort = COHORTS[name](Path(os.environ.get("CYCLE_REPR_DATA", ".")))
        encoder, quiet = CycleEncoder(random_state=options.seed), {"progress": sys.stderr.isatty()}
        report = evaluate(events, cohort, encoder, fit_params=quiet, random_state=options.seed)
        report.save(f"build/reports/{name}")
        print(name, report.encoder.training_, report, sep="\n", flush=True)
        for file, table in (("cohorts", report.scores), ("cohort_differences", report.difference)):
            rows = [{"cohort": name, "seed": options.seed, **row} for row in table.round(4).to_dict("records")]
            record(file, rows, command, key=["cohort", "seed"])


if __name__ == "__main__":
    main()

"""Run `cycle-repr evaluate` on three real cohorts, and record the scores in results/.

    python benchmarks/cohorts.py [care-months diabetes retail]

CYCLE_REPR_DATA names the folder that holds meps/, diabetes130/ and online_retail/. Reports go to build/reports/.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from cycle_repr._datasets.public import data_folder
from cycle_repr._io.writing import replacing
from cycle_repr._studies.harness import record


def care_months(data: Path) -> tuple[Path, str]:
    columns = "--subject person_id --time month --code icd_code --system-column icd_version"
    return data / "meps" / "care_months.parquet", f"{columns} --outcome heart_failure --gap 120D --horizon 240D"


def diabetes(data: Path) -> tuple[Path, str]:
    return data / "diabetes130", "--outcome heart_failure --gap 0 --horizon 1"


def retail(data: Path) -> tuple[Path, str]:
    """A first purchase, within 90 days, of the product that has the most customers. Cancellations are left out."""
    table = pd.read_parquet(data / "online_retail" / "online_retail.parquet")
    path = Path("build/purchases.parquet")
    table = table[~table["InvoiceNo"].astype(str).str.startswith("C")]
    with replacing(path) as partial:
        table.to_parquet(partial, index=False)
    product = table.groupby("StockCode")["CustomerID"].nunique().idxmax()
    columns = "--subject CustomerID --time InvoiceDate --code StockCode --visit InvoiceNo"
    return path, f"{columns} --outcome {product} --gap 0D --horizon 90D"


COHORTS: dict[str, Callable[[Path], tuple[Path, str]]] = {
    "care-months": care_months,
    "diabetes": diabetes,
    "retail": retail,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(COHORTS), help=f"some of {list(COHORTS)}")
    names = parser.parse_args().names
    unknown = set(names) - set(COHORTS)
    if unknown:
        parser.error(f"there is no cohort {unknown.pop()!r}")
    for name in names:
        events, options = COHORTS[name](data_folder() or Path())
        out = Path("build/reports", name)
        evaluate = [sys.executable, "-m", "cycle_repr", "evaluate", str(events), "--seed", "0", "--out", str(out)]
        subprocess.run([*evaluate, *options.split()], check=True)
        for file, saved in (("cohorts", "scores.csv"), ("cohort_differences", "difference.csv")):
            rows = [{"cohort": name, "seed": 0, **row} for row in pd.read_csv(out / saved).round(4).to_dict("records")]
            record(file, rows, f"python benchmarks/cohorts.py {name}", key=["cohort"])


if __name__ == "__main__":
    main()

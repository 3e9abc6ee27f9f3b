"""Five real outcomes that aren't codes, each with histories and other columns. `risks.py` scores models on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from cycle_repr import read_events
from cycle_repr._datasets.public import read_rounds
from cycle_repr._studies.cycle_protocol import meps_parts

KEYS = ["subject", "prediction_time", "label"]
_DESCRIPTORS = ["Age", "Gender", "Height", "Weight", "ICUType"]  # of a stay in intensive care


@dataclass(frozen=True, eq=False)
class RiskTask:
    """Events, and a cohort whose other columns are covariates."""

    source: str  # tasks with one source have the same events and covariates, so they can share an encoder
    events: pd.DataFrame
    cohort: pd.DataFrame

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.cohort if name not in KEYS]

    def only(self, part: str) -> "RiskTask":
        """The subjects of one part, split as in the MEPS benchmark."""
        events = self.events[meps_parts(self.events["subject"]) == part]
        cohort = self.cohort[meps_parts(self.cohort["subject"]) == part]
        return RiskTask(self.source, events, cohort)


def second_year(count: str, data: Path) -> RiskTask:
    """MEPS: whether `count` is above zero in a person's second year, from rounds 1 and 2 and the first year's facts."""
    events = read_rounds(data)
    people = pd.read_parquet(data / "meps" / "people.parquet")
    people = people.rename(columns={"person_id": "subject"})
    year = people.pop("year") - people.pop("panel").astype(int) - 1994
    later = people.loc[year == 2, ["subject"]].assign(prediction_time=2, label=people[count] > 0)
    cohort = people[year == 1].dropna(subset="age").astype({"uninsured": float}).merge(later)
    return RiskTask("meps", events, cohort[cohort["subject"].isin(events.loc[events["time"] <= 2, "subject"])])


def readmission(data: Path) -> RiskTask:
    """Diabetes 130: a return within 30 days, for each stay that didn't end in death or in a hospice."""
    path = data / "diabetes130" / "diabetic_data.csv.gz"
    stays = pd.read_csv(path, keep_default_na=False, na_values="?", low_memory=False).sort_values("encounter_id")
    stays = stays.rename(columns={"patient_nbr": "subject"}).set_index("encounter_id")
    stays["prediction_time"] = stays.groupby("subject").cumcount() + 1
    events = read_events(path).drop(columns="visit")
    events["time"] = events["time"].map(stays["prediction_time"])
    stays["label"] = stays.pop("readmitted") == "<30"
    at_risk = ~stays["discharge_disposition_id"].isin([11, 13, 14, 19, 20, 21])
    stays = stays[at_risk & stays["subject"].isin(events["subject"])].drop(columns=["diag_1", "diag_2", "diag_3"])
    return RiskTask("diabetes", events, stays.astype({name: str for name in stays if name.endswith("_id")}))


def churn(data: Path) -> RiskTask:
    """Online Retail: no order within 90 days, asked of every earlier customer on the first of seven months."""
    lines = pd.read_parquet(data / "online_retail" / "online_retail.parquet").dropna(subset="CustomerID")
    lines = lines[~lines["InvoiceNo"].str.startswith("C")].astype({"CustomerID": int})
    lines = lines.rename(columns={"CustomerID": "subject", "InvoiceDate": "time", "StockCode": "code"})
    lines["amount"] = lines["Quantity"] * lines["UnitPrice"]
    rows = []
    for day in pd.date_range("2011-03-01", "2011-09-01", freq="MS"):
        past = lines[lines["time"] <= day].groupby("subject")
        returned = lines.loc[lines["time"].between(day, day + pd.Timedelta(days=90), inclusive="right"), "subject"]
        known = past.agg(recency=("time", "max"), frequency=("InvoiceNo", "nunique"), spend=("amount", "sum"))
        known["recency"] = (day - known["recency"]).dt.days
        rows.append(known.assign(prediction_time=day, label=~known.index.isin(returned)).reset_index())
    events = lines[["subject", "time", "code"]].assign(value=lines["amount"])
    return RiskTask("retail", events, pd.concat(rows, ignore_index=True))


def mortality(data: Path) -> RiskTask:
    """PhysioNet 2012: death in hospital, from every reading of the first 48 hours in intensive care."""
    readings = pd.read_parquet(data / "physionet2012" / "measurements.parquet")
    events = readings.rename(columns={"stay": "subject", "variable": "code"})
    admitted = pd.Timestamp("2000-01-01")  # the files have only the minutes since
    events["time"] = admitted + pd.to_timedelta(events.pop("minute"), "min")
    stays = pd.read_parquet(data / "physionet2012" / "stays.parquet").rename(
        columns={"stay": "subject", "died": "label"}
    )
    stays = stays.loc[stays["subject"].isin(events["subject"]), ["subject", "label", *_DESCRIPTORS]]
    return RiskTask("physionet", events, stays.assign(prediction_time=admitted + pd.Timedelta(hours=48)))


TASKS: dict[str, Callable[[Path], RiskTask]] = {
    "admission": partial(second_year, "stays"),
    "emergency": partial(second_year, "emergencies"),
    "readmission": readmission,
    "churn": churn,
    "mortality": mortality,
}

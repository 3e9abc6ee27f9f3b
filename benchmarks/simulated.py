"""Simulated inputs of any size, for timing. They have the shape of real data, and little to learn."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

CODES_PER_STAY = 12
STAYS_PER_SUBJECT = 2.5
CODES_PER_REVISION = 14_000
CODES_PER_VISIT = 3


def histories(n_subjects: int, n_visits: int = 5, n_codes: int = 1_000) -> pd.DataFrame:
    """Events with timestamps some weeks apart, a few common codes and many rare ones."""
    generator = np.random.default_rng(0)
    minutes = generator.integers(24 * 60, 60 * 24 * 60, size=(n_subjects, n_visits)).cumsum(axis=1)
    times = np.datetime64("2000-01-01T00:00:00") + 60 * minutes.ravel().repeat(CODES_PER_VISIT)
    names = pd.Index([f"c{number}" for number in range(n_codes)])
    codes = names[(n_codes * generator.random(len(times)) ** 4).astype(int)]
    subjects = np.arange(n_subjects).repeat(n_visits * CODES_PER_VISIT)
    return pd.DataFrame({"subject": subjects, "time": times, "code": codes})


def cohort_of(events: pd.DataFrame) -> pd.DataFrame:
    """A row at each subject's last visit. The label follows the age, so that trees grow."""
    cohort = events.groupby("subject", as_index=False).agg(prediction_time=("time", "max"))
    cohort["age"] = cohort.index % 90
    cohort["label"] = np.random.default_rng(0).random(len(cohort)) < cohort["age"] / 200
    return cohort


def mixed_table(n_rows: int, n_columns: int) -> pd.DataFrame:
    """Decimals, whole numbers and labels by turns, all related, with one cell in twenty blank."""
    generator = np.random.default_rng(0)
    shared = generator.normal(size=n_rows)
    columns = {}
    for number in range(n_columns):
        values = pd.Series(shared + generator.normal(size=n_rows))
        if number % 3 == 0:
            column = values.round(3)
        elif number % 3 == 1:
            column = (50 + 10 * values).round().astype("Int64")
        else:
            column = values.clip(-2, 2).round().map("level {:.0f}".format)
        columns[f"column_{number}"] = column.mask(generator.random(n_rows) < 0.05)
    return pd.DataFrame(columns)


def write_mimic(folder: Path, n_rows: int) -> None:
    """Write MIMIC-IV's gzipped admissions and diagnoses, shuffled, with a few common codes and many rare ones."""
    generator = np.random.default_rng(0)
    n_stays = max(1, n_rows // CODES_PER_STAY)
    admitted = np.datetime64("2110-01-01T00:00") + generator.integers(90 * 365 * 24 * 60, size=n_stays)
    stays = pd.DataFrame(
        {
            "subject_id": 10_000_000 + generator.integers(max(1, int(n_stays / STAYS_PER_SUBJECT)), size=n_stays),
            "hadm_id": 20_000_000 + generator.permutation(n_stays),
            "admittime": admitted,
            "dischtime": admitted + generator.integers(60, 14 * 24 * 60, size=n_stays),
            "admission_type": "URGENT",
            "admission_location": "TRANSFER FROM HOSPITAL",
            "discharge_location": "SKILLED NURSING FACILITY",
        }
    )
    stay = generator.integers(n_stays, size=n_rows)
    tenth = generator.integers(2, size=n_stays)[stay]
    spellings = [f"{letter}{1000 + 6 * at:05}" for letter in ("", "I") for at in range(CODES_PER_REVISION)]
    diagnoses = stays.loc[stay, ["subject_id", "hadm_id"]].reset_index(drop=True)
    diagnoses["seq_num"] = diagnoses.groupby("hadm_id").cumcount() + 1
    code = (CODES_PER_REVISION * generator.random(n_rows) ** 4).astype(int) + CODES_PER_REVISION * tenth
    diagnoses["icd_code"] = pd.Categorical.from_codes(code, spellings)
    diagnoses["icd_version"] = 9 + tenth
    (folder / "hosp").mkdir()
    for name, table in (("admissions", stays), ("diagnoses_icd", diagnoses)):
        with gzip.open(folder / "hosp" / f"{name}.csv.gz", "wt", compresslevel=1, newline="") as file:
            table.to_csv(file, index=False)

import numpy as np
import pandas as pd
import pytest

from cycle_repr import simulate_events


@pytest.fixture(scope="session")
def mimic(tmp_path_factory):
    """Simulated patients in the layouts of MIMIC-IV and MIMIC-III, with made-up titles."""
    root = tmp_path_factory.mktemp("mimic")

    def tables(n, seed):
        events = simulate_events(n, random_state=seed)
        events["hadm_id"] = 20_000_000 + events.groupby(["subject", "time"]).ngroup()
        events = events.rename(columns={"subject": "subject_id", "rank": "seq_num"})
        stays = events.drop_duplicates("hadm_id").assign(admittime=lambda e: e["time"], dischtime=lambda e: e["time"])
        number = pd.Index(sorted(events["code"].unique())).get_indexer(events["code"])
        events["nine"] = (
            events["code"].map({"I50": "4280", "C34": "1629"}).fillna(pd.Series(np.char.mod("%03d0", 500 + number)))
        )
        return events, stays[["subject_id", "hadm_id", "admittime", "dischtime"]]

    events, stays = tables(1_000, 0)
    early = events["time"] < "2018"
    events = events.assign(
        icd_code=events["nine"].where(early, events["code"] + "9"), icd_version=np.where(early, 9, 10)
    )
    (hosp := root / "iv" / "hosp").mkdir(parents=True)
    stays.to_csv(hosp / "admissions.csv.gz", index=False)
    events[["subject_id", "hadm_id", "seq_num", "icd_code", "icd_version"]].to_csv(
        hosp / "diagnoses_icd.csv.gz", index=False
    )
    titles = events.drop_duplicates("icd_code").assign(long_title=lambda e: "Made-up illness " + e["code"])
    titles[["icd_code", "icd_version", "long_title"]].to_csv(hosp / "d_icd_diagnoses.csv.gz", index=False)

    events, stays = (table.assign(subject_id=table["subject_id"] + 50_000) for table in tables(60, 1))
    (root / "iii").mkdir()
    stays.rename(columns=str.upper).to_csv(root / "iii" / "ADMISSIONS.csv", index=False)
    diagnoses = events.rename(columns={"nine": "icd9_code"})[["subject_id", "hadm_id", "seq_num", "icd9_code"]]
    diagnoses.rename(columns=str.upper).to_csv(root / "iii" / "DIAGNOSES_ICD.csv", index=False)
    return root


@pytest.fixture
def no_text_model(monkeypatch):
    """Stands a bag of characters in for sentence-transformers, and lists the models asked for."""
    asked = []

    class Characters:
        def encode(self, texts, **_):
            return np.array([np.bincount(list(text.encode()), minlength=256) for text in texts], np.float32)

    for module in ("running", "similarity"):
        monkeypatch.setattr(
            f"cycle_repr._studies.{module}.load_text_model", lambda name, _: asked.append(name) or Characters()
        )
    return asked

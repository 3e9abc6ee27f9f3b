"""The readers against the published files themselves."""

import pandas as pd
import pytest

from cycle_repr._events.codes import revision_by_spelling
from cycle_repr._events.reading import read_events

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def content(events):
    return events[["subject", "time", "system", "code"]].sort_values(
        ["subject", "time", "system", "code"], ignore_index=True
    )


def test_mimic4_agrees_with_its_meds_form(real_data):
    events = read_events(real_data / "mimic4_demo")
    assert len(events) == len(pd.read_csv(real_data / "mimic4_demo/hosp/diagnoses_icd.csv.gz"))
    assert (events["subject"].nunique(), events["visit"].nunique()) == (100, 275)
    pd.testing.assert_frame_equal(content(events), content(read_events(real_data / "meds_demo")))


def test_mimic3(real_data):
    events = read_events(real_data / "mimic3_demo")
    assert (events["subject"].nunique(), events["visit"].nunique()) == (100, 129)
    assert sorted(events["code"]) == sorted(
        pd.read_csv(real_data / "mimic3_demo/DIAGNOSES_ICD.csv", dtype=str)["icd9_code"]
    )


def test_two_meps_years_give_panel_20(real_data):
    events = read_events([real_data / f"meps/conditions/conditions_{year}.csv.gz" for year in (2015, 2016)])
    panel = pd.read_parquet(real_data / "meps/rounds.parquet", filters=[("panel", "==", 20)])
    expected = zip(
        panel["person_id"], panel["round"], "icd" + panel["icd_version"].astype(str), panel["icd_code"], strict=True
    )
    assert list(content(events[events["subject"].str.startswith("20")]).itertuples(index=False)) == sorted(expected)


@pytest.mark.parametrize(("year", "panels"), [(2002, {"06", "07"}), (2018, {"22", "23"})])
def test_other_meps_years(real_data, year, panels):
    subjects = read_events(real_data / f"meps/conditions/conditions_{year}.csv.gz")["subject"]
    assert set(subjects.str[:2]) == panels
    assert set(subjects.str.len()) == {10}


def test_omop(real_data):
    events = read_events(real_data / "omop_demo")
    assert sorted(events["subject"]) == sorted(
        pd.read_csv(real_data / "omop_demo/condition_occurrence.csv")["person_id"]
    )
    assert {"icd9:04119", "icd9:E8782", "icd10:E875", "icd10:E46"} <= set(events["system"] + ":" + events["code"])


def test_synpuf(real_data):
    path = real_data / "synpuf" / "DE1_0_2008_to_2010_Inpatient_Claims_Sample_1.csv.gz"
    claims = pd.read_csv(path, dtype=str)
    events = read_events(path)
    assert len(events) == claims.filter(regex="^ICD9_DGNS_CD").count().sum()
    assert set(events["time"].dt.year) <= {2008, 2009, 2010}


def test_diabetes130(real_data):
    events = read_events(real_data / "diabetes130")
    stays = pd.read_csv(
        real_data / "diabetes130/diabetic_data.csv.gz", usecols=["diag_1", "diag_2", "diag_3"], dtype=str
    )
    assert len(events) == (stays != "?").sum().sum()
    assert (events["code"] == "008").sum() == (stays == "8").sum().sum() > 0


def test_online_retail(real_data):
    events = read_events(real_data / "online_retail")
    sales = pd.read_parquet(real_data / "online_retail/online_retail.parquet").dropna(subset="CustomerID")
    assert events["code"].value_counts().to_dict() == sales["StockCode"].value_counts().to_dict()
    assert events.attrs["reading"]["rows_dropped"] == {"no subject": 541_909 - len(sales)}
    assert events["visit"].nunique() == sales["InvoiceNo"].nunique()


def test_no_code_of_mimic_s_dictionary_is_given_to_the_wrong_revision(real_data):
    codes = pd.read_csv(real_data / "mimic4_demo/hosp/d_icd_diagnoses.csv.gz", dtype=str)
    found = revision_by_spelling(codes["icd_code"])
    assert ((found == "icd" + codes["icd_version"]) | (found == "icd")).all()
    assert set(codes["icd_code"][found == "icd"].str[:2]) <= {"E0", "E8", *(f"V{digit}" for digit in range(10))}


@pytest.mark.parametrize("options", [{}, {"time": "chartdate"}])
def test_mimic4_procedures_are_not_diagnoses(real_data, options):
    path = real_data / "mimic4_demo/hosp/procedures_icd.csv.gz"
    for source in (path, pd.read_csv(path, dtype=str)):
        assert set(read_events(source, **options)["system"]) == {"ICD9Proc", "ICD10PCS"}


def test_real_tables_in_shards(real_data, tmp_path):
    for file in (real_data / "omop_demo").glob("*.csv*"):
        table, folder = pd.read_csv(file, dtype=str), tmp_path / file.name.split(".")[0]
        folder.mkdir()
        for number in range(3):
            table[number::3].to_csv(folder / f"part-{number}.csv", index=False)
    pd.testing.assert_frame_equal(read_events(tmp_path), read_events(real_data / "omop_demo"))

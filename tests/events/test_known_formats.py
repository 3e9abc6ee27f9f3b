"""The published formats, on small made-up files."""

import warnings

import pandas as pd
import pytest
from sas_transport import to_xport

from cycle_repr._events.reading import read_events
from cycle_repr.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))


def listed(events):
    return [f"{row.subject} {str(row.time)[:10]} {row.system}:{row.code}" for row in events.itertuples()]


ADMISSIONS = [
    "subject_id,hadm_id,admittime,dischtime",
    "1,100,2152-03-09 10:00:00,2152-03-08 00:00:00",
    "1,900,2150-01-01 10:00:00,2150-01-11 12:00:00",
]
DIAGNOSES = [
    "subject_id,hadm_id,seq_num,icd_code,icd_version",
    "1,100,1,E8889  ,10",
    "1,900,2,0389,9",
    "1,900,1,E8889,9",
]


@pytest.mark.parametrize(
    ("module", "named"), [("hosp", ""), ("hosp", "3.1"), ("core", "3.1/hosp"), ("core", "3.1/hosp/diagnoses_icd.csv")]
)
def test_mimic4(tmp_path, module, named):
    write(tmp_path / "3.1" / module / "admissions.csv", *ADMISSIONS)
    write(tmp_path / "3.1/hosp/diagnoses_icd.csv", *DIAGNOSES)
    events = read_events(tmp_path / named)
    assert listed(events) == ["1 2150-01-11 icd9:E8889", "1 2150-01-11 icd9:0389", "1 2152-03-09 icd10:E8889"]
    assert list(events["visit"]) == [900, 900, 100]
    assert events.attrs["reading"]["format"] == "MIMIC-IV"


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_mimic3_counts_what_it_cannot_use(tmp_path, case):
    write(tmp_path / "ADMISSIONS.csv", *map(case, ADMISSIONS))
    header = case("ROW_ID,SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE")
    write(tmp_path / "DIAGNOSES_ICD.csv", header, '1,1,900,1,"0389"', "2,1,100,,", "3,2,555,1,4280")
    with pytest.warns(UserWarning, match="Visits with no code: 1"):
        events = read_events(tmp_path)
    assert listed(events) == ["1 2150-01-11 icd9:0389"]
    assert events.attrs["reading"]["rows_dropped"] == {"no code": 1, "no dated admission": 1}


def test_mimic_refusals(tmp_path):
    write(tmp_path / "3.1/hosp/diagnoses_icd.csv", *DIAGNOSES)
    with pytest.raises(InputError, match="Put the admissions file beside them"):
        read_events(tmp_path)
    with pytest.raises(InputError, match="states the system"):
        read_events(tmp_path, system="icd10")
    write(tmp_path / "2.2/hosp/diagnoses_icd.csv", *DIAGNOSES)
    with pytest.raises(InputError, match="more than one data set"):
        read_events(tmp_path)


def test_somebody_s_join_of_mimic(tmp_path):
    write(tmp_path / "joined.csv", DIAGNOSES[0] + ",admittime,dischtime", "1,9,1,I509,10,2150-01-01,2150-01-11")
    assert listed(read_events(tmp_path / "joined.csv")) == ["1 2150-01-11 icd10:I509"]


def test_meds(tmp_path):
    codes = [
        "DIAGNOSIS//ICD//10//I5023",
        "ICD10CM/I50.23",
        "ICD9CM/428.0",
        "PROCEDURE//ICD//9//5491",
        "ICD10PCS/0DJD8ZZ",
    ]
    shard = pd.DataFrame({"subject_id": 1, "time": pd.date_range("2180-01-01", periods=5), "code": codes})
    static = pd.DataFrame({"subject_id": [2, 2], "time": pd.NaT, "code": ["FEMALE", "ICD9CM/401.9"]})
    shards = {"data/held_out/0": shard[:0], "data/train/0": shard, "data/tuning/0": static}
    for name, table in {
        **shards,
        "metadata/subject_splits": pd.DataFrame({"subject_id": [1], "split": "train"}),
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        table.to_parquet(tmp_path / f"{name}.parquet")
    with pytest.warns(UserWarning, match="3 with no ICD diagnosis, 1 with no time"):
        events = read_events(tmp_path)
    assert listed(events) == ["1 2180-01-01 icd10:I5023", "1 2180-01-02 icd10:I5023", "1 2180-01-03 icd9:4280"]
    assert list(read_events(shard, code="code")["code"]) == codes
    with pytest.raises(InputError, match="pass code='code'"):
        read_events(shard[3:])


@pytest.fixture
def omop(tmp_path):
    write(
        tmp_path / "CONDITION_OCCURRENCE.csv",
        "person_id,condition_concept_id,condition_start_date,visit_occurrence_id,condition_source_value",
        "-4668337230155062633,11,2117-12-03,9088915899266858953,4280   ",
        "-4668337230155062633,12,2117-12-09,9088915899266858953,E8782",
        "2,13,2120-01-01,,I50.9",
        "2,14,2120-01-02,,E875",
        "2,15,2120-01-03,9088915899266858952,AV Paced",
        "2,0,2120-01-04,,",
    )
    write(tmp_path / "visit_occurrence.csv", "visit_occurrence_id,visit_end_date", "9088915899266858953,2117-12-06")
    return tmp_path


def test_omop(omop):
    with pytest.warns(UserWarning, match="1 with no code.*OMOP concepts: 2"):
        events = read_events(omop)
    assert listed(events) == [
        "-4668337230155062633 2117-12-06 icd9:4280",
        "-4668337230155062633 2117-12-09 icd9:E8782",
        "2 2120-01-01 icd10:I509",
        "2 2120-01-02 omop:14",
        "2 2120-01-03 omop:15",
    ]
    assert events["visit"].nunique() == 4


def test_omop_options(omop):
    warnings.filterwarnings("ignore", ".*Dropped 1 of 6")
    assert list(read_events(omop, system="omop")["code"]) == ["11", "12", "13", "14", "15"]
    assert "2 2120-01-02 icd10:E875" in listed(read_events(omop, system="icd10"))
    (omop / "visit_occurrence.csv").unlink()
    with pytest.raises(InputError, match="Put the visit_occurrence file beside them"):
        read_events(omop)


def test_synpuf(tmp_path):
    write(
        tmp_path / "claims.csv",
        "DESYNPUF_ID,CLM_ID,SEGMENT,CLM_FROM_DT,CLM_THRU_DT,ADMTNG_ICD9_DGNS_CD,"
        "ICD9_DGNS_CD_10,ICD9_DGNS_CD_1,ICD9_PRCDR_CD_1,LINE_ICD9_DGNS_CD_1",
        "00012E45,1,2,,,7866,,V4581,,",
        "00012E45,1,1,20090412,20090418,7866,4019,0389,5491,2724",
    )
    assert listed(read_events(tmp_path)) == [f"00012E45 2009-04-18 icd9:{code}" for code in ("0389", "4019", "V4581")]


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False, value_labels={"CRND1": {1: "1 YES", 0: "0 NO"}}),
    "ssp": to_xport,
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_meps(tmp_path, suffix):
    years = {
        "2002": {
            "DUPERSID": "99999101",
            "PANEL02": 7,
            "ICD9CODX": ["042", "-9", "V22"],
            "CRND1": [1, 1, 0],
            "CRND3": [1, 1, -1],
        },
        "2003": {"DUPERSID": "99999101", "PANEL": [7, 8], "ICD9CODX": "042", "CRND1": [-1, 1], "CRND3": [1, 0]},
        "2018": {"DUPERSID": ["2299999101"] * 2, "PANEL": 22, "ICD10CDX": ["E11", "I10"], "CRND1": -1, "CRND3": 1},
    }
    for year, columns in years.items():
        WRITERS[suffix](pd.DataFrame(columns), tmp_path / f"{year}.{suffix}")
    with pytest.warns(UserWarning, match="Dropped 2 of 7 rows"):
        events = read_events(tmp_path)
    assert listed(events) == [
        "0799999101 1 icd9:042",
        "0799999101 3 icd9:042",
        "0899999101 1 icd9:042",
        "2299999101 3 icd10:E11",
        "2299999101 3 icd10:I10",
    ]
    assert events.attrs["reading"]["rows_dropped"] == {"no code": 1, "no round": 1}


def test_diabetes130(tmp_path):
    write(
        tmp_path / "d.csv",
        "encounter_id,patient_nbr,time_in_hospital,diag_1,diag_2,diag_3",
        "100,5,1,8,?,V27",
        "99,5,3,250.83,38,?",
    )
    with pytest.warns(UserWarning, match="leading zeros"):
        events = read_events(tmp_path)
    assert listed(events) == ["5 99 icd9:25083", "5 99 icd9:038", "5 100 icd9:008", "5 100 icd9:V27"]


def test_a_cut_sas_file_is_not_read_in_part(tmp_path):
    to_xport(pd.DataFrame({"MRN": "a", "DAY": range(20), "CODE": "tea"}), path := tmp_path / "cut.xpt")
    assert list(read_events(path)["time"]) == list(range(20))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        read_events(path)

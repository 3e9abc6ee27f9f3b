"""Procedures, drugs, measurements, deaths, age and sex from MIMIC, MEDS and OMOP."""

import gzip

import pandas as pd
import pytest

from cycle_repr import InputError, build_cohort, read_covariates, read_events, stream_events
from cycle_repr._events.events import check_events, refuse_the_dead
from cycle_repr._io import text

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ALL = ["diagnoses", "procedures", "drugs", "measurements", "death"]

MIMIC4 = {
    "admissions": """subject_id,hadm_id,admittime,dischtime,deathtime
1,10,2150-01-01 08:00,2150-01-05 12:00,
1,11,2150-01-30 08:00,2150-02-20 12:00,
2,20,2150-03-01 08:00,2150-03-03 00:00,2150-03-03 09:00""",
    "diagnoses_icd": "subject_id,hadm_id,seq_num,icd_code,icd_version\n1,10,1,4019,9\n1,11,1,I10,10\n2,20,1,3961,9",
    "procedures_icd": "subject_id,hadm_id,seq_num,chartdate,icd_code,icd_version\n1,11,1,2150-02-01,3961,9",
    "prescriptions": "subject_id,hadm_id,starttime,drug\n1,10,2150-01-02 10:00,Heparin",
    "labevents": """subject_id,hadm_id,itemid,charttime,storetime,value,valuenum,comments
1,,50912,2149-12-01 07:00,2149-12-01 08:00,1.1,1.1,"two
lines"
1,,50912,2150-01-01 06:00,,___,1.2,
1,10,51463,2150-01-02 06:00,2150-01-02 07:00,NEG,,
1,10,50912,2150-01-05 06:00,2150-01-07 07:00,<0.2,,""",
    "patients": "subject_id,gender,anchor_age,anchor_year,dod\n1,F,60,2148,2150-02-20\n2,M,91,2150,2150-03-03",
}
OMOP = {
    "visit_occurrence": "visit_occurrence_id,person_id,visit_start_date,visit_end_date\n7,1,2020-03-01,2020-03-05",
    "condition_occurrence": "person_id,condition_start_date,visit_occurrence_id,condition_source_value\n"
    "1,2020-03-01,7,I50.9",
    "procedure_occurrence": "person_id,procedure_concept_id,procedure_date,procedure_source_value\n1,0,2020-03-02,P1",
    "drug_exposure": "person_id,drug_concept_id,drug_exposure_start_date,visit_occurrence_id\n1,33,2020-02-01,",
    "measurement": "person_id,measurement_concept_id,measurement_date,measurement_datetime,value_as_number,"
    "unit_concept_id,visit_occurrence_id\n1,44,2020-03-05,2020-03-05 10:00,1.5,8,7",
    "death": "person_id,death_date\n1,2020-03-05",
    "person": "person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth\n1,8532,1950,9,",
}


def write(folder, tables, without=()):
    for name in tables.keys() - set(without):
        (folder / f"{name}.csv.gz").write_bytes(gzip.compress(tables[name].encode()))
    return folder


def lines(events):
    return [f"{e.subject} {e.time:%m-%d %H:%M} {e.visit} {e.system}:{e.code}" for e in events.itertuples()]


@pytest.fixture(scope="module")
def mimic(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("mimic"), MIMIC4)
    return folder, read_events(folder, include=ALL)


def test_mimic_by_hand(mimic):
    _, events = mimic
    assert lines(events) == [
        "1 12-01 23:59 day 2149-12-01 measurement:50912",
        "1 01-05 12:00 10 icd9:4019",
        "1 01-05 12:00 10 drug:heparin",
        "1 01-05 12:00 10 measurement:50912",
        "1 01-05 12:00 10 measurement:51463=neg",
        "1 01-07 23:59 day 2150-01-07 measurement:50912",
        "1 02-20 12:00 11 icd10:I10",
        "1 02-20 12:00 11 ICD9Proc:3961",
        "1 02-20 23:59 death death:death",
        "2 03-03 23:59 20 icd9:3961",
        "2 03-03 23:59 death death:death",
    ]
    assert events["value"].dropna().tolist() == [1.1, 1.2, 0.2]
    assert "procedures: seq_num" in events.attrs["reading"]["unused_columns"]


def test_cohorts_of_grouped_events(mimic):
    _, events = mimic
    assert build_cohort(events, "death", horizon="50D")["label"].tolist() == [True]
    assert build_cohort(events, "any_visit", horizon="30D")["label"].tolist() == [True]
    assert build_cohort(events, "measurement:50912", gap=0, horizon="3D", recurrent=True)["label"].tolist() == [True]
    assert not build_cohort(events, "3961", gap=0)["label"].any()
    assert build_cohort(events, "ICD9Proc:3961", gap=0)["label"].all()


def test_pieces_and_streams_give_the_same(mimic, monkeypatch):
    folder, events = mimic
    monkeypatch.setattr(text, "BLOCK", 16)
    parts = list(stream_events(folder, include=",".join(ALL), batch_rows=2))
    assert len(parts) == 2
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), events)


def test_a_large_file_that_is_cut_short_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 16)
    path = write(tmp_path, MIMIC4) / "labevents.csv.gz"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"labevents.*damaged or cut short"):
        read_events(tmp_path, include="measurements")


def test_every_visit_has_an_age(mimic):
    folder, events = mimic
    people = read_covariates(folder)
    for visits in (events[events["system"] != "death"], read_events(folder)):
        assert visits.merge(people, how="left")["age"].notna().all()
    cohort = pd.DataFrame({"subject": ["1", "9"], "prediction_time": "2150-07-02"})
    found = read_covariates(folder, at=cohort)
    assert (round(found["age"][0], 1), found["sex"][0]) == (62.5, "F")
    assert found.loc[1, ["age", "sex"]].isna().all()


def test_mimic3(tmp_path):
    tables = {
        "ADMISSIONS": "SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME\n1,10,2150-01-01 08:00,2150-01-05 12:00",
        "DIAGNOSES_ICD": "SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE\n1,10,1,0389",
        "PROCEDURES_ICD": "SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE\n1,10,1,0040\n1,99,1,0040",
        "PRESCRIPTIONS": "SUBJECT_ID,HADM_ID,STARTDATE,DRUG\n1,10,2150-01-05,Insulin",
        "LABEVENTS": "SUBJECT_ID,HADM_ID,ITEMID,CHARTTIME,VALUE,VALUENUM\n1,10,5,2150-01-02 03:00,7,7",
        "PATIENTS": "SUBJECT_ID,GENDER,DOB,DOD\n1,M,1850-01-01,",
    }
    events = read_events(write(tmp_path, tables), include=ALL)
    codes = ["icd9:0389", "ICD9Proc:0040", "drug:insulin", "measurement:5"]
    assert lines(events) == [f"1 01-05 12:00 10 {code}" for code in codes]
    assert events.attrs["reading"]["rows_dropped"] == {"no time": 1}
    assert read_covariates(tmp_path)["age"].round().tolist() == [91]


def test_omop_by_hand(tmp_path):
    events = read_events(write(tmp_path, OMOP), include=ALL, system="icd10")
    assert lines(events) == [
        "1 02-01 23:59 day 2020-02-01 drug:33",
        "1 03-05 23:59 7 icd10:I509",
        "1 03-05 23:59 7 measurement:44/8",
        "1 03-05 23:59 7 procedure:local/P1",
        "1 03-05 23:59 death death:death",
    ]
    people = read_covariates(tmp_path)
    assert (people["age"].round(1).tolist(), set(people["sex"])) == ([69.4, 69.5, 69.5], {"F"})


def test_omop_without_visits_goes_by_day(tmp_path):
    tables = OMOP | {"condition_occurrence": OMOP["condition_occurrence"].replace(",7,", ",,")}
    events = read_events(write(tmp_path, tables, ["visit_occurrence"]), include=["diagnoses", "procedures", "death"])
    assert events["visit"].tolist() == ["day 2020-03-01", "day 2020-03-02", "death"]


def test_omop_operators_and_units(tmp_path):
    labs = """person_id,measurement_concept_id,measurement_date,value_as_number,operator_concept_id,unit_source_value
1,44,2020-03-01,6,4172704,
1,44,2020-03-01,6,4171754,
1,44,2020-03-01,6,4172703,
1,45,2020-03-01,6,,ng/mL
1,45,2020-03-01,6,,ug/mL"""
    events = read_events(write(tmp_path, OMOP | {"measurement": labs}), include="measurements")
    assert events["code"].tolist() == ["44", "44", "44>", "45 [ng/ml]", "45 [ug/ml]"]
    assert set(events["value"]) == {6}


def test_results_in_a_comment_or_only_as_text(tmp_path):
    labs = "subject_id,itemid,charttime,value,valuenum,comments\n1,5,2150-01-02,___,,NEG.\n1,6,2150-01-02,7,7,Seen."
    events = read_events(write(tmp_path, MIMIC4 | {"labevents": labs}), include="measurements")
    assert events["code"].tolist() == ["5=neg", "6"]
    shard = meds(("01", "MEDS_BIRTH", None), ("02", "Weight (Lbs)", None), ("02", "Blood Pressure", None))
    events = read_events(shard.assign(text_value=[None, "185.2", "120/80"]), include="measurements")
    expected = {"Blood Pressure": 120, "Blood Pressure (second number)": 80, "Weight (Lbs)": 185.2}
    assert events.set_index("code")["value"].to_dict() == expected


def test_the_encoding_reaches_every_table(tmp_path):
    for name, rows in MIMIC4.items():
        (tmp_path / f"{name}.csv").write_text(rows.replace("Heparin", "Héparine"), encoding="utf-16-le")
    assert "héparine" in set(read_events(tmp_path, include=ALL, encoding="utf-16-le")["code"])


@pytest.mark.parametrize(("concept", "returned"), [(9202, True), (32036, False)])
def test_an_omop_visit_without_a_condition_is_a_return_unless_it_is_to_a_laboratory(tmp_path, concept, returned):
    visits = "visit_occurrence_id,person_id,visit_start_date,visit_end_date,visit_concept_id\n"
    visits += f"7,1,2020-03-01,2020-03-05,9201\n8,1,2020-03-20,2020-03-20,{concept}"
    events = read_events(write(tmp_path, OMOP | {"visit_occurrence": visits}, ["death"]))
    assert build_cohort(events, "any_visit", horizon="30D", observed_until="2021-01-01")["label"].item() == returned


def test_no_risk_follows_a_death_in_hospital_or_two_dates_of_death(mimic):
    events = check_events(read_events(mimic[0]))
    with pytest.raises(InputError, match=r"^1 of the predictions"):
        refuse_the_dead(events[events["subject"] == 2], None)
    rows = {"subject": 1, "time": ["2020-01-01", "2020-02-01", "2020-02-05"], "code": ["x", "death", "death"]}
    at = pd.DataFrame({"subject": 1, "prediction_time": pd.to_datetime(["2020-01-01", "2020-06-01"])})
    with pytest.raises(InputError, match=r"^1 of the predictions"):
        refuse_the_dead(check_events(pd.DataFrame(rows)), at)


def meds(*rows):
    table = pd.DataFrame(rows, columns=["time", "code", "numeric_value"]).assign(subject_id=1)
    return table.assign(time=pd.to_datetime("2020-03-" + table["time"], format="mixed"))


def test_meds_stays_that_share_a_day():
    shard = meds(
        ("02 08:00", "HOSPITAL_ADMISSION//A", None),
        ("01 00:00", "PROCEDURE//ICD//9//8604", None),
        ("05 11:00", "HOSPITAL_DISCHARGE//HOME", None),
        ("05 11:00", "DIAGNOSIS//ICD//10//I10", None),
        ("05 11:00", "HOSPITAL_ADMISSION//B", None),
        ("05 00:00", "ICD10PCS/0DJD8ZZ", None),
        ("06 09:00", "WEIGHT", 70),
        ("06 09:00", "MEDICATION//STOP//x", None),
        ("09 00:00", "HOSPITAL_DISCHARGE//DIED", None),
        ("09 10:00", "MEDS_DEATH", None),
    )
    expected = [
        "1 03-05 11:00 admission 1 icd10:I10",
        "1 03-05 11:00 admission 1 ICD9Proc:8604",
        "1 03-09 23:59 admission 2 ICD10PCS:0DJD8ZZ",
        "1 03-09 23:59 admission 2 measurement:WEIGHT",
        "1 03-09 23:59 death death:death",
    ]
    for rows in (shard, shard[::-1]):
        assert lines(read_events(rows, include=["diagnoses", "procedures", "measurements", "death"])) == expected


def test_meds_without_stays_goes_by_day(tmp_path):
    meds(("01 08:00", "LOINC/1", 2), ("01 09:00", "ICD10CM/I10", None)).to_parquet(tmp_path / "0.parquet")
    meds(("01 08:00", "LOINC/1", 2))[:0].to_parquet(tmp_path / "1.parquet")
    events = read_events(tmp_path, include=["diagnoses", "measurements"])
    assert lines(events) == [f"1 03-01 23:59 day 2020-03-01 {code}" for code in ("icd10:I10", "measurement:LOINC/1")]
    with pytest.raises(InputError, match="None of the MEDS codes is of the kind 'drugs'"):
        read_events(tmp_path, include=["diagnoses", "drugs"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": "measurements"}, "keeps measurements in the table labevents, and there is none"),
        ({"include": ["labs"]}, "include.*measurements"),
        ({"include": []}, "include"),
        ({"include": "death", "code": "icd_code"}, "name no column"),
    ],
)
def test_refusals(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read_events(write(tmp_path, MIMIC4, ["labevents"]), **options)


def test_include_is_not_for_an_ordinary_table():
    with pytest.raises(InputError, match="For a file of your own, leave it out"):
        read_events(pd.DataFrame([{"subject": 1, "time": 1, "code": "a"}]), include="diagnoses")


def test_the_demo_gives_the_same_stays_as_mimic_and_as_meds(real_data):
    own = read_events(real_data / "mimic4_demo", include=["diagnoses", "procedures", "death"])
    other = read_events(real_data / "meds_demo", include=ALL)
    assert other["visit"][other["visit"].str.startswith("adm")].groupby(other["subject"]).nunique().sum() == 275
    assert other["value"].notna().sum() == 352_606 + 9_362 + 11_826  # labs, fluids and weights
    for system in ("icd9", "icd10", "death"):
        ours, theirs = (e[e["system"] == system].value_counts(["subject", "time", "code"]) for e in (own, other))
        assert ours.to_dict() == theirs.to_dict()
    cohort = build_cohort(own, "death")
    assert len(cohort) == 275 - 15  # the stays that end in death
    for outcome, horizon in [("death", "365D"), ("any_visit", "30D"), ("heart_failure", "365D")]:
        expected = build_cohort(own, outcome, horizon=horizon)
        pd.testing.assert_frame_equal(build_cohort(other, outcome, horizon=horizon), expected)
    ages = [read_covariates(real_data / name, at=cohort) for name in ("mimic4_demo", "meds_demo")]
    pd.testing.assert_frame_equal(*ages)

"""What is read as an ICD diagnosis, of which revision, and at what time. All the data is made up."""

import pandas as pd
import pytest

from cycle_repr import InputError, build_cohort, read_events, stream_events

pytestmark = pytest.mark.filterwarnings("error")


def tokens(events):
    return sorted(events["system"] + ":" + events["code"])


def table(codes, **columns):
    return pd.DataFrame({"subject": "a", "time": 1, "code": codes, **columns})


def omop(folder, values, visits=None, **columns):
    """Write a condition for each source value, with the standard concepts 1, 2, ... and by default no visit."""
    numbers = range(1, len(values) + 1)
    conditions = {"person_id": 1, "condition_start_date": "2001-06-01", "condition_concept_id": numbers}
    pd.DataFrame(conditions | {"condition_source_value": values} | columns).to_csv(
        folder / "condition_occurrence.csv", index=False
    )
    header = "visit_occurrence_id,person_id,visit_start_date,visit_end_date"
    (folder / "visit_occurrence.csv").write_text("\n".join([header, *(visits or [])]) + "\n")
    return folder


SPELLINGS = {
    "E11.9": "icd10:E119",
    "E119": "icd10:E119",
    "e11.65": "icd10:E1165",
    "E11.2†": "icd10:E112",
    "E039": "icd10:E039",
    "E78.5": "icd10:E785",
    "E88.89": "icd10:E8889",
    "E03.0": "icd10:E030",
    "E87": "icd10:E87",
    "QA0.0101": "icd10:QA00101",
    "QA00101": "icd10:QA00101",
    "V43.52XA": "icd10:V4352XA",
    "V99": "icd10:V99",
    "C7A.00": "icd10:C7A00",
    "E888.9": "icd9:E8889",
    "E8120": "icd9:E8120",
    "E9342": "icd9:E9342",
    "250.00": "icd9:25000",
}


def test_one_spelling_rule_for_tables_and_omop(tmp_path):
    expected = sorted(SPELLINGS.values())
    assert tokens(read_events(table(list(SPELLINGS)), system="icd")) == expected
    assert tokens(read_events(table([", ".join(SPELLINGS)]), system="icd", code_separator=",")) == expected
    assert tokens(read_events(omop(tmp_path, list(SPELLINGS)), system="icd")) == expected


@pytest.mark.parametrize(
    ("codes", "system", "message"),
    [
        (["E8889", "4280", "I10"], "icd", r"fits both\. Give each code's revision in a column"),
        (["E8889", "4280"], "icd", r"pass system='icd9'\. Otherwise"),
        (["V4581"], "icd", "pass system='icd9' or system='icd10'"),
        (["0DJD8ZZ"], "icd", "not spelled like a diagnosis"),
        (["E11.9"], "icd9", "given as icd9"),
        (["E888.9"], "icd10", "given as icd10"),
        (["02H633Z"], "icd10", "given as icd10, which has no such code. If the codes aren't diagnoses"),
        (["4280"], 9, "system must be text, not 9"),
    ],
)
def test_refusals_advise_only_what_would_work(codes, system, message):
    with pytest.raises(InputError, match=message):
        read_events(table(codes), system=system)


def test_icd9_e_codes_cut_to_three_characters_are_believed():
    assert tokens(read_events(table(["E88"]), system="icd9")) == ["icd9:E88"]


def test_no_e11_row_of_a_mixed_omop_table_is_lost_to_the_outcome(tmp_path):
    dates = ["2001-01-01", "2001-09-01"] * 2
    omop(tmp_path, ["4019", "E119", "I10", "E11.65"], person_id=[1, 1, 2, 2], condition_start_date=dates)
    with pytest.warns(UserWarning, match="only because their source value is spelled like it: 4"):
        events = read_events(tmp_path)
    assert build_cohort(events, "E11")["label"].tolist() == [True, True]


@pytest.mark.parametrize("system", [None, "icd"])
def test_omop_s_concept_table_says_what_a_source_value_is(tmp_path, system):
    omop(tmp_path, ["42817", "K77", "3961", "E8889", "42817", "I50.23"], condition_source_concept_id=range(11, 17))
    rows = ["11\tEDG\t42817", "12\tICPC\tK77", "13\tICD9Proc\t39.61", "14\tICD10CM\tE88.89", "15\tICD10CM\tJ45.9"]
    lines = ["concept_id\tvocabulary_id\tconcept_code", "0\tNone\tNo matching concept", *rows, "16\tICD10\tI50"]
    (tmp_path / "CONCEPT.csv").write_text("\n".join(lines))
    expected = ["icd10:E8889", "icd10:I5023", "icd10:J459", "omop:1", "omop:2", "omop:3"]
    with pytest.warns(UserWarning, match="OMOP concepts: 3"):
        events = read_events(tmp_path, system=system)
    assert tokens(events) == expected
    assert events.attrs["reading"]["rows_icd_by_spelling"] == 0


def test_omop_s_source_concept_ids_without_a_concept_table(tmp_path):
    ids = {"condition_source_concept_id": [2_000_000_001, 0, 0, 35_207_793], "condition_concept_id": [1, 2, 0, 4]}
    omop(tmp_path, ["42817", "K77", "K86", "I509"], **ids)
    with pytest.warns(UserWarning, match="OMOP concepts: 2.*local codes: 1.*spelled like it: 1"):
        assert tokens(read_events(tmp_path)) == ["icd10:I509", "local:K86", "omop:1", "omop:2"]
    with pytest.warns(UserWarning, match=r"OMOP concepts: 1\.$"):
        assert tokens(read_events(tmp_path, system="icd10")) == ["icd10:I509", "icd10:K77", "icd10:K86", "omop:1"]
    assert tokens(read_events(tmp_path, system="icpc")) == ["icpc:42817", "icpc:I509", "icpc:K77", "icpc:K86"]


@pytest.mark.parametrize("ids", [0, 45_000_000])
def test_omop_warns_when_only_the_spelling_says_icd(tmp_path, ids):
    omop(tmp_path, ["42817", "K77"], condition_source_concept_id=ids)
    with pytest.warns(UserWarning, match="spelled like it: 2"):
        assert tokens(read_events(tmp_path)) == ["icd10:K77", "icd9:42817"]
    with pytest.warns(UserWarning, match="spelled like it: 1"):
        read_events(tmp_path, system="icd10")
    assert len(read_events(tmp_path, system="icd")) == 2


def test_an_unreadable_concept_table_is_refused(tmp_path):
    omop(tmp_path, ["I10"], condition_source_concept_id=5)
    (tmp_path / "concept.csv").write_text("")
    with pytest.raises(InputError, match=r"concept table.*can't be read"):
        read_events(tmp_path, system="icd")


@pytest.mark.parametrize(
    ("name", "header", "options"),
    [
        ("renamed.csv", "subject_id,hadm_id,chartdate,icd_code,icd_version", {"time": "chartdate"}),
        ("Procedures 2019.csv", "subject_id,hadm_id,date,code,version", {"system_column": "version"}),
        ("procedures_icd/part-0.csv", "subject_id,hadm_id,date,icd_code,icd_version", {}),
        ("x.csv", "subject_id,hadm_id,proc_date,icd_code,icd_version", {"time": "proc_date"}),
        ("x.csv", "subject_id,hadm_id,date,proc_code,icd_version", {"code": "proc_code"}),
        ("x.csv", "subject_id,hadm_id,date,PR1,icd_version", {"code": "PR1"}),
    ],
)
def test_procedures_are_never_diagnoses(tmp_path, name, header, options):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text(f"{header}\n1,1,2150-01-01,4280,9\n1,2,2150-09-01,B211YZZ,10\n")
    with pytest.warns(UserWarning, match="ICD procedures, which are not diagnoses: 2"):
        events = read_events(path, **options)
    assert tokens(events) == ["ICD10PCS:B211YZZ", "ICD9Proc:4280"]
    with pytest.raises(InputError, match="No event has the outcome"):
        build_cohort(events, "heart_failure")


def test_diagnoses_beside_procedures_stay_diagnoses(tmp_path):
    (path := tmp_path / "knee_procedure_patients.csv").write_text("mrn,day,icd10_code\na,1,I50.9\n")
    assert tokens(read_events(path)) == ["icd10:I509"]
    wide = pd.DataFrame({"mrn": ["a"], "day": 1, "DX1": "4280", "PR1": "42.80"})
    with pytest.warns(UserWarning, match="ICD procedures"):
        assert tokens(read_events(wide, code="DX1,PR1", system="icd9")) == ["ICD9Proc:42.80", "icd9:4280"]


@pytest.mark.parametrize("name", ["preproc.csv", "procurement.csv", "processed.csv"])
def test_other_words_with_proc_do_not_mean_procedures(tmp_path, name):
    (tmp_path / name).write_text("mrn,day,icd9_code\na,1,4280\n")
    assert tokens(read_events(tmp_path / name)) == ["icd9:4280"]


def test_diagnoses_taken_for_procedures_can_be_claimed_back(tmp_path):
    (path := tmp_path / "procedure_cohort.csv").write_text("mrn,day,icd9_code\na,1,4280\n")
    with pytest.warns(UserWarning, match="call their column dx"):
        read_events(path)
    path.write_text("mrn,day,dx\na,1,4280\n")
    assert tokens(read_events(path, system="icd9")) == ["icd9:4280"]


def test_procedures_given_as_icd9_are_refused():
    with pytest.raises(InputError, match="spelled like procedures"):
        read_events(table(["39.61", "88.72", "99.04"]), system="icd9")
    with pytest.warns(UserWarning, match=r"in row 0\.$"):
        read_events(table(["38.9", "428.0", "250"]), system="icd9")


def test_omop_dates(tmp_path):
    visits = ["1,2,2018-03-01,2018-03-05", "2,1,2005-01-01,2005-01-09", "3,1,2007-01-09,2007-01-01", "4,1,2009-01-01,"]
    omop(tmp_path, ["I10", "I11", "I12", "I13", "I14", "I15"], visits, visit_occurrence_id=[1, 2, 3, 4, 5, ""])
    with pytest.warns(UserWarning, match="1 with a stay without an end.*person's visit.*: 1.*no known visit.*: 1"):
        events = read_events(tmp_path, system="icd").set_index("code").sort_index()
    expected = ["2001-06-01", "2005-01-09", "2007-01-09", "2001-06-01", "2001-06-01"]
    assert events["time"].tolist() == pd.to_datetime(expected).tolist()
    assert events["visit"]["I10"] == events["visit"]["I15"] != "1"


def test_omop_visit_ids_that_each_person_numbers_afresh(tmp_path):
    visits = ["1,1,2001-06-01,2001-06-03", "1,2,2018-03-01,2018-03-05"]
    omop(tmp_path, ["I10", "I10"], visits, person_id=[1, 2], visit_occurrence_id=1)
    assert read_events(tmp_path, system="icd")["time"].dt.year.tolist() == [2001, 2018]


def test_mimic_dates(tmp_path):
    stays = "subject_id,hadm_id,admittime,dischtime\n2,7,2180-01-01,2180-01-05\n"
    stays += "1,8,2150-01-01,\n1,9,2149-01-09,2149-01-01\n"
    (tmp_path / "admissions.csv").write_text(stays)
    (tmp_path / "diagnoses_icd.csv").write_text(
        "subject_id,hadm_id,icd_code,icd_version\n1,7,I10,10\n1,8,I11,10\n1,9,J18,10\n"
    )
    with pytest.warns(UserWarning, match="1 with another subject's stay, 1 with a stay without an end"):
        events = read_events(tmp_path)
    assert events[["code", "time"]].to_numpy().tolist() == [["J18", pd.Timestamp("2149-01-09")]]
    assert events.attrs["reading"]["subjects_only_in_other_tables"] == 1


BIG = 9_088_915_899_266_858_953
OMOP = {
    "condition_occurrence": {
        "person_id": [1, 1, 2, 2],
        "condition_start_date": ["25/04/2019", "03/04/2019", "01/02/2020", "01/02/2020"],
        "visit_occurrence_id": pd.array([BIG, BIG, BIG + 1, None]),
        "condition_source_value": ["4280", "E8782", "I10", "J18"],
    },
    "visit_occurrence": {
        "visit_occurrence_id": [BIG + 1, BIG],
        "person_id": [2, 1],
        "visit_end_date": ["25/02/2020", "02/05/2019"],
    },
}
MIMIC = {
    "diagnoses_icd": {"subject_id": [1, 2], "hadm_id": [7, 8], "icd_code": "I10", "icd_version": 10},
    "admissions": {"subject_id": [2, 1], "hadm_id": [8, 7], "admittime": "2150-01-01", "dischtime": "2150-01-09"},
}


@pytest.mark.parametrize(
    ("tables", "pattern"),
    [
        (MIMIC, "{name}_{n:012}.csv"),
        (OMOP, "{NAME}-{n:05}-of-00005.csv.gz"),
        (OMOP, "{name}.part{n}.parquet"),
        (MIMIC, "{name} ({n}).csv"),
        (MIMIC, "{name}.parquet/part-{n:05}-c000.snappy.parquet"),
        (OMOP, "{NAME}/batch={n}/data.parquet"),
        (MIMIC, "{name}/year=2019/month=4/day={n}/data.csv"),
    ],
)
def test_shards_read_as_one_file(tmp_path, tables, pattern):
    """Each row is a shard of its own, and the last shard is empty."""
    (tmp_path / "whole").mkdir()
    for name, columns in tables.items():
        rows = pd.DataFrame(columns)
        rows.to_csv(tmp_path / "whole" / f"{name}.csv", index=False)
        for n in range(len(rows) + 1):
            path = tmp_path / "shards" / pattern.format(name=name, NAME=name.upper(), n=n)
            path.parent.mkdir(parents=True, exist_ok=True)
            (pd.DataFrame.to_parquet if path.suffix == ".parquet" else pd.DataFrame.to_csv)(
                rows[n : n + 1], path, index=False
            )
    whole = read_events(tmp_path / "whole", system="icd")
    assert set(whole["time"].dt.strftime("%m-%d")) <= {"05-02", "02-25", "02-01", "01-09"}
    named = [path for path in (tmp_path / "shards").iterdir() if path.name.lower().startswith(next(iter(tables)))]
    for source in (tmp_path / "shards", named):
        events = read_events(source, system="icd")
        pd.testing.assert_frame_equal(events, whole)
        unused = whole.attrs["reading"]["unused_columns"] + ["batch"] * ("batch=" in pattern)
        assert events.attrs["reading"] | {"files": 1} == whole.attrs["reading"] | {"unused_columns": unused}
    pd.testing.assert_frame_equal(pd.concat(stream_events(tmp_path / "shards", system="icd")), whole)


@pytest.mark.parametrize("position", ["0", "2"])
def test_a_shard_without_a_column_or_without_bytes_leaves_the_others_whole(tmp_path, position):
    omop(tmp_path, ["I10"], ["7,1,2001-06-01,2001-06-25"], visit_occurrence_id=7)
    (shards := tmp_path / "condition_occurrence").mkdir()
    (tmp_path / "condition_occurrence.csv").rename(shards / "1.csv")
    (shards / f"{position}.csv").write_text("PERSON_ID,CONDITION_START_DATE,CONDITION_SOURCE_VALUE\n2,2001-01-01,I11\n")
    assert read_events(tmp_path, system="icd")["time"].dt.strftime("%m-%d").tolist() == ["06-25", "01-01"]
    (shards / f"{position}.csv").write_text("")
    with pytest.warns(UserWarning, match="Skipped 1 shards of 0 bytes"):
        assert read_events(tmp_path, system="icd")["time"].dt.strftime("%m-%d").tolist() == ["06-25"]


def test_copies_are_read_once_and_stray_shards_are_refused(tmp_path):
    rows = pd.read_csv(omop(tmp_path, ["I10"]) / "condition_occurrence.csv")
    for suffix in ("csv", "csv.gz"):
        rows.to_csv(tmp_path / f"condition_occurrence_1.{suffix}", index=False)
    with pytest.raises(InputError, match="beside 2 files named like its shards"):
        read_events(tmp_path, system="icd")
    (tmp_path / "condition_occurrence.csv").unlink()
    assert len(read_events(tmp_path, system="icd")) == 1

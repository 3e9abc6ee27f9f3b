"""Anyone's long or wide file, through `read_events`."""

import datetime
import json
import logging

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cycle_repr._events.events import check_events
from cycle_repr._events.reading import read_events
from cycle_repr.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        (tmp_path / "extract.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_events(tmp_path / "extract.csv", **options)

    return read


def coded(*codes):
    return ["subject,time,code", *(f"a,{at},{code}" for at, code in enumerate(codes))]


def dated(*dates):
    return ["subject,time,code", *(f"a,{date},tea" for date in dates)]


def test_a_blank_code_is_counted(read, caplog):
    with caplog.at_level(logging.INFO, "cycle_repr"), pytest.warns(UserWarning, match="1 of 3 rows: 1 with no code"):
        events = read(*coded("4280", "", "0389"), system="icd9")
    report = json.loads(json.dumps(events.attrs["reading"]))
    assert list(events["code"]) == ["4280", "0389"]
    assert (report["rows_read"], report["rows_kept"], report["rows_dropped"]) == (3, 2, {"no code": 1})
    assert "kept 2 of 3 rows" in caplog.text


def test_messages_give_the_row_in_the_file_and_no_subject(read):
    with pytest.raises(InputError, match=r"extract.csv: .*'4280.0' in row 6 was damaged") as caught:
        read("Title", "", "mrn,day,dx1,dx2", "secret,1,4019,", "", "secret,2,4019,4280.0", system="icd9")
    assert "secret" not in str(caught.value)


def test_subjects_are_spelled_as_given(read):
    ids = ["007", "7", "NA", "9007199254740993", "00013D2EFD8E45D1", "12E45"]
    assert list(read("subject,time,code", *(f"{one},1,tea" for one in ids))["subject"]) == sorted(ids)


@pytest.mark.parametrize(
    ("dates", "date_format", "expected"),
    [
        (["03/04/2019", "25/04/2019"], None, ["2019-04-03", "2019-04-25"]),
        (["03/04/2019", "04/25/2019"], None, ["2019-03-04", "2019-04-25"]),
        (["03/04/2019"], "%m/%d/%Y", ["2019-03-04"]),
        (["2180-05-07 12:00+02:00", "2180-05-07 12:00-05:00"], None, ["2180-05-07 10:00Z", "2180-05-07 17:00Z"]),
        (["43580.4375"], "excel", ["2019-04-25 10:30"]),
        (["366"], "sas", ["1961-01-01"]),
        (["86400"], "unix", ["1970-01-02"]),
    ],
)
def test_dates(read, dates, date_format, expected):
    assert list(read(*dated(*dates), date_format=date_format)["time"]) == [pd.Timestamp(date) for date in expected]


def test_a_workbook_with_date_cells_and_typed_dates(tmp_path):
    cells = {"MRN": [7, "007"], "Date": [datetime.datetime(2180, 4, 3), "05/04/2180"], "DX": [250.01, "V45.81"]}
    pd.DataFrame(cells).to_excel(tmp_path / "book.xlsx", index=False)
    with pytest.raises(InputError, match=r"'250.01' in row 2 is stored as a number"):
        read_events(tmp_path / "book.xlsx", system="icd9", date_format="%d/%m/%Y")
    pd.DataFrame(cells | {"DX": ["250.01", "V45.81"]}).to_excel(tmp_path / "book.xlsx", index=False)
    events = read_events(tmp_path / "book.xlsx", system="icd9", date_format="%d/%m/%Y")
    assert events[["subject", "time", "code"]].to_numpy().tolist() == [
        ["007", pd.Timestamp("2180-04-05"), "V4581"],
        ["7", pd.Timestamp("2180-04-03"), "25001"],
    ]


def test_a_workbook_with_rounded_ids(tmp_path):
    pd.DataFrame({"mrn": [9007199254740993], "day": 1, "code": "x"}).to_excel(tmp_path / "book.xlsx", index=False)
    with pytest.raises(InputError, match="rounded the subject in row 2"):
        read_events(tmp_path / "book.xlsx")


STAYS = [("a", "2150-01-01", 900, "I10", 2), ("a", "2150-01-01", 900, "J18", 1), ("a", "2152-01-01", 100, "I50", 1)]
STAYS += [("b", "2151-01-01", 5, "E11", 1), ("b", "2151-01-01", 5, "I10", 1)]


@settings(max_examples=8)
@given(st.permutations(STAYS))
def test_row_order_changes_nothing(rows):
    events = read_events(pd.DataFrame(rows, columns=["subject", "time", "visit", "code", "rank"]), system="icd10")
    assert list(events["code"]) == ["J18", "I10", "I50", "E11", "I10"]
    pd.testing.assert_frame_equal(check_events(events), events)


@pytest.mark.parametrize("code", [None, "DX*", ["dx1..dx2", "DX3..DX25"]])
def test_wide_files_are_in_numeric_order(read, code):
    numbers = sorted(range(1, 26), key=str)
    header = " Patient ID ,DISCH_DATE," + ",".join(f"DX{number}" for number in numbers)
    events = read(header, "a,2019-04-25," + ",".join(f"I{number:02}" for number in numbers), code=code, system="icd10")
    assert list(events["code"]) == [f"I{number:02}" for number in range(1, 26)]
    assert list(events["rank"]) == list(range(1, 26))


@pytest.mark.parametrize(("cell", "separator"), [('"J18.9, I10,"', ","), ("J18.9  I10", " ")])
def test_several_codes_in_a_cell(read, cell, separator):
    events = read(*coded(cell, "E11"), system="icd10", code_separator=separator)
    assert events[["code", "rank"]].to_numpy().tolist() == [["J189", 1], ["I10", 2], ["E11", 1]]


def test_a_mapping_of_uncommon_names(read):
    options = {"subject": "WER", "time": "wann", "code": ["b", "a"], "visit": "fall", "system": "atc"}
    events = read("wer;wann;a;b;fall", "x;3;c03;n02;F1", **options)
    assert events.to_numpy().tolist() == [["x", 3, "n02", "atc", "F1", 1], ["x", 3, "c03", "atc", "F1", 2]]


def test_optional_columns_can_be_ignored(read):
    events = read("subject,time,code,visit,rank,system", "a,1,x,v,high,ward", visit="", rank="", system_column="")
    assert events.to_numpy().tolist() == [["a", 1, "x", ""]]


def test_a_column_name_can_state_the_system(read):
    events = read("mrn,day,icd9,icd10", "a,1,E888.9,E88.89", code="icd9,icd10")
    assert list(events["system"] + ":" + events["code"]) == ["icd9:E8889", "icd10:E8889"]


def test_a_stay_with_no_codes_is_counted(read):
    with pytest.warns(UserWarning, match="2 with no code.*Subjects left with no event: 1"):
        events = read("mrn,day,dx1,dx2", "a,1,I10,", "a,2,,", "b,1,?,NULL", system="icd10")
    assert len(events) == 1


def test_purchases_are_not_taken_for_diagnoses():
    baskets = {
        "InvoiceNo": "1",
        "StockCode": ["71053", "71053", "85123a"],
        "InvoiceDate": "2010-12-01",
        "CustomerID": 5.0,
    }
    events = read_events(pd.DataFrame(baskets))
    assert events[["subject", "code", "system"]].to_numpy().tolist() == [[5, "71053", ""]] * 2 + [[5, "85123a", ""]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (coded("I50.9", "E11.9"), "look like ICD codes"),
        (coded("tea", "NA"), "'NA' in row 3 is read as a code"),
    ],
)
def test_doubtful_readings_warn(read, lines, message):
    with pytest.warns(UserWarning, match=message):
        assert len(read(*lines)) == len(lines) - 1


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (coded("tea;jam"), {}, "Pass code_separator"),
        (["subject,date,code", "a,43580,tea"], {}, "date_format='excel'"),
        (["subject,time,code"], {}, "no rows"),
        (["subject,time,dx1,dx2"], {"code_separator": ";", "system": "icd9"}, "no rows"),
        (coded(""), {}, "None of the 1 rows"),
        (["who,time,code", "a,1,x"], {}, "pass subject=.*'who', 'time', 'code'"),
        (["subject,time,what", "a,1,x"], {}, "Found no code column"),
        (["1001,2019-04-25,I509", "1002,2019-04-25,I10"], {}, "add a header"),
        (coded("x"), {"time": "when"}, "no column 'when'"),
        (coded("x"), {"code": "dx*"}, "No column is like"),
        (coded("x"), {"code": "time"}, "must be different"),
        (coded("x"), {"system": "icd9", "system_column": "code"}, "not both"),
        (["subject,time,code,kind", "a,1,x,9"], {"system": "kind"}, "pass system_column"),
        (["subject,date,time,code", "a,2019-04-25,10:30,x"], {}, "could be any of"),
        (["mrn,day,principal_dx,dx1,dx2", "a,1,x,y,z"], {}, "could be in any of"),
        (["subject,time,code", "1.23457E+15,1,x"], {}, "rounded the subject"),
        (dated("03/04/2019"), {"date_format": "DD/MM/YYYY"}, "not a pattern"),
        (dated("03/04/2019"), {"date_format": "%Q"}, "not a pattern"),
        (dated("03/04/2019"), {"date_format": "%Y-%m-%d"}, "not a time like the pattern"),
        (dated("1e300"), {"date_format": "excel"}, "not a time"),
    ],
)
def test_refusals(read, lines, options, message):
    with pytest.raises(InputError, match=message):
        read(*lines, **options)


@pytest.mark.parametrize("second", [[1.5], [float("nan")]])
def test_float_codes_in_a_wide_dataframe(second):
    wide = pd.DataFrame({"mrn": ["a"], "day": 1, "dx1": "4280", "dx2": second})
    if pd.isna(second[0]):
        assert list(read_events(wide, system="icd9")["code"]) == ["4280"]
    else:
        with pytest.raises(InputError, match="is a float"):
            read_events(wide, system="icd9")


def test_a_dataframe_is_left_as_it_was():
    given = pd.DataFrame({"mrn": ["a", "a"], "day": [2, 1], "dx": ["i50.9", "I10"]}).set_index("mrn")
    before = given.copy()
    assert list(read_events(given, system="icd10")["code"]) == ["I10", "I509"]
    pd.testing.assert_frame_equal(given, before)
    assert not given.attrs


def test_several_files(tmp_path):
    (tmp_path / "a.csv").write_text("mrn,day,code\n7,2,jam")
    (tmp_path / "README.txt").write_text("Made up.")
    pd.DataFrame({"MRN": [7], "day": 1, "code": "tea"}).to_parquet(tmp_path / "b.parquet")
    events = read_events(tmp_path)
    assert events[["subject", "code"]].to_numpy().tolist() == [["7", "tea"], ["7", "jam"]]
    pd.testing.assert_frame_equal(read_events([tmp_path / "b.parquet", tmp_path / "a.csv"]), events)
    (tmp_path / "c.csv").write_text("mrn,day,code\n7,2019-04-25,jam")
    with pytest.raises(InputError, match="Some of the files have dates"):
        read_events(tmp_path)


def test_sources_with_nothing_to_read(tmp_path):
    for source, message in [(tmp_path, "holds no table"), ([], "a list of paths"), (7, "int"), ("", "a path")]:
        with pytest.raises(InputError, match=message):
            read_events(source)


def test_a_header_that_starts_as_parquet_does_is_text(read):
    events = read("PAR1,time,code", "a,1,x", subject="PAR1")
    assert events[["subject", "time", "code"]].to_numpy().tolist() == [["a", 1, "x"]]

"""A DataFrame of events: its codes, subjects and times."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cycle_repr._events import codes
from cycle_repr._events.codes import code_matches, split_name
from cycle_repr._events.events import check_events, sort_rows, subject_keys
from cycle_repr._io.values import check_times, time_kind
from cycle_repr.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def frame(**columns):
    return pd.DataFrame({"subject": "a", "time": 1, "code": "tea", **columns})


@pytest.mark.parametrize(
    ("system", "given", "expected"),
    [
        ("icd9", ["042", "0042", "01622", "1622", "389"], ["042", "0042", "01622", "1622", "389"]),
        (
            "icd9",
            ["428.0", "4280 ", "E888.9", "v45.81", "V22", "428."],
            ["4280", "4280", "E8889", "V4581", "V22", "428"],
        ),
        (
            "icd10",
            ["i50.9", "I509", "C7A.00", "E11.9†", "I50.-", "NoDx"],
            ["I509", "I509", "C7A00", "E119", "I50", "NODX"],
        ),
        ("sku", ["85123a", "85123A", "4280.0", "8", "NA"], ["85123a", "85123A", "4280.0", "8", "NA"]),
        ("ICD9Proc", ["38.9", "0.5"], ["38.9", "0.5"]),
        ("sku", [71053, 8], ["71053", "8"]),
        ("icd10", pd.Categorical(["i50.9", "J18"], ["J18", "i50.9", "not used"]), ["I509", "J18"]),
    ],
)
def test_spelling(system, given, expected):
    assert list(check_events(frame(code=given, system=system))["code"]) == expected


def test_lost_zeros_come_back_with_a_warning():
    with pytest.warns(UserWarning, match="leading zeros of ICD-9 code '38.9' in row 0"):
        events = check_events(frame(code=["38.9", "8", "8.45", "42", "389"], system="icd9"))
    assert list(events["code"]) == ["0389", "008", "00845", "042", "389"]


@pytest.mark.parametrize(
    ("system", "given", "message"),
    [
        ("icd9", ["4019", "4280.0"], "'4280.0' in row 1 was damaged by a spreadsheet"),
        ("icd9", ["4.28E+03"], "damaged"),
        ("icd9", ["250.00999"], "damaged"),
        ("icd9", [428.0, np.nan], "is a float.*dtype=str"),
        ("sku", ["A", 1.5], "'1.5' in row 1 is a float"),
        ("icd9", [389], "is an integer"),
        ("icd10", ["I509;E119"], "code_separator"),
        ("", [["a", "b"]], "nested"),
        ("", ["x" * 257], "limit of 256"),
        ("", pd.date_range("2019-01-01", periods=3), "is a date"),
        ("", ["25/04/2019", "26/04/2019"], "is a date"),
        ("", [f"seen on the ward for the {n}th time" for n in range(100)], "free text"),
        ("", np.arange(60_000), "60,000 distinct codes"),
    ],
)
def test_refused_codes(system, given, message):
    with pytest.raises(InputError, match=message):
        check_events(frame(code=given, system=system))


def test_limit_on_distinct_codes(monkeypatch):
    monkeypatch.setattr(codes, "MAX_DISTINCT_CODES", 2)
    with pytest.raises(InputError, match="3 distinct codes; the limit is 2"):
        check_events(frame(code=list("abcabc")))


def test_systems():
    events = check_events(
        frame(code=["E888.9", "E88.89", "428.0", "i50", "e1"], system=[9, "ICD-10-CM", "icd", "icd", None])
    )
    assert list(events["system"] + ":" + events["code"]) == [
        "icd9:E8889",
        "icd10:E8889",
        "icd9:4280",
        "icd10:I50",
        ":e1",
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("162", ["1622"]),
        ("icd9:16.22", ["01622"]),
        ("i50.9", ["I509"]),
        ("ICD-10:E88", ["E8889"]),
        ("85123", []),
        ("85123A", ["85123A"]),
        ("sku:85123A", ["85123A"]),
        ("icd9:85123A", []),
        ("a:b", ["a:b"]),
        (".", []),
    ],
)
def test_names(name, expected):
    systems = ["icd9"] * 4 + ["icd10"] * 2 + ["sku", ""]
    known = np.array(["042", "0042", "01622", "1622", "I509", "E8889", "85123A", "a:b"])
    assert list(known[code_matches(systems, known, name)]) == expected


@pytest.mark.parametrize("name", [" ", "icd9:"])
def test_empty_names(name):
    with pytest.raises(InputError, match="names no code"):
        split_name(name)


def test_missing_values_are_counted():
    given = frame(subject=["a", None, " ", "a", "a", "a"], time=[1, 1, 1, None, 1, 1], code=[*"xxxx", None, "nan"])
    with pytest.warns(UserWarning, match="Dropped 5 of 6 events") as caught:
        events = check_events(given)
    assert all(part in str(caught[0].message) for part in ("2 with no subject", "2 with no code", "1 with no time"))
    assert len(events) == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("events.csv", "use read_events"),
        (frame(code=["x"]).drop(columns="time"), "no column 'time'"),
        (frame(code=["x"])[:0], "no rows"),
        (frame(code=[None]), "None of the events"),
        (frame(code=["x"])[["subject", "time", "code", "code"]], "two columns"),
        (frame(subject=[2.0**53]), "too large to be exact"),
        (frame(subject=[1.5]), "fractional"),
        (frame(rank=["first"]), "not a number"),
        (frame(time=[np.inf]), "finite"),
        (frame(time=[True]), "Give dates, or numbers"),
    ],
)
def test_refused_tables(given, message):
    with pytest.raises(InputError, match=message):
        check_events(given)


def test_subjects_keep_their_type_and_meet_as_text():
    assert list(check_events(frame(subject=[7, "007"]))["subject"]) == [7, "007"]
    assert check_events(frame(subject=[17850.0]))["subject"].dtype == "int64"
    assert list(subject_keys(pd.Index([2**53 + 1]))) == ["9007199254740993"]


def test_events_without_a_visit_id_are_grouped_by_time():
    visits = check_events(frame(time=[1, 1, 2, 2], visit=[None, None, None, 5.0]))["visit"]
    assert list(pd.factorize(visits)[0]) == [0, 0, 1, 2]


@pytest.mark.parametrize(
    "given",
    [
        "2019-04-25",
        "2019/4/25",
        "4/25/2019",
        "4/25/19",
        "25.04.2019",
        "25 Apr 2019",
        "April 25, 2019",
        "25-Apr-19",
        "25APR2019:00:00:00",
        "4/25/2019 12:00 AM",
        "2019-04-25T02:00:00+02:00",
        "2019-04-25 00:00:00 UTC",
        "20190425",
        20190425.0,
        20190425000000,
        datetime.date(2019, 4, 25),
        pd.Timestamp("2019-04-25 09:00", tz="Asia/Tokyo"),
    ],
)
def test_ways_to_write_a_date(given):
    times = check_times([given])
    zone = "UTC" if re.search(r"UTC|\+0", str(given)) else None
    assert times.dt.unit == "us"
    assert times[0] == pd.Timestamp("2019-04-25", tz=zone)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["03/04/2019"], "date_format"),
        (["25/04/19"], "date_format"),
        (["25/04/2019", "04/25/2019"], "no date in the order of the others"),
        (["2019-02-29"], "not a time"),
        (["25/04/2019 24:30"], "not a time"),
        (["25/04/2019 13:30 AM"], "not a time"),
        (["10:30", "2019-04-25"], "not a time"),
        (["10:30 pm"], "not a time"),
        (["today"], "not a time"),
        (["9" * 23], "not a time"),
        (["٣"], "not a time"),
        (["2019-04-25", "3"], "'3' in row 1"),
        (["2019-04-25", "2019"], "'2019' in row 1"),
        (["1", "2", "soon"], "'soon' in row 2"),
        (["2019-04-25T10:00Z", "2019-04-25T10:00"], "has none"),
        ([20190101, 20190102, 20190231], "'20190231' in row 2"),
        ([20190101, 20190102, 99999999], "'99999999' in row 2"),
    ],
)
def test_refused_times(given, message):
    with pytest.raises(InputError, match=message):
        check_times(given)


PATTERNS = ["%Y-%m-%dT%H:%M:%S.%f", "%m/%d/%Y %I:%M:%S.%f %p", "%d.%m.%Y %H:%M:%S.%f", "%d %b %Y, %I:%M:%S.%f%p"]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("zone", [None, datetime.timezone(-datetime.timedelta(hours=3, minutes=30))])
def test_times_come_back_as_python_wrote_them(pattern, zone):
    step = datetime.timedelta(days=13, minutes=67, microseconds=1_234_567)
    times = [datetime.datetime(2020, 2, 29, tzinfo=zone) + number * step for number in range(100)]
    assert check_times([time.strftime(f"{pattern}%z") for time in times]).tolist() == times


@pytest.mark.parametrize("given", [[1, 2], ["2019", "2020"], [0.5], [2278392, 20190425, 443867222]])
def test_numbers_stay_numbers(given):
    assert time_kind(check_times(given)) == "numbers"


ROWS = st.tuples(
    st.sampled_from(["7", "007", "NA"]),
    st.sampled_from(["2019-04-25", "2180-01-01 10:30"]),
    st.sampled_from([("icd9", "428.0"), ("9", "V45"), ("icd", "i50.9"), ("", "a.b"), (None, "8")]),
    st.sampled_from([None, "v1", "v2"]),
    st.sampled_from([None, "1", "2"]),
)


@settings(max_examples=12)
@given(st.lists(ROWS, min_size=1, max_size=8))
def test_checking_is_idempotent_and_leaves_its_input(rows):
    columns = ["subject", "time", "system", "code", "visit", "rank"]
    given = pd.DataFrame([(*row[:2], *row[2], *row[3:]) for row in rows], columns=columns, index=[0] * len(rows))
    before = given.copy()
    events = check_events(given)
    pd.testing.assert_frame_equal(check_events(events), events)
    pd.testing.assert_frame_equal(given, before)
    assert list(events["subject"]) == [row[0] for row in rows]


TWO = pd.DataFrame({"subject": [1, 1], "time": [1, 2], "code": ["a", "b"]})


@pytest.mark.parametrize("dtype", ["Int64", "object", "category", "double[pyarrow]"])
def test_values_become_floats(dtype):
    values = check_events(TWO.assign(value=pd.Series([3, None], dtype="Int64").astype(dtype)))["value"]
    pd.testing.assert_series_equal(values, pd.Series([3, None], dtype="float64", name="value"))


@pytest.mark.parametrize("other", [["a", "1"], [[1], [2]], pd.to_datetime(["2020-01-01", "2020-01-02"])])
def test_a_value_column_of_something_else_is_refused(other):
    with pytest.raises(InputError, match=r"is not a number|holds lists"):
        check_events(TWO.assign(value=other))


def test_values_stay_with_their_rows():
    with pytest.warns(UserWarning, match="Dropped 1 of 2"):
        assert check_events(TWO.assign(code=[None, "b"], value=[1, 2]))["value"].tolist() == [2]


@given(st.lists(st.tuples(*[st.integers(-(2**40), 2**40)] * 3), min_size=1), st.sampled_from(["s", "m"]))
def test_rows_sort_by_a_joint_key_as_pandas_sorts_them(rows, unit):
    table = pd.DataFrame(rows, columns=["a", "b", "c"])
    table["time"] = (table["a"].to_numpy() % 1000 - 500).astype(f"datetime64[{unit}]").astype("datetime64[us]")
    table[["b", "c", "a"]] %= 2**30
    order = ["time", "b", "c", "a"]
    pd.testing.assert_frame_equal(sort_rows(table, order), table.sort_values(order, ignore_index=True))

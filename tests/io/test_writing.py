"""What is written comes back as the same value, or the writer says why it can't."""

import csv
import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st

from cycle_repr import InputError, read_table
from cycle_repr._io.writing import check_writable, write_table

pytestmark = pytest.mark.filterwarnings("error")
FORMATS = ["csv", "csv.gz", "tsv", "parquet", "xlsx"]


def zoned(zone):
    return [datetime.datetime(2020, month, 28, 12, tzinfo=zone) for month in (1, 7)]


VALUES = {
    "large integers": [9007199254740993, -(10**17) - 1],
    "floats": [0.1 + 0.2, 1e-300],
    "whole floats": [80.0, 1e22],
    "line breaks and delimiters": ["a\n=1+1", 'b,"c"\t=2'],
    "other scripts": ["東京 👩", "a\u2028\x7f\x85b"],
    "the last day": list(np.array(["9999-12-31", "9999-12-31T23:59:59.999999"], "datetime64[us]")),
    "early days": [pd.Timestamp("1850-03-04"), pd.Timestamp("1899-12-31")],
    "microseconds": [pd.Timestamp("2020-01-01 10:00:00.000001"), pd.Timestamp("2020-01-02")],
    "a named zone": zoned(tz.gettz("Europe/Berlin")),
    "an offset": zoned(tz.tzoffset("east", 5400)),
    "the local zone": zoned(tz.tzlocal()),
}


@pytest.mark.parametrize("form", FORMATS)
def test_values_come_back(tmp_path, form):
    table = pd.DataFrame(VALUES)
    assert write_table([table[:1], table[1:]], tmp_path / f"t.{form}") == 2
    assert {name: column.tolist() for name, column in read_table(tmp_path / f"t.{form}").items()} == VALUES


def test_a_carriage_return_starts_no_row_and_a_lone_blank_is_one(tmp_path):
    write_table([pd.DataFrame({"a\r=2": ["a\r=1+1", None]})], tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["a\r=2"], ["a\r=1+1"], [""]]


def test_what_a_spreadsheet_would_round_or_run_is_text(tmp_path):
    values = [10**15 + 1, Decimal("0.12345678901234567890"), "=1+1", "#N/A", float("inf"), 7, Decimal("1.5"), True]
    write_table([pd.DataFrame({"a": pd.Series(values, dtype=object)})], tmp_path / "t.xlsx")
    _, *cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [cell.value for cell in cells] == [*map(str, values[:5]), 7, 1.5, True]
    assert "".join(cell.data_type for cell in cells) == "sssssnnb"


@pytest.mark.parametrize(
    ("form", "value"),
    [
        *[("xlsx", text) for text in ("a\uffff", "a\rb", "_x000D_", "👩" * 20_000)],
        ("csv", "a\0b"),
        ("csv", b"raw"),
        ("parquet", "a\ud800"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_what_a_format_cannot_hold_is_refused_early_and_late(tmp_path, form, value):
    table, target = pd.DataFrame({"note": pd.Series(["fine", value], dtype=object)}), tmp_path / f"t.{form}"
    with pytest.raises(InputError, match="column 'note' has"):
        check_writable(target, 2, dict(table.items()))
    with pytest.raises(InputError, match="column 'note' has"):
        write_table([table[:1], table[1:]], target)
    assert not list(tmp_path.iterdir())


def test_parquet_refuses_a_column_of_two_types(tmp_path):
    with pytest.raises(InputError, match="one type for each column"):
        write_table([pd.DataFrame({"a": [1, "x"]})], tmp_path / "t.parquet")


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@given(text=st.text(st.sampled_from("a\r\n\t,;\"'=<&\0\x0b\x1a\x1f\x85\ufeff\uffff _"), max_size=6))
def test_any_text_comes_back_or_is_refused(tmp_path_factory, form, text):
    target = tmp_path_factory.mktemp("any") / f"t.{form}"
    try:
        write_table([pd.DataFrame({"n": [1, 2], "m": [3, 4], "note": [f"a{text}z", "b"]})], target)
    except InputError:
        assert set(text) & set("\r\0\x0b\x1a\x1f\uffff")
    else:
        assert list(read_table(target)["note"]) == [f"a{text}z", "b"]

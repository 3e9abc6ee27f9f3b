"""The rules for the shape of a text file or a sheet: its delimiter, its header, and the rows that are left out."""

import csv
import gzip
import io
import tempfile
import tracemalloc
import warnings
from pathlib import Path
from unittest import mock

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cycle_repr import InputError, read_events, read_table
from cycle_repr._io import text
from cycle_repr._io.file_formats import open_table

pytestmark = pytest.mark.filterwarnings("error")
TEAMS = [["ann", "Bonn", "red"], ["bob", "Oslo", "blue"]]
BODY = "\nann,Bonn,red\nbob,Oslo,blue\n"


@pytest.fixture
def save(tmp_path):
    def save(content):
        (tmp_path / "table").write_bytes(content.encode())
        return tmp_path / "table"

    return save


@pytest.fixture
def grids(save, tmp_path):
    """Save lines with commas as a text file, and as a sheet."""

    def sheet(content):
        book = openpyxl.Workbook()
        for line in content.splitlines():
            book.active.append(line.split(","))
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return lambda content: [save(content), sheet(content)]


def rows_of(path, **options):
    table = open_table(path, **options)
    return [table.columns, *table.read(table.columns).to_numpy().tolist()]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;b\n1,5;2,5\n", {}, [["a", "b"], ["1,5", "2,5"]]),
        ("a,b\nx|y,1\nz|w,2\n", {}, [["a", "b"], ["x|y", "1"], ["z|w", "2"]]),
        ('a;b\n"x,\ny,z";1\n', {}, [["a", "b"], ["x,\ny,z", "1"]]),
        ('a, b\n"x", "y, z"\n', {}, [["a", "b"], ["x", "y, z"]]),
        ("sep=:\r\na:b,c\r\n1:2,3\r\n", {}, [["a", "b,c"], ["1", "2,3"]]),
        ("sep=,\na;b\n1;2\n", {"delimiter": ";"}, [["a", "b"], ["1", "2"]]),
        ("a^b\n1^2\n", {"delimiter": "^"}, [["a", "b"], ["1", "2"]]),
        ('a b\n1 "x y"\n', {"delimiter": " "}, [["a", "b"], ["1", "x y"]]),
        ("a,b\tc\n1,2\t3\n", {"delimiter": "\\t"}, [["a,b", "c"], ["1,2", "3"]]),
        ("a,b\n1,2,\n3,4,\n", {}, [["a", "b"], ["1", "2"], ["3", "4"]]),
        ("a,b,c,d\n1,2\n3,4,5\n", {}, [list("abcd"), ["1", "2", "", ""], ["3", "4", "5", ""]]),
        ("note\ntea\njam, bread\nmilk\n", {}, [["note"], ["tea"], ["jam, bread"], ["milk"]]),
        ("tags\na|b\nc|d|e\n", {}, [["tags"], ["a|b"], ["c|d|e"]]),
        ("tags\nred|big\n", {"delimiter": ","}, [["tags"], ["red|big"]]),
        ("Teams\ncity|team\nBonn|red\n", {"delimiter": "|"}, [["city", "team"], ["Bonn", "red"]]),
        ("weight\n61,5\n72\n80,25\n", {"decimal": ","}, [["weight"], ["61,5"], ["72"], ["80,25"]]),
        ('a "b\n1,2,3\nx;y\n4;5\n', {"skip_rows": 2}, [["x", "y"], ["4", "5"]]),
    ],
)
def test_the_delimiter(save, content, options, expected):
    assert rows_of(save(content), **options) == expected


@pytest.mark.parametrize(
    "content",
    [
        "tags\nred|big\nblue|small\n",
        "tags\nred;big;new\nblue;small;old\nred;small;old\n",
        "weight\n\n61,5\n72,3\n",
        "amount\n1,234,567\n2,345,678\n",
    ],
)
def test_a_title_or_a_single_column_is_asked_about(save, content):
    with pytest.raises(InputError, match=r"Row 1 could be a title.*skip_rows=.*delimiter=.*decimal="):
        read_table(save(content))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("weight, kg;height, m\n61,5;1,70\n", {}, "by ',' or by ';'. Pass delimiter="),
        ("city,team" + BODY, {}, "Line 2 has more cells"),
        ("Year,2019\nname,city,team" + BODY, {}, "Line 2 has more cells.*skip_rows="),
        ("a,b\n1,2\n", {"delimiter": "||"}, "one ASCII character"),
        ("a,b\n1,2\n", {"skip_rows": -1}, "skip_rows must be a whole number"),
        ("a,b\n1,2\n", {"skip_rows": 2}, "nothing after skip_rows"),
    ],
)
def test_refusals(save, content, options, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content), **options)


@pytest.mark.parametrize(
    ("above", "columns"),
    [
        (",city,team", ["unnamed 1", "city", "team"]),
        ("city,,team", ["city", "unnamed 2", "team"]),
        ("name,city,", ["name", "city", "unnamed 3"]),
        ("Teams,,\nSpring,,\nname,city,team", ["name", "city", "team"]),
        ("Teams\nExported by,Ann\nWard,East\n\nname,city,team\n", ["name", "city", "team"]),
    ],
)
def test_the_header_is_found_by_counting(grids, above, columns):
    for path in grids(above + BODY):
        assert rows_of(path) == [columns, *TEAMS]


def test_a_double_spaced_file_keeps_a_header_with_a_blank_name(save):
    assert rows_of(save(("city,,team" + BODY).replace("\n", "\r\r\n")))[1:] == TEAMS


@pytest.mark.parametrize("content", ["city,,team\n" + BODY, "Weights\n\nkg\n61\n72\n"])
def test_a_title_or_a_header_that_stands_apart_is_asked_about(grids, content):
    for path in grids(content):
        with pytest.raises(InputError, match=r"Row 1 could be a title or the header.*skip_rows=2"):
            read_table(path)


def test_skipped_rows_keep_their_numbers(grids):
    for path in grids("Year,2019,East\n\nname,city,team" + BODY):
        table = open_table(path, skip_rows=1)
        assert table.read(["name"])["name"].to_dict() == {4: "ann", 5: "bob"}


@pytest.mark.parametrize(
    ("below", "left_out"),
    [
        ("(2 rows)", {"note": 1}),
        ("Source: the register,,", {"note": 1}),
        ("\nConfidential\nPage 1", {"empty": 1, "note": 2}),
        ("Total,2,2", {"total": 1}),
        (",Grand total:,2\nEnd of report", {"total": 1, "note": 1}),
        ("name,city,team", {"repeated header": 1}),
    ],
)
def test_rows_that_are_left_out_are_counted_and_reported_once(grids, below, left_out):
    for path in grids("name,city,team" + BODY + below):
        with warnings.catch_warnings(record=True, action="always") as caught:
            table = open_table(path)
            assert table.cells().to_numpy().tolist() == table.read(table.columns).to_numpy().tolist() == TEAMS
        assert ["Left out rows" in str(warning.message) for warning in caught] == [True]
        assert table.left_out == left_out


@pytest.mark.parametrize(
    "content",
    [
        "knee,age\nTotal,71\nPartial,60\nTotal,\n",
        "operation,nights,sex\nHip replacement,4,M\nTotal knee replacement,3,F\n",
        "film,year\nTotal Recall,1990\nHeat,1995\n",
        "name,kg\nAnn Lee,71\nBo Ode,60\nCy Young,\n",
        "id,kg\np1,71\np2,\np3,\n",
        "id,kg\n101,71\n102,60\n103\n",
        "n,comment\n1,ok\n2,fine\n,did not answer this\n",
        "ward,kg\nA,71\nAverage,71\n",
        "0,1\n0,1\n1,1\n0,1\n",
    ],
)
def test_anything_else_is_data(grids, content):
    for path in grids(content):
        assert len(read_table(path)) == content.count("\n") - 1


def test_an_omop_vocabulary_has_bare_quotation_marks(tmp_path):
    names = ['"Open', 'Nail, 5"', '"Big" toe']
    concepts = [f"{at}\t{name}\tICD10CM\tI5{at}\n" for at, name in enumerate(names, 1)]
    (tmp_path / "CONCEPT.csv").write_text("concept_id\tconcept_name\tvocabulary_id\tconcept_code\n" + "".join(concepts))
    assert open_table(tmp_path / "CONCEPT.csv", bare_tabs=True).cells()["concept_name"].tolist() == names
    header = "person_id,condition_start_date,condition_concept_id,condition_source_concept_id,condition_source_value\n"
    (tmp_path / "condition_occurrence.csv").write_text(header + "1,2020-01-01,9,2,I52\n")
    assert read_events(tmp_path)[["system", "code"]].to_numpy().tolist() == [["icd10", "I52"]]


def test_in_one_column_an_empty_line_is_left_out_and_empty_quotes_are_missing(save):
    assert read_table(save('n\n1\n""\n\n3\n'))["n"].tolist() == [1, pd.NA, 3]


CELLS = ["", "007", " NA ", "a,b", 'say "x"', "two\nlines", "one, two\r\nthree", "é;|\t"]


@given(
    st.lists(st.just(()) | st.lists(st.sampled_from(CELLS), min_size=1, max_size=3), max_size=6),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([1, 7, 2**20]),
    st.sampled_from([None, 1, 4]),
)
def test_cells_and_row_numbers_are_those_written_whatever_the_blocks_and_batches(rows, ending, block, size):
    rows = [["1", "2", "3", "4"] for _ in range(8)] + [["id", *row] if row else [] for row in rows] + [["5", "6"]]
    lines = []
    for row in [["Title"], [], list("abcd"), *rows]:
        line = io.StringIO()
        csv.writer(line).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n"))
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(text, "BLOCK", block):
        Path(folder, "t.csv").write_bytes(ending.join(lines).encode())
        batches = list(open_table(Path(folder, "t.csv")).fetch([0, 1, 2, 3], size))
    expected = {number: (row + [""] * 3)[:4] for number, row in enumerate(rows, 4) if row}
    assert pd.concat(batches).T.to_dict("list") == expected
    assert size is None or max(map(len, batches)) <= size


@pytest.mark.parametrize(
    ("fault", "message"),
    [(b'1,"x\n', "Line 403 has a quotation"), (b"1,x,y\n", "Line 403 has more"), (b"1,\xe9\n", "Line 403 isn't")],
)
def test_an_error_in_a_later_block_names_its_line(tmp_path, monkeypatch, fault, message):
    monkeypatch.setattr(text, "BLOCK", 100)
    (tmp_path / "t.csv").write_bytes(b"Title,\na,b\n" + b'1,"x\ny"\n' * 200 + fault + b"2,z\n" * 50)
    with pytest.raises(InputError, match=message):
        list(open_table(tmp_path / "t.csv").batches(["a"], 10))


def test_a_large_file_is_streamed_by_the_same_rules(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 2**18)
    rows = "".join(f"{at};Łódź;{at * 7919:0100}\n" for at in range(180_000))
    content = f"Export\n\nid;city;note\n{rows}Total;;3\n".encode("cp1250")
    assert len(content) > 2**24
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(content, 1))
    table = open_table(tmp_path / "t.csv.gz", encoding="cp1250")
    tracemalloc.start()
    with pytest.warns(UserWarning, match="1 total"):
        sizes = [(batch["city"] == "Łódź").sum() for batch in table.batches(["city"], 50_000)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sizes == [50_000, 50_000, 50_000, 30_000]
    assert peak < len(content) / 2

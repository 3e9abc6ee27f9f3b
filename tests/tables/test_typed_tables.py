"""`read_table`: a table as people save it gives the same types and values as a clean one."""

import pandas as pd
import pytest

from cycle_repr import InputError, read_table

CLEAN = "ward,kg,cost,kids,seen\n007,71.5,1234.5,2,2019-04-25\nNone,80.25,-3,,2019-05-03\n7,60,0.5,0,\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


def test_a_clean_file(read):
    table = read(CLEAN)
    assert list(table["ward"]) == ["007", "None", "7"]
    assert list(table["cost"]) == [1234.5, -3, 0.5]
    assert table["kids"].tolist() == [2, pd.NA, 0]
    assert table["seen"].tolist() == [pd.Timestamp("2019-04-25"), pd.Timestamp("2019-05-03"), pd.NaT]


@pytest.mark.parametrize(
    "content",
    [
        "ward;kg;cost;kids;seen\n007;71,5;1.234,5;2;25.04.2019\nNone;80,25;-3;NA;03.05.2019\n7;60;0,5;0;\n",
        'Export\n\nward, kg ,cost,kids,seen\r\n007,71.50,"1,234.5",2,4/25/2019\r\n'
        "None,80.25,−3,?,5/3/2019\r\n7,60,.5,0,NULL",
        CLEAN.replace(",-3,", ",(3),"),
        CLEAN.replace(",-3,", ",3-,"),
    ],
)
def test_other_spellings_give_the_same_table(read, content):
    pd.testing.assert_frame_equal(read(content), read(CLEAN))


def test_a_workbook_gives_the_same_table(read, tmp_path):
    read(CLEAN).to_excel(tmp_path / "book.xlsx", index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "book.xlsx"), read(CLEAN))


def test_parquet_keeps_its_own_types(tmp_path):
    pd.DataFrame({"code": ["1", "2"], "n": [1, 2]}).to_parquet(tmp_path / "table.parquet")
    assert read_table(tmp_path / "table.parquet").to_dict("list") == {"code": ["1", "2"], "n": [1, 2]}


def test_what_is_ambiguous_is_asked_about(read):
    commas, dates = 'a,b\n"1,234",x\n"5,678",y\n', "a,b\n03/04/2019,x\n05/06/2019,y\n"
    with pytest.raises(InputError, match=r"table.csv: Column 'a' has '1,234' in row 2.*decimal="):
        read(commas)
    assert read(commas, decimal=",")["a"][0] == 1.234
    assert read(commas, decimal=".")["a"][0] == 1234
    assert read(commas, text="a")["a"][0] == "1,234"
    assert read("a;b\n1.234;0,5\n5.678;1\n")["a"][0] == 1234
    with pytest.raises(InputError, match="date_format"):
        read(dates)
    assert read(dates, date_format="%d/%m/%Y")["a"][0].month == 4


def column(*cells):
    return "a,b\n" + "".join(f"{cell},x\n" for cell in cells)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("word", ["n/a", "#DIV/0!", "#ЗНАЧ!", "Err:502"])
def test_words_for_missing_and_spreadsheet_errors_are_missing(read, word):
    assert read(column(1, word, 2))["a"].tolist() == [1, pd.NA, 2]
    assert read(column("2019-04-25", word))["a"].tolist() == [pd.Timestamp("2019-04-25"), pd.NaT]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["<0.5", "3.25", "≥ 10"], [0.5, 3.25, 10]),
        ([71, ">89", "90+"], [71, 89, 90]),
        (["<0.5"] * 9 + [2], [0.5] * 9 + [2]),
        (['"<0,5"', '"1,5"'], [0.5, 1.5]),
    ],
)
def test_a_bound_is_its_number(read, cells, expected):
    assert read(column(*cells))["a"].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*range(500), "pending"], "numbers, but has 'pending' in row 502"),
        (["kg", 71, 80], "numbers, but has 'kg' in row 2"),
        ([428] * 99 + ["V45"], "numbers, but has 'V45' in row 101"),
        ([*range(20), *["not done"] * 30], "numbers, but has 'not done' in row 22"),
        ([1.5, 2.5, "inf"], "numbers, but has 'inf' in row 4"),
        (["2019-04-25"] * 3 + ["soon"], "dates, but has 'soon' in row 5"),
    ],
)
def test_any_other_word_is_an_error_with_its_row_and_remedy(read, cells, message):
    with pytest.raises(InputError, match=f"'a' is mostly {message}.*text="):
        read(column(*cells))
    assert read(column(*cells), text="a")["a"].tolist() == list(map(str, cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["<30", ">30", "<30"],
        ["<18", "18-64", "65+"],
        ["2", "3", "4", "5more"] * 5,
        ["0389", "4280", "4019", "V45"],
        ["428", "250.01", "414", "V45", "E888"],
        ["None", "Mild", "NA"],
    ],
)
def test_labels_stay_as_they_are_spelled(read, cells):
    assert read(column(*cells))["a"].tolist() == cells


def test_a_plain_column_shows_the_decimal_mark_of_the_others(read):
    assert read('a,b\n0.5,"1,234"\n').to_dict("list") == {"a": [0.5], "b": [1234]}


def test_long_integers_are_exact(read):
    assert read("a,b\n9007199254740993,x\n,y\n")["a"][0] == 9007199254740993


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('picks,w\n"1,2",1.250\n"2,3",2.125\n', "'w' has '1.250'.*thousands or decimals"),
        ("a;b\n1.250;x\n900;y\n", "'a' has '1.250'.*thousands or decimals"),
    ],
)
def test_nothing_is_guessed(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_offsets_become_utc_and_an_unnamed_index_is_a_column(read):
    assert read("at,b\n2020-01-01T00:30:00+02:00,x\n")["at"][0] == pd.Timestamp("2019-12-31 22:30", tz="UTC")
    assert read(",age\n0,71\n1,35\n").to_dict("list") == {"unnamed 1": [0, 1], "age": [71, 35]}


@pytest.mark.parametrize("century", [18, 20])
def test_dates_written_as_numbers_are_dates_in_every_century(read, century):
    table = read(f"born,parish\n{century}510412,a\n{century}631130,b\n")
    assert table["born"].tolist() == [pd.Timestamp(f"{century}51-04-12"), pd.Timestamp(f"{century}63-11-30")]


def test_floats_are_read_to_the_last_digit(read):
    floats = [0.1 + 0.2, 2.675, 1e-300, -1.7976931348623157e308]
    assert read(column(*floats))["a"].tolist() == floats


def test_a_workbook_s_labels_keep_the_spelling_of_their_number_cells(tmp_path):
    pd.DataFrame({"dose": [1.234, "low", "high"], "n": 1}).to_excel(tmp_path / "book.xlsx", index=False)
    assert read_table(tmp_path / "book.xlsx", decimal=",")["dose"].tolist() == ["1.234", "low", "high"]

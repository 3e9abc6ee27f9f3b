"""Files that invite a silent misreading give the right value, or a message with the cause, in every reader."""

import datetime
import io

import openpyxl
import pandas as pd
import pytest
from dateutil import tz
from sas_transport import to_xport

from cycle_repr import InputError, read_events, read_table, stream_events
from cycle_repr._events.cohorts import read_labels, read_split
from cycle_repr._io.file_formats import read_cells
from cycle_repr._io.values import parse_times

pytestmark = pytest.mark.filterwarnings("error")

# One table that is at once events, labels and a split.
HEADER = "subject,time,code,prediction_time,label,split,note\n"
ROWS = [f"{at},{at % 4},{'ABC'[at % 3]},5,{at % 2},train,ok\n" for at in range(1, 9)]
BODY = "".join(ROWS)
READERS = {
    "read_table": read_table,
    "read_events": read_events,
    "stream_events": lambda path: pd.concat(stream_events(path)),
    "read_labels": read_labels,
    "read_split": read_split,
}


@pytest.fixture(params=READERS)
def reader(request):
    return READERS[request.param]


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def workbook(rows):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(stream)
    return stream.getvalue()


def with_notes(*notes):
    return HEADER + "".join(row.replace("ok", note) for row, note in zip(ROWS, notes, strict=False))


REFUSED = {
    "open quotes": (with_notes('"see note', "ok", '"see note', "ok"), "Line 2 has a quotation mark"),
    "ditto marks": (with_notes("ok", '"', '"', "ok"), "Line 3 has a quotation mark"),
    "open quotes, old line ends": (with_notes("a", '"b', '"c').replace("\n", "\r"), "Line 3 has a quotation mark"),
    "open quotes over a short row": (
        with_notes('"see', "ok", '5"', "ok").replace(",train,ok", "", 1),
        "Line 2 has a quotation mark",
    ),
    "an open quote among notes of several lines": (
        with_notes('"see', "ok", '"', '"two\nlines"', '"two\nlines"'),
        "Line 2 has a quotation mark",
    ),
    "ditto marks after spaces": (with_notes("ok", '"', '"', "ok").replace(",", ", "), "Line 3 has a quotation mark"),
    "a quote closed in another column": (
        with_notes("ok", "ok", '5"').replace(",B,", ',"B,'),
        "Line 2 has a quotation mark",
    ),
    "a quote that is never closed": (with_notes("ok", '"two\nlines"', '"see', "ok"), "Line 5 has a quotation mark"),
    "text after a closing quote": (with_notes("ok", '"Big" Joe'), "Line 3 has a quotation mark"),
    "too many cells": (with_notes('"two\nlines"', "ok", "Lee, Ann"), "Line 5 has more cells"),
    "too many cells, the last blank": (with_notes("ok", "ok", "Lee,"), "Line 4 has more cells"),
    "a bad byte after a mark": (with_notes("a", "?").encode("utf-8-sig").replace(b"?", b"\xff"), "Line 3 isn't UTF-8"),
    "cp1251": (with_notes("Омск", "Москва").encode("cp1251"), 'Line 2 isn.t UTF-8.*encoding="cp1252"'),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_faulty_text_file_is_refused_with_the_cause(save, fault):
    content, message = REFUSED[fault]
    with pytest.raises(InputError, match=message):
        read_table(save(content))


def test_every_reader_leaves_out_and_counts_what_is_not_data(reader, save):
    joined = HEADER + "".join(ROWS[:4]) + "\n,,,\n\ufeff" + HEADER + "".join(ROWS[4:]) + "Total,12,,,4,,\n(8 rows)\n"
    with pytest.warns(UserWarning, match="aren't data: 2 empty, 1 repeated header, 1 note, 1 total") as caught:
        result = reader(save(joined))
    assert len(caught) == 1
    assert result.equals(reader(save(HEADER + BODY)))


@pytest.mark.parametrize("read", [read_table, read_events])
@pytest.mark.parametrize(
    ("content", "row"),
    [
        (HEADER + ",days,,days,,,\n" + BODY, "'days' in row 2"),
        (HEADER + BODY * 2 + "id,day,dx,at,y,side,x\n" + BODY, "'(id|day)' in row 18"),
    ],
)
def test_units_and_second_headers_are_stray_words(save, read, content, row):
    with pytest.raises(InputError, match=row):
        read(save(content))


def test_digits_that_are_no_date_among_dates(save):
    with pytest.raises(InputError, match=r"'20200473' in row 4 is not one.*text="):
        read_table(save("day,b\n20200415,x\n20200416,y\n20200473,z\n"))


def test_dates_that_pandas_wrote_as_floats(save):
    assert read_table(save("a,day\nx,20200415.0\ny,\n"))["day"].tolist() == [pd.Timestamp("2020-04-15"), pd.NaT]


def test_unnamed_indexes_of_text(save):
    frame = pd.DataFrame({"city": ["Bonn", "Oslo"]}, index=["ann", "bob"])
    assert read_table(save(frame.to_csv())).shape == (2, 2)
    assert read_table(save(frame.assign(team="red").set_index(pd.Index(["x", "y"]), append=True).to_csv())).shape == (
        2,
        4,
    )


@pytest.mark.parametrize("content", ["39,clerk,13\n50,baker,9\n", "ann,71\nbob,80\n"])
def test_a_file_without_a_header_is_refused(save, content):
    with pytest.raises(InputError, match="Add a header"):
        read_table(save(content))


@pytest.mark.parametrize("header", ["country,2019,2020", "0,1,2", "country,n,2019"])
def test_years_and_positions_are_names(save, header):
    assert list(read_table(save(f"{header}\nPeru,1,2\n"))) == header.split(",")


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_s_number_cells_have_no_thousands_marks(save, decimal):
    path = save(workbook([["a", "b"], [1.234, "1,5"], [2.345, "2,5"], ["NA", "3,5"]]))
    assert read_table(path, decimal=decimal)[:2].to_dict("list") == {"a": [1.234, 2.345], "b": [1.5, 2.5]}


def test_ids_that_spell_dates_stay_numbers(save):
    ids = list(range(20200101, 20200141))
    assert read_table(save(pd.DataFrame({"order_id": ids}).to_csv(index=False)))["order_id"].tolist() == ids


@pytest.mark.parametrize("rows", [1, 8, 9])
def test_a_narrow_sas_transport_file_keeps_its_last_rows(tmp_path, rows):
    to_xport(pd.DataFrame({"MRN": "a", "DAY": range(rows), "CODE": ""}), tmp_path / "t.xpt")
    assert read_table(tmp_path / "t.xpt")["DAY"].tolist() == list(range(rows))


def test_a_sas_transport_file_of_two_tables_or_cut_between_lines_is_refused(tmp_path, save):
    to_xport(pd.DataFrame({"MRN": "a", "DAY": range(9), "CODE": "x"}), tmp_path / "t.xpt")
    data = (tmp_path / "t.xpt").read_bytes()
    for content, message in [(data + data[240:], "several tables"), (data[:-80], "cut short")]:
        with pytest.raises(InputError, match=message):
            read_table(save(content))


def test_a_failed_formula_is_missing_in_any_column(save):
    path = save(workbook([["subject", "time", "code"], [1, 1, "tea"], [2, 1, "#REF!"], [3, 1, "jam"]]))
    assert list(read_table(path)["code"].isna()) == [False, True, False]
    with pytest.warns(UserWarning, match="1 with no code"):
        assert list(read_events(path)["code"]) == ["tea", "jam"]


def test_a_formula_without_a_value_is_refused_if_its_column_is_read(save):
    path = save(workbook([["subject", "time", "code", "n"], [1, 1, "tea", 1], [2, 1, "jam", "=A2*2"]]))
    assert len(read_events(path)) == 2
    with pytest.raises(InputError, match="Row 3 has a formula that was never calculated"):
        read_table(path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Müller Köln Straße José “x” 5 €", "cp1252"), ("東京", "shift_jis"), ("Bonn", "utf-16-le")],
)
def test_an_encoding_is_never_guessed(save, text, encoding):
    path = save(f"id,name\n1,{text}\n".encode(encoding))
    assert read_cells(path, encoding=encoding)["name"][0] == text
    with pytest.raises(InputError, match=r"isn't UTF-8.*encoding="):
        read_cells(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_states_the_encoding(save, encoding):
    table = read_cells(save("id,name\n1,Łódź 東京\n".encode(encoding)), encoding="cp1252")
    assert table.to_dict("list") == {"id": ["1"], "name": ["Łódź 東京"]}


def test_a_wrong_or_unknown_encoding(save):
    for encoding, message in [
        ("ascii", "Line 2 isn't ASCII"),
        ("utf-16", "isn't UTF-16"),
        ("hex", "no encoding 'hex'"),
    ]:
        with pytest.raises(InputError, match=message):
            read_cells(save("a,b\n1,é".encode("cp1252")), encoding=encoding)


def test_old_stata_files_are_decoded_like_text(tmp_path):
    def saved(encoding):
        frame = pd.DataFrame({"city": ["Омск".encode(encoding).decode("latin-1"), "Bonn"], "n": [1, 2]})
        frame.to_stata(tmp_path / "old.dta", version=114, write_index=False)
        return tmp_path / "old.dta"

    assert read_table(saved("utf-8"))["city"][0] == read_table(saved("cp1251"), encoding="cp1251")["city"][0] == "Омск"
    with pytest.raises(InputError, match="'city' isn't UTF-8"):
        read_table(saved("cp1251"))


@pytest.mark.parametrize(
    ("date", "date_format"),
    [("25/03/65", None), ("25-Mar-65", None), ("650325", "%y%m%d")],
)
def test_a_two_digit_year_in_the_future_is_asked_about(save, date, date_format):
    with pytest.raises(InputError, match="whose century"):
        read_table(save(f"subject,time,code\n1,{date},tea\n"), date_format=date_format)


@pytest.mark.parametrize(
    ("dates", "date_format", "expected"),
    [
        (["25/03/99", "26/03/15"], None, ["1999-03-25", "2015-03-26"]),
        (["25/03/39"], "%d/%m/%y", ["2039-03-25"]),
        (["18990415", "19200416"], None, ["1899-04-15", "1920-04-16"]),
        (["25/03/2065"], None, ["2065-03-25"]),
        (["20200415", "99991231"], None, ["2020-04-15", "9999-12-31"]),
        (["2020-04-15", "9999-12-31 23:59:59.9999999"], None, ["2020-04-15", "9999-12-31 23:59:59.999999"]),
        (["25/04/2020", "31/12/9999"], None, ["2020-04-25", "9999-12-31"]),
        (["25APR2019:10:30:00", "31 Dec 9999"], None, ["2019-04-25 10:30", "9999-12-31"]),
    ],
)
def test_both_readers_give_the_same_dates(save, dates, date_format, expected):
    path = save("subject,time,code\n" + "".join(f"1,{date},tea\n" for date in dates))
    for read in (read_events, read_table):
        assert list(read(path, date_format=date_format)["time"]) == [pd.Timestamp(date) for date in expected]


@pytest.mark.parametrize("zone", ["GMT+2", "UTC+02:00"])
def test_an_offset_after_a_zone_s_name_keeps_its_sign(zone):
    assert parse_times(pd.Series([f"2020-04-15 10:30 {zone}"]))[0] == pd.Timestamp("2020-04-15 08:30")


@pytest.mark.parametrize("read", [read_events, read_table])
def test_both_readers_give_the_same_decimals(save, read):
    assert list(read(save("subject;time;code\n1;1,5;tea\n1;2;jam\n"))["time"]) == [1.5, 2]
    for doubtful in ("1,234", "2019-25-04"):
        with pytest.raises(InputError, match=doubtful):
            read(save(f"subject;time;code\n1;{doubtful};tea\n"))


@pytest.mark.parametrize("method", ["to_parquet", "to_excel"])
def test_integers_that_spell_dates_are_dates_in_every_format(tmp_path, method):
    path = tmp_path / {"to_parquet": "t.parquet", "to_excel": "t.xlsx", "to_stata": "t.dta"}[method]
    getattr(pd.DataFrame({"day": [20200415, 20191231], "cost": [20200415, 35000000]}), method)(path)
    table = read_table(path)
    assert list(table["day"]) == [pd.Timestamp("2020-04-15"), pd.Timestamp("2019-12-31")]
    assert list(table["cost"]) == [20200415, 35000000]
    assert str(read_table(path, text="day")["day"][0]) == "20200415"


@pytest.mark.parametrize("zone", [tz.gettz("Europe/Berlin"), tz.tzoffset(None, 3600)], ids=["file", "offset"])
@pytest.mark.parametrize("dtype", [object, None])
def test_dateutil_zones_become_utc(zone, dtype):
    times = pd.Series([datetime.datetime(year, 1, 31, 12, tzinfo=zone) for year in (2020, 9999)], dtype=dtype)
    assert list(parse_times(times)) == [pd.Timestamp("2020-01-31 11:00"), pd.Timestamp("9999-01-31 11:00")]


def test_full_width_digits_are_numbers_and_text_keeps_them(save):
    table = read_table(save("kg,room\n\uff17\uff11\uff0e\uff15,A\uff11\n80,B\n"))
    assert table.to_dict("list") == {"kg": [71.5, 80], "room": ["A\uff11", "B"]}


@pytest.mark.parametrize(("yes", "no"), [("1.000000000000000000e+00", "0.00E+00"), ("1,0", "0,00")])
def test_labels_saved_as_decimals(save, yes, no):
    labels = read_labels(save(f"subject;prediction_time;label\na;5;{yes}\nb;5;{no}\n"))
    assert labels["label"].tolist() == [True, False]

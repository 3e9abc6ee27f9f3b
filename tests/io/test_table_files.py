"""Bytes to tables: kinds of file, damage and limits."""

import gzip
import io
import lzma
import os
import tarfile
import zipfile

import pandas as pd
import pytest

from cycle_repr import read_events
from cycle_repr._io import file_formats, text
from cycle_repr._io.file_formats import FileFormat, read_cells
from cycle_repr.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

TEXT = "id,name,code\n007,Zoë,0389\nNA,None,\n12E45,“x”,4280\n"
ROWS = [["007", "Zoë", "0389"], ["NA", "None", ""], ["12E45", "“x”", "4280"]]


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def saved(method, frame=None, **options):
    stream = io.BytesIO()
    getattr(pd.DataFrame(ROWS, columns=["id", "name", "code"]) if frame is None else frame, method)(stream, **options)
    return stream.getvalue()


def read(tmp_path, data, name="table", **options):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_cells(tmp_path / name, **options)


FORMS = {
    "plain": (TEXT),
    "tab": (TEXT.replace(",", "\t")),
    "spaces after commas": (TEXT.replace(",", ", ")),
    "crlf": (TEXT.replace("\n", "\r\n")),
    "cr": (TEXT.replace("\n", "\r")),
    "padded title": ("Discharges,,\n,,\n" + TEXT),
    "empty rows": ("\n" + TEXT.replace("\n", "\n\n,,\n")),
    "trailing commas": (TEXT.replace("\n", ",\n")),
    "padded header": (TEXT.replace("id,name", " id , name ")),
    "nul padding": (TEXT.replace("Zoë", "Zoë\0\0")),
    "gzip": (gzip.compress(TEXT.encode())),
    "xz": (lzma.compress(TEXT.encode())),
    "zip": (zipped(**{"t.csv": TEXT, "README.txt": "hello", "__MACOSX/._t.csv": "x"})),
    "parquet": (saved("to_parquet")),
    "stata": (saved("to_stata", write_index=False, version=118)),
    "zipped stata": (zipped(**{"t.dta": saved("to_stata", write_index=False, version=118)})),
    "xlsx": (saved("to_excel", index=False, startrow=2, startcol=1, engine="openpyxl")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(tmp_path, form):
    table = read(tmp_path, FORMS[form])
    assert list(table.columns) == ["id", "name", "code"]
    assert table.fillna("").to_numpy().tolist() == ROWS


BROKEN = {
    "empty": (b"", "is empty"),
    "header only": ("id,code\n", "no rows"),
    "cut gzip": (FORMS["gzip"][:-12], "cut short"),
    "cut parquet": (FORMS["parquet"][:-30], "cut short"),
    "cut xlsx": (FORMS["xlsx"][:-300], "cut short"),
    "cut sas": (b"HEADER RECORD*******LIBRARY HEADER", "cut short"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "isn't UTF-8 text"),
    "old excel": (b"\xd0\xcf\x11\xe0\xa1", "Save it as xlsx"),
    "tar": (tarfile.TarInfo("t.csv").tobuf() + TEXT.encode(), "tar archive"),
    "cport": (b"**COMPRESSED** **COMPRESSED**", "only SAS reads"),
    "two tables": (zipped(**{"a.csv": TEXT, "b.csv": TEXT}), "holds 2 tables"),
    "twin columns": ("id,id\n1,2\n", "Two columns"),
    "late long row": (TEXT + "8,x,1\n" * 200 + "8,Lee, Ann,4019\n", "Line 205 has more cells"),
    "no line ends": ("a," * 30_000, "limit is 20,000"),
    "gzip bomb": (gzip.compress(b"0" * 2**24) * 4, "over 200 times its size"),
    "zip bomb": (zipped(**{"t.csv": b"0" * (2**25 + 1)}), "over 200 times its size"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_broken_files_are_refused_by_name(tmp_path, fault):
    data, message = BROKEN[fault]
    with pytest.raises(InputError, match=f"table: .*{message}"):
        read(tmp_path, data)


def test_paths_that_are_not_files(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="Check the path"):
            read_cells(path)


@pytest.mark.parametrize(("limit", "form"), [("MAX_BYTES", "plain"), ("MAX_ROWS", "parquet"), ("MAX_ROWS", "xlsx")])
def test_size_limits(tmp_path, monkeypatch, limit, form):
    monkeypatch.setattr(text if limit == "MAX_BYTES" else file_formats, limit, 2)
    with pytest.raises(InputError, match=r"over (the limit of )?2\b"):
        read(tmp_path, FORMS[form])


def test_sheets_are_not_guessed(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for year in (2018, 2019):
            pd.DataFrame({"year": [year], "code": "x"}).to_excel(book, sheet_name=str(year), index=False)
    with pytest.raises(InputError, match="Pass sheet"):
        read_cells(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="no sheet '2020'"):
        read_cells(tmp_path / "book.xlsx", sheet="2020")
    assert list(read_cells(tmp_path / "book.xlsx", sheet="2019")["year"]) == [2019]


def test_parquet_keeps_types_and_large_ids(tmp_path):
    frame = pd.DataFrame(
        {"id": pd.array([2**53 + 1, None]), "size": pd.Categorical(["S", "L"], ["S", "L"], ordered=True)}
    )
    (tmp_path / "seed=0").mkdir()
    pd.testing.assert_frame_equal(read(tmp_path / "seed=0", saved("to_parquet", frame)), frame)


def test_a_pipe_is_read_once():
    reading, writing = os.pipe()
    os.write(writing, FORMS["gzip"])
    os.close(writing)
    try:
        assert read_cells(f"/dev/fd/{reading}").fillna("").to_numpy().tolist() == ROWS
    finally:
        os.close(reading)


def test_one_line_in_the_table_of_formats_serves_files_folders_and_archives(tmp_path, monkeypatch):
    def open_feather(content, options):
        return file_formats._in_memory(pd.read_feather(io.BytesIO(content.read())), content.path, "frame")

    monkeypatch.setitem(file_formats.FILE_FORMATS, "Feather", FileFormat((".feather",), b"ARROW1", open_feather))
    data = saved("to_feather", pd.DataFrame({"subject": [1], "time": 1, "code": "tea"}))
    (tmp_path / "a.feather").write_bytes(data)
    (tmp_path / "b.zip").write_bytes(zipped(**{"b.feather": data, "notes.pdf": "x"}))
    assert read_events(tmp_path)["code"].tolist() == ["tea", "tea"]

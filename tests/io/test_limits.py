"""Small files that would unpack huge are refused within a cap on memory, and a full disk leaves nothing behind."""

import errno
import gzip
import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.styles import Font

from cycle_repr import InputError
from cycle_repr._io.writing import replacing

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
LONG = "x" * 100_000


def run(script, folder):
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def write_parquet(path, code, groups=1, **options):
    zeros = pa.repeat(pa.scalar(0, pa.int64()), len(code))
    table = pa.table({"subject": zeros, "time": zeros, "code": code})
    with pq.ParquetWriter(path, table.schema, compression="zstd", **{"store_schema": False, **options}) as writer:
        for _ in range(groups):
            writer.write_table(table)


def write_sheet(path, change):
    book = openpyxl.Workbook()
    for row in (["subject", "time", "code"], [1, 1, "tea"]):
        book.active.append(row)
    change(book.active)
    book.save(path)


def write_shared_strings(path):
    """A sheet of 100,000 cells that all point at one long text."""
    write_sheet(plain := io.BytesIO(), lambda sheet: None)
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    rows = '<row><c t="s"><v>0</v></c><c t="s"><v>0</v></c></row>' * 50_000
    changed = {
        "xl/sharedStrings.xml": f"<sst {space}><si><t>{LONG[:32_000]}</t></si></sst>",
        "xl/worksheets/sheet1.xml": f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>",
    }
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        changed["[Content_Types].xml"] = old.read("[Content_Types].xml").decode().replace("</Types>", listed)
        for name in {*old.namelist(), *changed}:
            new.writestr(name, changed.get(name) or old.read(name))


def write_stata(path):
    """40,000 rows of one long text, made by lengthening the stored text of a file with a short one."""
    stream = io.BytesIO()
    pd.DataFrame({"code": ["tiny"] * 40_000}).to_stata(stream, version=118, convert_strl=["code"], write_index=False)
    stored = (len(LONG) + 1).to_bytes(4, "little") + LONG.encode()
    path.write_bytes(stream.getvalue().replace((5).to_bytes(4, "little") + b"tiny", stored))


MEASURE = """
import json, resource, sys
from pathlib import Path
from cycle_repr import InputError, read_table, stream_events

resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
results = {}
for path in Path(sys.argv[1]).iterdir():
    for read in (read_table, lambda path: next(stream_events(path)))[: 2 if "dictionary" in path.name else 1]:
        try:
            result = f"{len(read(path))} row"
        except InputError as error:
            result = str(error)
        results.setdefault(path.name, []).append(result)
print(json.dumps(results))
"""


@linux
def test_small_files_that_unpack_huge(tmp_path):
    repeated = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), 100_000), [LONG])
    write_parquet(tmp_path / "dictionary.parquet", repeated)
    write_parquet(tmp_path / "categorical.parquet", repeated, store_schema=True)
    write_parquet(tmp_path / "nested.parquet", pa.ListArray.from_arrays([0, 100_000], repeated))
    write_parquet(tmp_path / "runs.parquet", pa.repeat(7, 1_000_000), groups=12)
    delta = {"use_dictionary": False, "column_encoding": {"code": "DELTA_BYTE_ARRAY"}}
    write_parquet(tmp_path / "delta.parquet", pa.repeat(LONG, 500), groups=6, **delta)
    write_parquet(tmp_path / "pages.parquet", pa.repeat(LONG, 500), groups=6, use_dictionary=False)
    write_sheet(tmp_path / "stray.xlsx", lambda sheet: sheet.cell(1_048_576, 190, "x"))
    write_sheet(tmp_path / "formatted.xlsx", lambda sheet: setattr(sheet["XFD1048576"], "font", Font(bold=True)))
    write_shared_strings(tmp_path / "shared.xlsx")
    write_stata(tmp_path / "long.dta")
    (tmp_path / "ragged.csv").write_text(",".join(f"c{at}" for at in range(10_000)) + "\n1,2" * 100_000)
    (tmp_path / "zeros.csv.gz").write_bytes(gzip.compress((b"0" * 1023 + b"\n") * 2**14) * 20)
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"0" * 2**24) * 20)

    expected = {"stray.xlsx": "GH1048576", "formatted.xlsx": "1 row", "zeros.csv.gz": "over 200 times its size"}
    expected["line.csv.gz"] = "A line is over the limit"
    results = run(MEASURE, tmp_path)
    assert len(results) == 13
    for name, messages in results.items():
        assert all(expected.get(name, "over 1,000 times the file's size") in message for message in messages), messages


FILL = """
import gc, json, resource, sys, tempfile
from pathlib import Path
import numpy as np, openpyxl, pandas as pd
from cycle_repr import InputError
from cycle_repr._io.writing import write_table

tempfile.tempdir, results = sys.argv[1], []
for rows, limit in [(5_000, 0), (5_000, 10_000), (1, 10), (1, 2_000)]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    for name in ("t.csv", "t.csv.gz", "t.parquet", "t.xlsx")[3 * (limit == 2_000) :]:
        try:
            write_table([pd.DataFrame({"x": np.random.default_rng(0).random(rows)})], Path(sys.argv[1], name))
        except InputError as error:
            results.append(str(error))
        gc.collect()
print(json.dumps(results))
"""


@linux
def test_every_writer_stops_cleanly_when_no_more_can_be_written(tmp_path):
    (tmp_path / "t.csv").write_text("old")
    messages = run(FILL, tmp_path)
    assert len(messages) == 13
    assert all(message.startswith(f"Can't write {tmp_path}") and "\n" not in message for message in messages)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.csv", "old")]


@linux
def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "note").touch(0o600)
    with replacing(tmp_path / "note") as partial:
        partial.write_text("new")
    assert (tmp_path / "note").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("owner", "step"), [(Path, "mkdir"), (Path, "touch"), (os, "fsync"), (Path, "replace")])
def test_a_full_disk_at_each_step_of_replacing(tmp_path, monkeypatch, owner, step):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "note").write_text("old")
    monkeypatch.setattr(owner, step, full)
    with pytest.raises(InputError, match="note: No space left on device"), replacing(tmp_path / "note") as partial:
        partial.write_text("new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("note", "old")]

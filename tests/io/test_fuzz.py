"""Any bytes give a table or an `InputError`, and every row is accounted for.

Set CYCLE_REPR_FUZZ to a number of files to try more than the usual few.
"""

import contextlib
import gzip
import io
import os
import random

import pandas as pd
import pytest

from cycle_repr import InputError, read_events, read_table
from cycle_repr._io.file_formats import open_table

pytestmark = pytest.mark.filterwarnings("ignore")
FILES = int(os.environ.get("CYCLE_REPR_FUZZ", 40))

TIMES = [["1", "2", "30"], ["2019-04-25", "2019-05-03 10:30"], ["25/04/2019", "3/5/19"], ["20190425", "20200229"]]
ODD = [
    "",
    " ",
    "NA",
    "1,5",
    "1.234",
    "1e999",
    "-",
    "(5)",
    "9999-12-31",
    "9999-12-31T23:00-05:00",
    "0000-00-00",
    "25/03/65",
]
ODD += ["#REF!", "Total", "time", "---", "٣", "²", "9" * 30, "31 Feb 2019", "may 2019", "10:30", "é", "20191399", "kg"]
NOISE = [
    b'"',
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b" ",
    b"\0",
    b"\xff",
    b"\xc3",
    b"\x1f",
    b"\xef\xbb\xbf",
    b"\n(3 rows)\n",
]


def some_rows(rng):
    times = rng.choice(TIMES)
    rows = [[str(at), rng.choice(times), rng.choice(["tea", "007"]), "1.5"] for at in range(rng.randint(1, 12))]
    for _ in range(rng.randint(0, 3)):
        rng.choice(rows)[rng.randrange(4)] = rng.choice(ODD)
    return pd.DataFrame(rows, columns=["subject", "time", "code", "kg"])


def damaged(data, rng):
    for _ in range(rng.randint(0, 4)):
        at = rng.randrange(len(data) + 1)
        new = rng.choice([rng.choice(NOISE), rng.randbytes(1), data[: rng.randrange(30)], b""])
        data = data[:at] + new + data[at + rng.choice([0, 0, len(new), 1, 10]) :]
    return data


def some_file(rng):
    frame, stream = some_rows(rng), io.BytesIO()
    form = rng.choice(["csv"] * 12 + ["gz", "parquet", "excel", "stata", "noise"])
    if form in ("parquet", "excel", "stata"):
        getattr(frame, f"to_{form}")(stream, **({"version": 118} if form == "stata" else {}))
        return damaged(stream.getvalue(), rng), False
    if form == "noise":
        return b"".join(rng.choices([*NOISE, b"a", b"1"], k=rng.randrange(30))), True
    data = frame.to_csv(index=False, sep=rng.choice(",;\t")).encode(rng.choice(["utf-8"] * 5 + ["utf-16"]))
    return (damaged(gzip.compress(data, mtime=0), rng), False) if form == "gz" else (damaged(data, rng), True)


def test_any_bytes_give_a_table_or_an_input_error(tmp_path):
    path, read = tmp_path / "table", 0
    for seed in range(FILES):
        data, is_text = some_file(random.Random(seed))
        path.write_bytes(data)
        for reader in (read_table, read_events):
            try:
                result = reader(path)
            except InputError as error:
                if is_text and "damaged or cut short" in str(error):  # which would hide a fault of ours
                    pytest.fail(f"seed {seed}: {error}")
                continue
            read, table = read + 1, open_table(path)
            rows = len(table.read(table.columns[:1])) if table.columns.count(table.columns[0]) == 1 else None
            if reader is read_table:
                assert len(result) == rows, seed
            else:
                report = result.attrs["reading"]
                assert report["rows_read"] == len(result) + sum(report["rows_dropped"].values()), seed
                assert rows in (None, report["rows_read"]), seed
    assert read > FILES / 4


def test_no_written_row_goes_uncounted(tmp_path):
    path, read = tmp_path / "table.csv", 0
    for seed in range(FILES):
        rng = random.Random(seed)
        frame = some_rows(rng).assign(subject=lambda rows: rows.index)
        notes = rng.choices(["ok", "", '"see note', '5"', '"', '"two\nlines"', '"a, b"'], [9, 2, 1, 1, 1, 1, 1], k=12)
        lines = [
            f"{line},{note}"
            for line, note in zip(frame.to_csv(index=False).splitlines(), ["note", *notes], strict=False)
        ]
        path.write_text("\n".join(lines), encoding="utf-8")
        with contextlib.suppress(InputError):
            table = open_table(path)
            assert len(table.cells()) + table.left_out.total() == len(frame), seed
            read += 1
    assert read > FILES / 8

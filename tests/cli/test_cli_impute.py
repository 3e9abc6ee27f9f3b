import csv
import datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from cycle_repr import read_table, simulate_circles

QUICK = "--max-steps 2 --set width=8"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = simulate_circles(90).round(3).assign(key=[f"{i}.50" for i in range(90)], ward=["007", None, "7"] * 30)
    table.assign(x=table["x"].mask(table.index < 10), kids=["1", "2", ""] * 30).to_csv("holes.csv", index=False)
    return tmp_path


def spelled(path):
    return pd.read_csv(path, dtype=str)


def test_only_blanks_change_and_a_saved_model_fills_them_alike(run):
    assert "Filled 70 cells" in run(f"impute holes.csv --id key --save model --out filled.csv {QUICK}").err
    holes, filled = spelled("holes.csv"), spelled("filled.csv")
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.where(holes.notna()), holes)
    run("impute holes.csv --model model --text key --out again.csv")
    pd.testing.assert_frame_equal(spelled("again.csv"), filled)


def test_draws_are_numbered_and_differ(run):
    run(f"impute holes.csv --drop key --draws 2 --out drawn.parquet {QUICK}")
    drawn = read_table("drawn.parquet").pivot(index="row", columns="draw", values="x")
    assert drawn.index.tolist() == list(range(1, 91))
    assert (drawn[1] != drawn[2]).tolist() == [True] * 10 + [False] * 80


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out holes.csv", "also an input"),
        ("--out filled.json", "End its name in"),
        ("--out filled.csv --preset paper", "published CoDi, which can't impute"),
        ("--out filled.csv --model absent --max-steps 3", "taken as a saved model"),
        ("--out filled.csv --columns z", "--columns names 'z'"),
        ("--out filled.csv --model absent", "absent"),
        ("--out filled.xlsx --draws 20000", "worksheet holds"),
    ],
)
def test_mistakes_are_refused_before_training(refused, workspace, monkeypatch, options, message):
    monkeypatch.setattr("cycle_repr._training.loop.train", None)
    assert message in refused(f"impute holes.csv {options}")
    assert [path.name for path in workspace.iterdir()] == ["holes.csv"]


HEADER = ["", " CRP  mg/L ", "kids", "dx", "ward", "kg", "seen", "day", "n", "share", "place"]
ROWS = [
    ["0", "<0.5", "None", "250.10", "007", " 71.5", "25/04/2019", "20190425", "1", "0.25", " Zoë "],
    ["1", "3.50", "2", "250.1", "7", "-1\u00a0234.5", "3/5/2019", "20190503", "2", "80", "None"],
    ["2", ">= 9", "#DIV/0!", "428.0", "NA", "(5)", "NULL", "20200229", "3", "1.5", 'a, "b"\nc'],
    ["3", "1e1", "+3", "401.9", "007", "80", "26/04/2019", "20190425", "9007199254740993", "0.00001", "x"],
    ["4", "", " ", "", "", "", "", "", "", "", ""],
] * 8


def write_rows(rows, path="holes.csv", encoding="utf-8", **options):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **options).writerows(rows)


def written(path):
    """A file's cells as text, header first, by other means than our reader."""
    if path.endswith(".xlsx"):
        rows = openpyxl.load_workbook(path).active.values
        return [["" if v is None else "0.00001" if v == 1e-5 else str(v) for v in row] for row in rows]
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if path.endswith(".tsv") else ","))


def assert_only_blanks_changed(rows, filled):
    for row, new in zip(rows, filled, strict=True):
        assert [after for before, after in zip(row, new, strict=True) if before.strip()] == [
            cell for cell in row if cell.strip()
        ]
        assert all(cell.strip() for cell in new)


def test_every_cell_is_written_back_as_it_was_spelled(run):
    write_rows([HEADER, *ROWS])
    said = run(f"impute holes.csv --out filled.csv --save model --min-count 1 {QUICK}").err
    assert "24 cells say ['#DIV/0!', 'NULL', 'None'], and stay" in said
    assert "Filled 80 cells" in said
    for out in ("filled.tsv", "filled.xlsx", "filled.parquet"):
        run(f"impute holes.csv --model model --out {out}")
    for out in ("filled.csv", "filled.tsv", "filled.xlsx"):
        header, *filled = written(out)
        assert header == HEADER
        assert_only_blanks_changed(ROWS, filled)
    expected = pd.DataFrame(written("filled.csv")[1:], columns=["unnamed 1", *HEADER[1:]])
    assert expected["seen"][4::5].str.fullmatch(r"\d\d?/\d\d?/2019").all()
    assert expected["day"].str.fullmatch(r"20\d{6}").all()
    typed = {"unnamed 1": "int64", "n": "Int64", "share": float}
    pd.testing.assert_frame_equal(pd.read_parquet("filled.parquet"), expected.astype(typed), check_exact=True)
    assert openpyxl.load_workbook("filled.xlsx").active["J2"].value == 0.25


def test_words_for_missing_are_filled_on_request(run):
    rows = [["1", "a"], ["NA", "b"], ["3", "?"], ["-999", "a"], ["2", "None"]] * 8
    write_rows([["n", "kind"], *rows])
    run(f"impute holes.csv --missing NA --missing ? --missing -999 --draws 2 --out filled.csv {QUICK}")
    filled = spelled("filled.csv").fillna("None")
    assert set(filled["n"]) <= {"1", "2", "3"}
    assert set(filled["kind"]) == {"a", "b", "None"}
    assert filled["row"].tolist() == [str(row) for row in range(1, 41)] * 2


def test_new_values_are_spelled_like_a_european_file_s(run):
    rows = [[f"{at - 9},{at % 7}5", f"{at % 28 + 1:02}.01.19", "Łódź"] for at in range(40)]
    rows += [["", "13.01.19", ""], ["1,00", "", "Łódź"]]
    write_rows([["a", "b", "c"], ["kg", "day", "city"], *rows], encoding="cp1250", delimiter=":")
    options = "--encoding cp1250 --delimiter : --skip-rows 1 --date-format %d.%m.%y"
    run(f"impute holes.csv {options} --out filled.csv {QUICK}")
    filled = written("filled.csv")[1:]
    assert_only_blanks_changed(rows, filled)
    assert spelled("filled.csv").sum(axis=1).str.fullmatch(r"-?\d+,\d\d\d\d\.01\.19Łódź").all()


def test_a_workbook_s_cells_keep_their_types(run):
    day = datetime.datetime(2019, 4, 25)
    rows = [[0.1 + 0.2, day, "007", True, 20190425], ["<0.5", day, 7, False, 20190503], [3, "NA", "x", True, 20190425]]
    rows = [*rows, [None, None, None, None, 20190425], [2.5, day, "x", True, None]] * 8
    book = openpyxl.Workbook()
    for row in [["crp", "seen", "ward", "ok", "day"], *rows]:
        book.active.append(row)
    book.save("holes.xlsx")
    for out in ("filled.xlsx", "filled.csv"):
        run(f"impute holes.xlsx --out {out} {QUICK}")
    before, after = (list(openpyxl.load_workbook(name).active.values) for name in ("holes.xlsx", "filled.xlsx"))
    for old, new in zip(before, after, strict=True):
        assert None not in new
        assert all(repr(a) == repr(b) for a, b in zip(old, new, strict=True) if a is not None)
    assert (type(after[4][1]), type(after[4][3]), type(after[5][4])) == (datetime.datetime, bool, int)
    assert written("filled.csv")[2] == ["<0.5", "2019-04-25", "7", "False", "20190503"]


def test_parquet_keeps_its_types(run):
    table = pd.DataFrame(
        {
            "day": pd.array([20190425, 20190503, None, 20200229]),
            "kg": pd.array([0.1, None, 250.1, 3], "float32"),
            "size": pd.Categorical([None, "S", "L", "S"], ["S", "M", "L"], ordered=True),
            "text": [" a", "NA", "", None],
            "born": [datetime.date(1950, 1, 2), datetime.date(1960, 3, 4), None, datetime.date(1970, 5, 6)],
            "cost": [Decimal("1.50"), None, Decimal("2.00"), Decimal("1.50")],
            "at": pd.to_datetime(["2020-01-01 10:00", None, "2020-06-01 10:00", "2020-03-01 12:00"]).tz_localize("CET"),
        }
    ).iloc[[0, 1, 2, 3] * 10]
    table.to_parquet("holes.parquet", index=False)
    run(f"impute holes.parquet --out filled.parquet --save model --min-count 1 {QUICK}")
    holes, filled = pd.read_parquet("holes.parquet"), pd.read_parquet("filled.parquet")
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.where(holes.notna(), holes), holes, check_exact=True)
    run("impute holes.parquet --model model --out filled.xlsx")
    assert written("filled.xlsx")[1][:2] == ["20190425", "0.1"]


def test_a_few_rows_can_be_filled_unless_the_model_is_saved(run, refused):
    write_rows([["kg", "ward"], *[[60 + at, "ab"[at % 2]] for at in range(8)], ["", "a"]])
    assert "Filled 1 cells" in run(f"impute holes.csv --out filled.csv {QUICK}").err
    assert "min_count" in refused(f"impute holes.csv --out filled.csv --save model {QUICK}")


def test_only_the_named_columns_are_filled(run):
    table = simulate_circles(90).round(2)
    table.assign(x=table["x"].mask(table.index < 9), y=table["y"].mask(table.index < 30)).to_csv("two.csv", index=False)
    run(f"impute two.csv --out filled.csv --columns x {QUICK}")
    assert read_table("filled.csv")[["x", "y"]].isna().sum().tolist() == [0, 30]


@pytest.mark.parametrize("last", ["Mary Jo,,", "Total knee replacement,3,"])
def test_a_last_row_that_may_be_data_is_never_dropped(run, refused, workspace, last):
    rows = ["Aa,1,F", "Bb,,M"] * 5
    Path("ends.csv").write_text("\n".join(["name,n,sex", *rows, last]))
    assert "may be a note or a total" in refused(f"impute ends.csv --out filled.csv {QUICK}")
    Path("ends.csv").write_text("\n".join(["name,n,sex", last, *rows]))
    run(f"impute ends.csv --out filled.csv {QUICK}")
    assert len(spelled("filled.csv")) == 11

"""No score depends on how a table stores its values, or on the order in which categories appear."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from cycle_repr import evaluate_table
from cycle_repr._evaluation.table_scores import _detection, numeric_tables
from cycle_repr._evaluation.tables import aligned
from cycle_repr._tables.cells import stored_like


def mixed(seed, n=60):
    rng = np.random.default_rng(seed)
    day = pd.Series(np.datetime64("2020-03-01", "us") + rng.integers(90, size=n).astype("timedelta64[D]"))
    columns = {
        "count": rng.integers(99, size=n),
        "kids": pd.Series(rng.integers(3, size=n), dtype="Int64").mask(rng.random(n) < 0.2),
        "price": rng.uniform(0, 99, n).round(2),
        "rate": rng.choice([0.1, 0.2, 0.7], n),
        "day": day.mask(rng.random(n) < 0.1),
        "quarter": day.dt.to_period("Q").dt.start_time,
        "time": (day + pd.Timedelta("10h")).dt.tz_localize("Europe/Paris"),
        "stay": pd.to_timedelta(rng.integers(99, size=n), "h"),
        "ward": pd.Series(rng.choice(["007", "12", None], n), dtype="str"),
        "code": rng.integers(30, size=n).astype(str),
        "paid": rng.random(n) < 0.5,
    }
    return pd.DataFrame(columns)


def reversed_categories(column):
    return column.astype(pd.CategoricalDtype(column.dropna().drop_duplicates().sort_values(ascending=False)))


def as_text(table):
    """Before version 3, pandas would also spell the missing values."""
    return table.astype(str).where(table.notna())


STORAGE = {
    "text": as_text,
    "objects": lambda table: table.astype(object),
    "categories": lambda table: table.apply(reversed_categories),
    "text categories": lambda table: as_text(table).astype("category"),
    "floats": lambda table: table.astype(dict.fromkeys(["count", "kids", "ward", "code", "paid"], float)),
    "floats as text": lambda table: as_text(table.astype(dict.fromkeys(["count", "kids", "code", "paid"], float))),
    "single precision": lambda table: table.astype({"price": "float32", "rate": "Float32", "count": "uint8"}),
    "arrow": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "a database's": lambda table: table.assign(
        **{name: [Decimal(str(value)) for value in table[name]] for name in ("price", "rate")},
        day=table["day"].dt.date,
        quarter=table["quarter"].dt.date,
        time=table["time"].dt.tz_convert("UTC"),
    ),
    "read by pandas": lambda table: pd.read_csv(io.StringIO(table.to_csv(index=False))),
}


@pytest.mark.parametrize("storage", STORAGE)
def test_the_same_values_become_the_same_numbers(storage):
    real, other = mixed(0), mixed(1)
    numeric = ["count", "price", "day", "time", "stay"]
    plain, stored = (
        numeric_tables([aligned(real, rows, "It") for rows in (real, form(other), form(real))], numeric)
        for form in (pd.DataFrame, STORAGE[storage])
    )
    np.testing.assert_array_equal(stored.held_out, plain.held_out)
    np.testing.assert_array_equal(stored.synthetic, plain.train)


def test_a_whole_report_is_the_same():
    real, unseen, synthetic = mixed(0), mixed(1), pd.concat([mixed(0)[:20], mixed(2)], ignore_index=True)
    plain = evaluate_table(real, synthetic, held_out=unseen, sensitive="ward")
    stored = evaluate_table(real, as_text(synthetic), held_out=STORAGE["floats"](unseen), sensitive="ward")
    assert plain.scores.loc["synthetic", "copies"] == 25
    for part in ("scores", "columns", "privacy", "near_copies", "rules"):
        pd.testing.assert_frame_equal(getattr(stored, part), getattr(plain, part))


@pytest.mark.parametrize(
    ("real", "other", "expected"),
    [
        (["007", "7"], ["7", "007", "07"], ["7", "007", "07"]),
        (["007", "7"], [7], ["7"]),
        (["Zürich Nord"], ["Zu\u0308rich\xa0Nord"], ["Zürich Nord"]),
        (["True", "False"], ["TRUE", "0"], ["True", "False"]),
        (["True", "False"], [False, True], ["False", "True"]),
        (["2020-01-31"], pd.to_datetime(["2020-01-31"]), ["2020-01-31"]),
        ([1, 2], ["2", "(other)"], [2, "(other)"]),
        (np.float32([0.1]), np.float32([0.1]).astype(float), [0.1]),
    ],
)
def test_labels_keep_their_spelling_and_nothing_is_lost(real, other, expected):
    assert stored_like(pd.Series(real), pd.Series(other)).tolist() == expected


def test_pooled_categories_are_compared_with_real_ones_pooled_alike():
    real = pd.DataFrame({"code": [*[1, 2] * 15, *range(10, 20)], "x": np.arange(40) / 7})
    pooled = real.assign(code=real["code"].astype(str).where(real["code"] < 10, "(other)"))
    report = evaluate_table(real, pooled, held_out=False, categorical="code")
    assert report.scores.loc["synthetic", ["shape", "copies"]].tolist() == [0, 100]
    assert any("In ['code']" in note for note in report.notes)


def test_numbers_with_units_are_not_silently_scored_as_labels():
    plain = pd.DataFrame({"weight": np.arange(40) / 7})
    report = evaluate_table(plain.map("{} kg".format), plain, held_out=False)
    assert any("['weight'] were scored as labels" in note for note in report.notes)


@pytest.mark.parametrize("rows", ["training", "fresh"])
def test_real_rows_are_not_detected_with_500_categories(rows):
    rng = np.random.default_rng(0)
    train, unseen, fresh = (pd.DataFrame(rng.integers(500, size=(n, 4))).astype(str) for n in (1_200, 600, 600))
    tables = numeric_tables([train, unseen, train if rows == "training" else fresh], [])
    assert _detection(tables) == pytest.approx(0.5, abs=0.05)

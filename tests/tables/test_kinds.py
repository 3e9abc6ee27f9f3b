"""Columns that identify people are refused, and harmless ones pass in silence."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest

from cycle_repr import InputError, read_table
from cycle_repr._tables.kinds import column_kinds

RNG = np.random.default_rng(0)
WORDS = ["".join(letters).capitalize() for letters in product("bdklm", "aeiou", "nrstxz")]
NAMES = [f"{first} {last}" for first, last in zip(WORDS, WORDS[::-1], strict=True)]
PHONES = RNG.integers(2 * 10**9, 10**10, 150)
SPELLED = [f"({str(number)[:3]}) {str(number)[3:6]}-{str(number)[6:]}" for number in PHONES]


def repeated(name, values, times=6):
    return pd.DataFrame({name: pd.Series(values).repeat(times).reset_index(drop=True)})


@pytest.mark.parametrize(
    ("name", "values", "detail"),
    [
        ("name", NAMES, "names"),
        ("Customer Name", pd.Categorical([name.upper() for name in NAMES]), "names"),
        ("lastName", WORDS, "names"),
        ("phone", PHONES, "phone numbers"),
        ("home_tel", [*PHONES.astype(float), np.nan], "phone numbers"),
        ("Mobile", SPELLED, "phone numbers"),
        ("login", [f"{word}@example.org" for word in WORDS], "e-mail addresses"),
        ("address", [f"{i + 1} {word} Road" for i, word in enumerate(WORDS)], "addresses"),
    ],
)
def test_repeated_personal_details_are_refused_until_called_harmless(name, values, detail):
    table = repeated(name, values, 60)
    with pytest.raises(InputError, match=f"'{name}' looks like {detail}.*ids=.*categorical=") as error:
        column_kinds(table)
    assert str(table.iloc[0, 0]) not in str(error.value)
    with warnings.catch_warnings(action="error"):
        assert column_kinds(table, categorical=name).loc[name, "kind"] == "category"


@pytest.mark.parametrize(
    ("name", "values", "times", "message"),
    [
        ("name", [f"person {i}" for i in range(150)], 60, "looks like names"),
        ("doctor_name", NAMES[:8], 60, "looks like names"),
        ("patient", NAMES[:8], 60, "looks like names"),
        ("kontakt", PHONES, 6, "looks like phone numbers.*numeric="),
        ("kontakt", SPELLED, 60, "looks like phone numbers"),
        ("kunde", WORDS, 6, "150 categories in 900 rows"),
        ("note", ["fine", "late", "ask user1@example.org."], 60, "looks like e-mail addresses"),
        ("note", ["fine", "late", "lives at 12 Bakn Road, alone"], 60, "looks like addresses"),
        ("day", [20200101, 20200102, 20200215], 60, "YYYYMMDD dates"),
    ],
)
def test_one_sign_alone_is_refused_until_called_harmless(name, values, times, message):
    table = repeated(name, values, times)
    with pytest.raises(InputError, match=message) as error:
        column_kinds(table)
    assert str(values[-1]) not in str(error.value)
    assert column_kinds(table, categorical=name).loc[name, "kind"] == "category"


@pytest.mark.parametrize(
    ("name", "values", "times"),
    [
        ("product_name", WORDS, 60),
        ("state", WORDS[:51], 10),
        ("diagnosis", [f"{i}.{i % 9}" for i in range(100, 800)], 40),
        ("price", RNG.integers(1_000, 9_999, 150) * 1_000, 6),
        ("population", (10 ** RNG.uniform(4, 9, 150)).astype(int), 6),
        ("mobile", RNG.integers(0, 900, 150), 6),
        ("phone", ["yes", "no"], 60),
        ("item", ["2 @ 1.50", "SET OF 3 RETRO CAKE TINS", "@home", "4 Wheel"], 60),
        ("day", pd.date_range("2020-01-01", periods=150).astype(str), 60),
    ],
)
def test_harmless_columns_of_many_values_pass_in_silence(name, values, times):
    with warnings.catch_warnings(action="error"):
        assert column_kinds(repeated(name, values, times)).loc[name, "distinct"] == len(set(values))


@pytest.mark.parametrize("name", ["absent", "faults", "stroke"])
def test_real_tables_pass_in_silence(real_data, name):
    table = read_table(real_data / "tables" / f"{name}.csv")
    with warnings.catch_warnings(action="error"):
        assert len(column_kinds(table)) == table.shape[1]


def test_one_message_names_every_unusable_column_with_its_remedy():
    rows = np.arange(9_000)
    table = pd.DataFrame({"age": rows % 70, "row": rows, "order": rows + 7, "dose": np.inf, "tags": [[1]] * 9_000})
    table = table.assign(name=NAMES * 60, product=[f"P{i % 2_900}" for i in rows], grade="a")
    with pytest.raises(InputError) as error:
        column_kinds(table, numeric="grade")
    message = str(error.value)
    assert message.startswith("7 columns can't be used")
    assert [name for name in table if repr(name) not in message] == ["age"]
    assert message.count("name it in numeric=") == 1
    assert "min_count=" in message.partition("2,900 categories")[2]

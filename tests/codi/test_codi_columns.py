"""What goes in comes back: dtypes, spellings and gaps. Ids don't."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st

from cycle_repr import CoDi, InputError
from cycle_repr._synthesizer.columns import find_grid

N = 300


def quick(table, preset="default", **options):
    settings = {"width": 8} | ({"diffusion_steps": 4} if preset == "paper" else {})
    return CoDi(preset, max_steps=2, settings=settings, **options).fit(table, progress=False)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)

    def choice(*values, dtype=None):
        return pd.Series([values[i] for i in rng.integers(len(values), size=N)], dtype=dtype)

    many, gaps = pd.Series(rng.integers(0, 500, N)), rng.random(N) < 0.2
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(many, "D")
    return pd.DataFrame(
        {
            "int64": many,
            "int8": (many // 2 - 125).astype("int8"),
            "huge": many * 2 + 2**60,
            "unsigned": many.astype("uint64") + np.uint64(2**63),
            "Int64": many.astype("Int64").mask(gaps),
            "few Int16": choice(1, 2, None, dtype="Int16"),
            "float32": (many / 10).astype("float32").mask(gaps),
            "Float64": pd.Series(rng.normal(size=N), dtype="Float64").mask(gaps),
            "arrow": many.astype("int32[pyarrow]").mask(gaps),
            "bool": choice(True, False),
            "boolean": choice(True, False, None, dtype="boolean"),
            "grade": choice("low", "high", None, dtype=pd.CategoricalDtype(["low", "high"], ordered=True)),
            "band": pd.cut(many, [-1, 100, 500]),
            "date": days.mask(gaps),
            "zoned": days.dt.tz_localize("Europe/Berlin"),
            "few zoned": days.dt.to_period("Y").dt.start_time.dt.tz_localize("Europe/Berlin"),
            "month": days.dt.to_period("M"),
            "duration": pd.to_timedelta(many, "min").mask(gaps),
            "python dates": days.dt.date,
            "decimal": many.map(lambda v: Decimal(v) / 4),
            "text": choice("007", "None", "7", " padded ", ""),
            "string": choice("a", "b", None, dtype="string"),
            "objects": choice("a", 1, None, 2.5, dtype=object),
            "constant": "north",
            "nothing": np.nan,
            "no text": pd.Series([None] * N, dtype=object),
            ("a", 1): choice(0.5, 1.5),
            7: choice("x", "y"),
        }
    )


@pytest.fixture(scope="module", params=["default", "paper"])
def model(request, mixed):
    return quick(mixed, request.param)


def test_dtypes_and_spellings_come_back(mixed, model):
    rows = model.sample(400)
    pd.testing.assert_series_equal(rows.dtypes, mixed.dtypes)
    for (name, column), way in zip(rows.items(), model.columns_["modelled_as"], strict=True):
        real, known = mixed[name].dropna(), column.dropna()
        assert column.isna().any() == mixed[name].isna().any(), name
        assert set(map(type, known)) == set(map(type, real)), name
        if way == "categorical":
            assert set(known) <= set(real), name
        else:
            assert real.min() <= known.min() < known.max() <= real.max(), name


def test_values_stay_on_their_grid(model):
    rows = model.sample(400)
    assert (rows["zoned"].dt.hour == 0).all()
    assert (rows["date"].dropna().dt.hour == 0).all()
    assert (rows["huge"] % 2 == 0).all()
    assert all(value * 4 % 1 == 0 for value in rows["decimal"])
    assert rows["float32"].dropna().astype(str).str.fullmatch(r"\d+\.\d").all()


def test_save_and_load_agree(model, tmp_path):
    model.save(tmp_path)
    loaded = CoDi.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.sample(50), model.sample(50), check_exact=True)
    pd.testing.assert_frame_equal(loaded.columns_, model.columns_)
    pd.testing.assert_frame_equal(loaded.history_, model.history_)
    assert (loaded.get_params(), loaded.settings_) == (model.get_params(), model.settings_)
    assert {path.suffix for path in tmp_path.iterdir() if path.stat().st_size} == {".json", ".safetensors"}


@pytest.mark.parametrize("n", [0, 1, 2_049])
def test_exactly_the_rows_asked_for(mixed, model, n):
    rows = model.sample(n)
    assert rows.index.equals(pd.RangeIndex(n))
    pd.testing.assert_series_equal(rows.dtypes, mixed.dtypes)


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=20), st.integers(0, 6))
def test_a_grid_holds_its_own_values(whole, decimals):
    values = np.array(whole) / 10**decimals
    grid, positions = find_grid(values)
    assert grid.step
    assert grid.values(positions).tolist() == values.tolist()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("name", [f"person {i}" for i in range(N)]),
        ("note", [f"said {i % 200}" for i in range(N)]),
        ("label", pd.Categorical([f"p{i}" for i in range(N)])),
        ("row", range(N)),
        ("phone", 5_550_000 + 37 * np.arange(N)),
        ("PatientID", 13 * np.arange(N) // 2 % 1_999),
        ("patient", [10_001, *range(10_001, 10_000 + N)]),
        ("customer_number", np.random.default_rng(0).permutation(900)[:N]),
        ("USUBJID", [f"S{i // 3}" for i in range(N)]),
        ("subject_id", np.arange(N) // 2),
    ],
)
def test_ids_and_free_text_are_refused_by_name(name, values):
    with pytest.raises(InputError, match=f"Column '{name}' looks like ids or free text.*Drop it") as error:
        quick(pd.DataFrame({"age": np.arange(N) % 50, name: values}))
    assert "person 1" not in str(error.value)


def test_measurements_are_not_taken_for_ids():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"income": rng.choice(900_000, N, replace=False), "paid": rng.random(N), "fluid": range(N)})
    table["day"] = pd.date_range("2020-01-01", periods=N)
    assert set(quick(table, numeric="fluid").columns_["modelled_as"]) == {"continuous"}


def test_kinds_can_be_overridden_and_are_saved(tmp_path, caplog):
    table = pd.DataFrame({"postcode": np.arange(N) % 60 * 101 + 1000, "stars": np.arange(N) % 7})
    assert list(quick(table).columns_["modelled_as"]) == ["continuous", "categorical"]
    with caplog.at_level("INFO", "cycle_repr"):
        model = quick(table, categorical=table.columns[:1], numeric="stars")
    assert "Categories: postcode." in caplog.messages
    assert list(model.columns_["modelled_as"]) == ["categorical", "continuous"]
    assert set(model.sample(200)["postcode"]) <= set(table["postcode"])
    model.save(tmp_path)
    assert (CoDi.load(tmp_path).categorical, CoDi.load(tmp_path).numeric) == (["postcode"], ["stars"])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("table.csv", {}, "must be a DataFrame, not a str"),
        (pd.DataFrame({"a": []}), {}, "has no rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "two columns named 'a'"),
        (pd.DataFrame(np.zeros((2, 1_001))), {}, "limit is 1,000"),
        (pd.DataFrame({"a": [1.0, np.inf]}), {}, "'a' is infinite in row 1"),
        (pd.DataFrame({"a": [[1], [2]]}), {}, "'a' holds lists"),
        (pd.DataFrame({"a": [1j] * 20}), {}, "Column 'a': A value of type complex"),
        (pd.DataFrame({"a": np.arange(11_000) % 2_001}).astype(str), {}, "2,001 categories"),
        (pd.DataFrame({"a": [1, 1]}), {"categorical": ["b"]}, "names 'b', which is no column"),
        (pd.DataFrame({"a": ["x", "x"]}), {"numeric": "a"}, "neither numbers nor dates"),
        (pd.DataFrame({"a": [1, 1]}), {"numeric": "a", "categorical": "a"}, "both categorical and numeric"),
        (pd.DataFrame({"a": [1, 1]}), {"settings": {"widht": 4}}, "Did you mean 'width'"),
        (pd.DataFrame({"a": [1, 1]}), {"max_steps": -1}, "max_steps must be"),
    ],
)
def test_bad_input_names_its_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        CoDi(**options).fit(table)


def test_python_datetimes_stay_datetimes():
    start = datetime.datetime(2020, 1, 1, 8)
    table = pd.DataFrame({"at": pd.Series([start + datetime.timedelta(hours=3 * i) for i in range(N)], dtype=object)})
    assert all(isinstance(value, datetime.datetime) for value in quick(table).sample(5)["at"])


def test_rare_labels_pass_when_named_and_are_pooled_with_a_warning():
    table = pd.DataFrame({"state": [f"s{i % 34}" for i in range(60)]})
    with pytest.raises(InputError, match="categorical="):
        quick(table)
    with pytest.warns(UserWarning, match=r"most of 'state' becomes \(other\)"):
        quick(table, categorical="state")


def test_a_far_date_and_a_decimals_places_survive():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in range(N - 1)] + [datetime.date(9999, 12, 31)]
    rows = quick(pd.DataFrame({"until": days, "price": [Decimal(25 * i).scaleb(-2) for i in range(N)]})).sample(50)
    assert {type(day) for day in rows["until"]} == {datetime.date}
    assert {price.as_tuple().exponent for price in rows["price"]} == {-2}


def saved_and_sampled(table, preset, folder):
    model = quick(table, preset)
    model.save(folder)
    rows = CoDi.load(folder).sample(400)
    pd.testing.assert_frame_equal(rows, model.sample(400), check_exact=True)
    pd.testing.assert_series_equal(rows.dtypes, table.dtypes)
    assert set(model.columns_["modelled_as"]) == {"continuous", "categorical"}
    return rows


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_last_day_of_the_year_9999_fits_saves_and_is_sampled(preset, tmp_path):
    never, columns = datetime.datetime(9999, 12, 31), {}
    for kind, count in {"many": N, "few": 4}.items():
        days = [
            never if i % 3 == 0 else datetime.datetime(2020, 1, 1) + datetime.timedelta(i % count) for i in range(N)
        ]
        columns |= {f"{kind} {unit}": pd.Series(days, dtype=f"datetime64[{unit}]") for unit in ("s", "us")}
        columns[f"{kind} UTC"] = columns[f"{kind} s"].dt.tz_localize("UTC")
        columns[f"{kind} dates"] = pd.Series([day.date() for day in days])
        columns[f"{kind} latest"] = pd.Series([datetime.datetime.max if d == never else d for d in days], dtype=object)
    table = pd.DataFrame(columns)
    for name, column in saved_and_sampled(table, preset, tmp_path).items():
        assert str(column.max()).startswith("9999-12-31"), name
        assert table[name].min() <= column.min() < column.max() <= table[name].max(), name


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_dateutil_time_zones_fit_save_and_are_sampled(preset, tmp_path):
    days, columns = pd.Series(pd.date_range("2020-01-01 09:00", periods=N)), {}
    for zone in (tz.gettz("Europe/Berlin"), tz.tzutc(), tz.tzoffset("IST", 19_800), tz.tzoffset(None, -3_600)):
        many = days.dt.tz_localize(zone)
        columns |= {f"many {zone}": many, f"few {zone}": many[days.index % 3 * 100].reset_index(drop=True)}
    table = pd.DataFrame(columns)
    for name, column in saved_and_sampled(table, preset, tmp_path).items():
        assert set(column) <= set(table[name]), name
        assert set(column.dt.hour) == {9}, name
        assert {at.utcoffset() for at in column} == {at.utcoffset() for at in table[name]}, name

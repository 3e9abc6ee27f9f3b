"""No value that fewer than five people hold is sampled or saved. Every table here is simulated."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cycle_repr import CoDi, InputError, read_table
from cycle_repr._synthesizer.settings import Settings, split_rows
from cycle_repr._tables.people import blur_numbers, find_people

pytestmark = pytest.mark.filterwarnings("ignore:Nothing is kept")
presets = pytest.mark.parametrize("preset", ["default", "paper"])
TOP = 4_871_233


def fitted(table, preset="default", steps=2, **options):
    settings = {"width": 8, "batch_size": 64} | ({"diffusion_steps": 4} if preset == "paper" else {})
    return CoDi(preset, max_steps=steps, settings=settings, **options).fit(table, progress=False)


def saved(model, folder):
    """Every byte of the saved model."""
    model.save(folder)
    return b"".join(path.read_bytes() for path in sorted(folder.iterdir()))


def births(n, rng):
    return pd.Timestamp("1935-01-01") + pd.to_timedelta(rng.choice(25_000, n, replace=False), "D")


def visits(n_patients=100, n_visits=25):
    rng = np.random.default_rng(0)
    patients = pd.DataFrame({"patient_id": [f"P{i}" for i in range(n_patients)], "born": births(n_patients, rng)})
    patients["sex"], patients["diagnosis"] = rng.choice(["F", "M"], n_patients), rng.choice(list("abcd"), n_patients)
    patients["postcode"] = [f"Z{i} 1AA" for i in range(n_patients)]
    table = patients.loc[patients.index.repeat(n_visits)].reset_index(drop=True)
    return table.assign(pulse=rng.normal(70, 9, len(table)).round())


def staff(n=1_000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"title": rng.choice(["Clerk", "Nurse"], n), "salary": rng.integers(20_000, 90_000, n)})
    table["bonus"] = rng.integers(100, 3_000, n)
    table["hired"] = pd.Timestamp("2005-01-01") + pd.to_timedelta(rng.integers(5_000, size=n), "D")
    table["left"] = table["hired"] + pd.to_timedelta(rng.integers(30, 90, n), "D")
    return table.assign(children=rng.integers(4, size=n), suspended=False, grade=rng.integers(1, 4, n))


@presets
@pytest.mark.parametrize("who", [{"ids": "patient_id"}, {"subject": "patient_id"}], ids=str)
def test_patients_with_many_visits_stay_hidden(preset, who, tmp_path):
    table = visits()
    model = fitted(table, preset, **who)
    rows = model.sample(2_000)
    assert rows["born"].isin(table["born"]).mean() < 0.015  # chance gives 0.4%
    assert set(rows["postcode"]) == {"(other)"}
    assert rows["patient_id"].is_unique
    assert not rows["patient_id"].isin(table["patient_id"]).any()
    text = saved(model, tmp_path)
    assert not any(str(value)[:10].encode() in text for value in {*table["born"], *table["postcode"]})
    assert CoDi.load(tmp_path).sample(50).equals(model.sample(50))


@presets
def test_the_chief_executive_is_neither_sampled_nor_saved(preset, tmp_path):
    table = staff()
    table.loc[0, ["title", "salary"]] = "Chief Executive", TOP
    model = fitted(table.astype({"title": "category"}), preset)
    rows, text = model.sample(5_000), saved(model, tmp_path)
    assert list(rows["title"].cat.categories) == ["Clerk", "Nurse"]
    assert rows["salary"].between(table["salary"].nsmallest(5).max(), table["salary"].nlargest(5).min()).all()
    assert b"Chief" not in text
    assert str(TOP).encode() not in text


@presets
def test_the_saved_model_is_the_same_whatever_an_outlier_holds(preset, tmp_path):
    """The strongest form of the promise: no byte, of the JSON or the tensors, depends on these values."""
    declared = {"rules": "left >= hired", "derived": {"pay": "salary + bonus"}, "categorical": "grade"}
    outliers = [
        ("Chief Executive", TOP, 77_777, "1961-03-07", "2031-07-09", 11, True, 9),
        ("Founder", 123_457, 9_001, "1999-12-28", "2024-02-28", 7, False, 40),
    ]
    files = []
    for number, outlier in enumerate(outliers):  # their weekdays, which are common values, are the same
        table = staff(300)
        table.loc[0] = [pd.Timestamp(value) if "-" in str(value) else value for value in outlier]
        model = fitted(table.eval("pay = salary + bonus"), preset, **declared)
        files.append(saved(model, tmp_path / str(number)))
        assert model.sample(500)["pay"].max() < (table["salary"] + table["bonus"]).nlargest(5).min()
    assert files[0] == files[1]


def test_birth_dates_do_not_follow_from_the_saved_quantiles(tmp_path):
    born = pd.Series(births(150, np.random.default_rng(1)))
    model = fitted(born.to_frame("born"))
    model.save(tmp_path)
    bins = json.loads((tmp_path / "model.json").read_text())["description"]["columns"]["layout"]["continuous"]["0"]
    stored = np.array([*bins["scale"]["knots"], *np.ravel(bins["ends"])])
    dates = model.model_.layout.continuous[0].scale.decode(stored)
    assert len(bins["scale"]["knots"]) <= 150 / 5
    assert dates.isin(born).sum() <= 2
    assert model.sample(3_000)["born"].between(*born.sort_values().iloc[[4, -5]]).all()


def test_a_tail_behind_a_placeholder_is_cut_too():
    table = staff()[["salary"]]
    table.loc[:99, "salary"], table.loc[100, "salary"] = 9_999_999, TOP
    salaries = fitted(table).sample(5_000)["salary"]
    assert (salaries == 9_999_999).mean() == pytest.approx(0.1, abs=0.02)
    assert salaries[salaries != 9_999_999].max() < 90_000


def test_one_person_with_most_of_the_rows_is_one_person(tmp_path):
    table = staff(200)[["title", "salary", "children"]].assign(who=range(200))
    table.loc[0, ["title", "salary", "children"]] = "Chief Executive", 55_555, 0
    table = pd.concat([table, *[table[:1]] * 800])
    with pytest.warns(UserWarning, match="800 rows of the people who have the most are left out"):
        model = fitted(table, subject="who")
    rows = model.sample(2_000)
    assert rows["salary"].between(55_000, 56_000).mean() < 0.05
    assert (rows["children"] == 0).mean() < 0.4
    assert b"Chief" not in saved(model, tmp_path)


def test_a_look_up_holds_no_pair_that_few_people_have():
    clinic = np.arange(600) % 30
    table = pd.DataFrame({"clinic": clinic.astype(str), "ward": np.array(list("abc"))[clinic % 3]})
    table.loc[(clinic == 0) & (table.index > 0), "ward"] = None  # one person says what clinic 0 is for
    (dependency,) = fitted(table).model_.layout.dependencies
    assert dependency.lookup[0] == -1
    assert min(dependency.lookup[1:]) >= 0


def test_a_round_number_that_one_person_holds_is_not_rounded_to():
    rng = np.random.default_rng(0)
    amounts = np.where(rng.random(2_000) < 0.5, rng.integers(1, 40, 2_000) * 1_000, rng.integers(1, 40_000, 2_000))
    amounts = np.append(amounts, [*rng.integers(70_001, 70_900, 60), *rng.integers(71_100, 72_000, 60), 71_000])
    assert (fitted(pd.DataFrame({"amount": amounts})).sample(30_000)["amount"] == 71_000).sum() < 6


def test_rare_weekdays_times_and_month_ends():
    rng = np.random.default_rng(0)
    seen = pd.Series(pd.bdate_range("2020-01-01", periods=400) + pd.to_timedelta(rng.integers(540, 1_000, 400), "min"))
    seen[200] = pd.Timestamp("2020-10-04 03:17")  # a Sunday
    rows = fitted(pd.DataFrame({"seen": seen, "due": pd.date_range("1990-01-31", periods=400, freq="ME")})).sample(
        4_000
    )
    assert rows["seen"].dt.day_of_week.max() == 4
    assert rows["seen"].dt.hour.min() == 9
    assert rows["due"].dt.is_month_end.all()


@pytest.mark.parametrize(
    "rule", ["title != 'Chief Executive' or salary > 0", f"salary <= {TOP}", "hired >= '1961-03-07'"]
)
def test_a_formula_may_not_spell_out_a_rare_value(rule):
    table = staff()
    table.loc[0, ["title", "salary", "hired"]] = "Chief Executive", TOP, pd.Timestamp("1961-03-07")
    with pytest.raises(InputError, match=r"needs values of .* that fewer than min_count people hold"):
        fitted(table, rules=rule)
    fitted(table, rules=["salary <= 5000000", "hired >= '1961-03-01'", "title != 'Spy'"])


def test_a_vast_placeholder_costs_the_other_numbers_no_precision():
    table = staff()[["salary"]]
    table.loc[0, "salary"] = -(2**62)
    salaries = fitted(table).sample(1_000)["salary"]
    assert salaries.between(20_000, 90_000).all()
    assert salaries.nunique() > 900


def test_a_condition_cannot_ask_whether_a_rare_label_was_there():
    table = staff()[["title", "salary"]]
    table.loc[:6, "title"] = [f"Chief {i}" for i in range(7)]
    model = fitted(table)
    present, absent = (model.sample(50, given={"title": title})["salary"] for title in ("Chief 1", "Chief 99"))
    assert present.equals(absent)


@pytest.mark.parametrize("draws", [None, 3])
def test_impute_writes_no_other_and_keeps_every_rare_cell(draws):
    rng, n = np.random.default_rng(0), 400
    rare = rng.random(n) < 0.45
    table = pd.DataFrame({"town": np.where(rare, [f"t{i // 2}" for i in range(n)], rng.choice(["x", "y"], n))})
    table["code"] = pd.array(np.where(rare, np.arange(n) // 2 + 10, rng.integers(2, size=n)), "Int64")
    table["name"], table["salary"] = [f"n{i // 2}" for i in range(n)], [TOP, *rng.integers(9_999, size=n - 1)]
    holes = table.mask((rng.random(table.shape) < 0.2) & (table.index > 0)[:, None])
    model = fitted(holes, categorical=["town", "code", "name"])
    with pytest.warns(UserWarning, match=r"knows no values for \['name'\]"):
        filled = model.impute(holes, draws=draws)
    filled = filled.loc[2] if draws else filled
    pd.testing.assert_frame_equal(filled.where(holes.notna()), holes, check_exact=True, check_names=False)
    assert set(filled["town"][holes["town"].isna()]) <= {"x", "y"}
    assert set(filled["code"][holes["code"].isna()]) <= {0, 1}
    assert filled["name"].equals(holes["name"])


@pytest.mark.parametrize("ids", [range(1, 101), [f"A{i}" for i in range(100)], 2**63 // 101 * np.arange(100)])
def test_samples_with_different_seeds_share_no_id(ids):
    model = fitted(staff(100).assign(key=ids), ids="key")
    made = pd.concat(model.sample(300, random_state=seed)["key"] for seed in (0, 1, 2, 10**6, 2**40))
    assert made.is_unique
    assert not made.isin(list(ids)).any()


def test_batches_with_one_seed_and_different_given_values_share_no_id():
    model = fitted(staff(100).assign(key=range(100), team=["red", "blue"] * 50), ids="key")
    wishes = [None, {"team": "red"}, {"team": "blue"}, {"team": ["red", "blue"]}, pd.DataFrame({"team": ["red"] * 50})]
    assert pd.concat(model.sample(50, given=given)["key"] for given in wishes).is_unique
    assert model.sample(50, given=wishes[1]).equals(model.sample(50, given=wishes[1]))


def test_early_stopping_holds_out_whole_people():
    people = np.arange(600) % 60
    tensors = {"spans": torch.from_numpy(people)}
    train, held_out, n_held = split_rows(tensors, people, Settings(batch_size=8, held_out=0.15), 0)
    seen, unseen = (set(part.tensors["spans"].tolist()) for part in (train, held_out))
    assert (len(seen), len(unseen), n_held) == (51, 9, 90)
    assert not seen & unseen


def anonymous():
    return visits().drop(columns=["patient_id", "postcode"])


GROUPED = {
    "birth date": anonymous,
    "birth date alone": lambda: anonymous().drop(columns=["sex", "diagnosis"]).rename(columns={"born": "DOB"}),
    "shuffled, in German": lambda: anonymous().sample(frac=1, random_state=0).set_axis([*"abcd"], axis=1),
    "as text": lambda: anonymous().astype({"born": str}),
    "as text, alone": lambda: anonymous().drop(columns="sex").astype({"born": str}),
    "income and height": lambda: pd.DataFrame(
        np.random.default_rng(0).integers([20_000, 150], [90_000, 190], (100, 2)).repeat(25, axis=0)
    ),
    "two visits each": lambda: visits(300, 2).drop(columns=["patient_id", "postcode"]),
    "a code with no telling name": lambda: (
        visits(40).drop(columns=["born", "postcode"]).rename(columns={"patient_id": "k"})
    ),
    "age, height and weight": lambda: pd.DataFrame(
        np.random.default_rng(0).integers([20, 150, 50, 0], [80, 190, 99, 2], (900, 4)).repeat(6, axis=0),
        columns=["age", "height", "weight", "sex"],
    ),
}


@pytest.mark.parametrize("name", GROUPED)
def test_rows_in_groups_are_refused_until_the_user_says_who_is_who(name):
    table = GROUPED[name]().reset_index(drop=True)
    with pytest.raises(InputError, match=r"rows come in groups.*subject="):
        fitted(table)
    assert find_people(table, subject=False).columns == []


def test_catalogues_calendars_and_large_registers_are_not_groups_of_people():
    rng, n = np.random.default_rng(0), 60_000
    product, day = rng.integers(200, size=n), rng.integers(400, size=n)
    born = pd.Series(pd.Timestamp("1940-01-01") + pd.to_timedelta(rng.integers(22_000, size=n), "D"))
    table = pd.DataFrame(
        {
            "product": product.astype(str),
            "price": rng.uniform(1, 900, 200).round(2)[product],
            "grams": rng.integers(999, size=200)[product],
            "brand": product % 7,
            "rain": day % 3,
        }
    )
    table["day"], table["sex"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"), rng.choice(["F", "M"], n)
    assert find_people(table.assign(birth_date=born, age=2020 - born.dt.year)).columns == []


def test_who_is_who():
    table = visits(40, 6).assign(stay=np.arange(240) // 3, doctor=np.arange(240) % 7)
    assert find_people(table).columns == find_people(table, ids=["stay", "patient_id"]).columns == ["patient_id"]
    assert fitted(table.drop(columns="stay")).columns_.loc["patient_id", "kind"] == "id"
    with pytest.raises(InputError, match=r"group the rows differently.*subject="):
        find_people(table, ids=["doctor", "patient_id"])
    with pytest.raises(InputError, match="There are 8 people"):
        fitted(visits(8, 100), subject="patient_id")
    unknown = table.assign(patient_id=table["patient_id"].mask(table.index < 60))
    assert len(set(find_people(unknown, subject="patient_id").numbers)) == 31


@given(st.lists(st.tuples(st.integers(-50, 50), st.integers(0, 30)), max_size=150), st.integers(2, 6), st.booleans())
def test_blurring_keeps_common_values_and_stays_within_what_enough_people_reach(cells, k, whole):
    table = pd.DataFrame(cells, columns=["value", "person"], dtype=int)
    blurred = blur_numbers(table["value"], table["person"].to_numpy(), k, np.random.default_rng(0), whole=whole)
    common = table.groupby("value")["person"].transform("nunique") >= k
    assert (blurred[common] == table["value"][common]).all()
    for value in set(blurred[~np.isnan(blurred)]):
        assert table["person"][table["value"] >= value].nunique() >= k
        assert table["person"][table["value"] <= value].nunique() >= k
        assert value % 1 == 0 or not whole


@pytest.mark.parametrize(
    "name",
    [
        "adult",
        "bank",
        "cmc",
        "faults",
        "seismic",
        "absent",
        "insurance",
        "heart",
        "default",
        "magic",
        "shoppers",
        "stroke",
        "obesity",
        "drug",
    ],
)
def test_every_benchmark_table_fits_with_no_options(real_data, name):
    table = read_table(real_data / "tables" / f"{name}.csv")
    assert CoDi(max_steps=0).fit(table, progress=False).sample(20).dtypes.equals(table.dtypes)

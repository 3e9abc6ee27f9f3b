"""What a table of orders keeps: its rules, its calendar, its round numbers, and whatever is given."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr import CoDi, InputError

DECLARED = {"rules": ["shipped >= ordered"], "derived": {"total": "quantity * price"}, "ids": ["order"], "min_count": 5}
TINY = {"max_steps": 1, "settings": {"width": 8, "held_out": 0}}
NEVER = pd.Timestamp("9999-12-31")


def orders(n, seed):
    rng = np.random.default_rng(seed)
    days = pd.bdate_range("2023-01-02", "2024-12-31", unit="us")[rng.integers(522, size=n)]
    table = pd.DataFrame({"order": np.arange(n) + 1_000})
    table["ordered"] = days + pd.to_timedelta(rng.integers(8 * 3_600, 17 * 3_600, n), "s")
    table["shipped"] = (table["ordered"] + pd.to_timedelta(rng.integers(99, size=n), "h")).mask(rng.random(n) < 0.1)
    table["expires"] = pd.Series(days + pd.Timedelta(days=728), dtype="datetime64[us]").mask(rng.random(n) < 0.2, NEVER)
    table["quantity"], table["price"] = rng.integers(1, 6, n), rng.uniform(1, 90, n).round(2)
    table["price"] = table["price"].mask(rng.random(n) < 0.15, 9.99)
    table["total"] = (table["quantity"] * table["price"]).round(2)
    table["age"] = rng.integers(18, 80, n) + 0.5 * (rng.random(n) < 0.03)
    table["shop"] = rng.integers(12, size=n)
    table["town"] = table["shop"].map(lambda shop: "ABCD"[shop % 4])
    return table.assign(item=np.where(rng.random(n) < 0.3, [f"rare {i}" for i in range(n)], rng.choice(["x", "y"], n)))


REAL = orders(1_000, 0)


@pytest.fixture(scope="module")
def model():
    return CoDi(**DECLARED, max_steps=20, settings={"width": 16}).fit(REAL, progress=False)


@pytest.fixture(scope="module")
def rows(model):
    return model.sample(3_000)


def assert_rules(rows):
    assert not (rows["shipped"] < rows["ordered"]).any()
    np.testing.assert_allclose(rows["total"], rows["quantity"] * rows["price"], atol=0.005)
    assert rows["town"].tolist() == ["ABCD"[int(shop) % 4] for shop in rows["shop"]]


def test_rules_derived_columns_and_dependencies_hold_in_every_row(model, rows):
    assert_rules(rows)
    assert rows.dtypes.equals(REAL.dtypes)
    assert model.columns_["determined_by"].to_dict() == dict.fromkeys(REAL, "") | {"town": "shop"}
    assert (rows["shipped"] - rows["ordered"]).max() <= pd.Timedelta("99h")
    assert rows["shipped"].isna().mean() == pytest.approx(REAL["shipped"].isna().mean(), abs=0.03)


def test_favourite_values_and_placeholders_keep_their_shares(rows):
    for share in (lambda t: t["price"] == 9.99, lambda t: t["age"] % 1 > 0, lambda t: t["expires"] == NEVER):
        assert share(rows).mean() == pytest.approx(share(REAL).mean(), abs=0.025)
    assert not rows["expires"].between("2027-01-01", NEVER, inclusive="left").any()


def test_the_calendar_is_kept(rows):
    assert rows["ordered"].dt.hour.between(8, 16).all()
    assert set(rows["ordered"].dt.day_of_week) == set(rows["expires"].dt.day_of_week) == set(range(5))
    assert rows["ordered"].isin(REAL["ordered"]).mean() < 0.01


def test_ids_are_fresh_and_unique_across_batches(model, monkeypatch):
    monkeypatch.setattr("cycle_repr._synthesizer.estimator._BATCH", 20)
    assert len(set(model.sample(30)["order"]) - set(REAL["order"])) == 30


def test_neither_rows_nor_the_saved_model_hold_a_rare_category_or_an_id(model, rows, tmp_path):
    assert set(rows["item"]) == {"x", "y", "(other)"}
    assert (rows["item"] == "(other)").mean() == pytest.approx(0.3, abs=0.04)
    CoDi(ids="key", min_count=2, **TINY).fit(REAL[["item"]].assign(key=REAL["order"].map("secret {}".format))).save(
        tmp_path
    )
    assert [word for word in ("rare ", "secret") if word in (tmp_path / "model.json").read_text()] == []


def test_pooling_makes_2900_codes_usable():
    table = pd.DataFrame({"product": [f"P{i}" for i in [*range(2_900), *list(range(20)) * 200]]})
    with pytest.raises(InputError, match="min_count="):
        CoDi(min_count=1, **TINY).fit(table)
    assert CoDi(**TINY).fit(table).sample(999)["product"].nunique() == 21


@pytest.mark.parametrize(
    "given",
    [
        {"price": 12.345, "town": "C"},
        {"total": 60.0},
        {"shipped": pd.Timestamp("2024-03-05 09:30:01"), "item": "never seen"},
        {"shipped": pd.NaT, "expires": NEVER},
    ],
    ids=lambda given: next(iter(given)),
)
def test_given_values_come_back_exactly_and_the_rules_still_hold(model, given):
    rows = model.sample(50, given=given)
    pd.testing.assert_frame_equal(rows[list(given)], pd.DataFrame([given] * 50), check_dtype=False, check_exact=True)
    assert_rules(rows)


def test_a_frame_gives_one_row_for_each_of_its_rows(model):
    given = REAL[["order", "ordered", "shop", "age"]][:40].rename("r{}".format)
    rows = model.sample(given=given)
    pd.testing.assert_frame_equal(rows[list(given)], given, check_exact=True)
    assert_rules(rows)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"town": "Z"}, "no category 'Z'"),
        ({"price": None}, "call impute"),
        ({"order": 7}, "holds ids"),
        ({"order": [7, 8]}, "pass a DataFrame"),
        ({"town": ["A", "Z"]}, "no category 'Z'"),
        ({"town": []}, "list is empty"),
        ({"town": slice("A", "C")}, "For labels, give a list"),
        ({"age": slice(60, 50)}, "is empty"),
        ({"age": slice(200, None)}, "Only 0 of .* Widen the range"),
        ({"ordered": "2024-03-05", "shipped": "2024-03-04"}, "break the rule 'shipped >= ordered'"),
    ],
)
def test_an_impossible_condition_is_an_error(model, given, message):
    with pytest.raises(InputError, match=message):
        model.sample(5, given=given)


@pytest.mark.parametrize("draws", [None, 2])
def test_impute_fills_every_hole_and_alters_no_other_cell(model, draws):
    whole = orders(80, 1).rename("r{}".format).assign(note="kept").iloc[:, ::-1]
    whole = whole[whole["ordered"].between(*REAL["ordered"].agg(["min", "max"])) & (whole["total"] < 400)]
    hidden = (np.random.default_rng(0).random(whole.shape) < 0.3) & ~whole.columns.isin(["order", "note"])
    holes = whole.mask(hidden)
    filled = model.impute(holes, draws=draws)
    assert holes.equals(whole.mask(hidden))
    for one in [filled.loc[draw] for draw in range(draws)] if draws else [filled]:
        assert one.notna().all(axis=None)
        pd.testing.assert_frame_equal(one.where(holes.notna()), holes, check_exact=True, check_names=False)
        assert_rules(one)


def test_a_saved_model_keeps_all_that_was_declared(model, tmp_path):
    model.save(tmp_path)
    loaded, holes = CoDi.load(tmp_path), REAL[:20].assign(price=np.nan)
    assert {name: getattr(loaded, name) for name in DECLARED} == DECLARED
    assert loaded.columns_.equals(model.columns_)
    assert loaded.sample(50, given={"town": "A"}).equals(model.sample(50, given={"town": "A"}))
    assert loaded.impute(holes).equals(model.impute(holes))


@pytest.mark.parametrize("rule", ["open('ran', 'w') == age", "age.to_csv('ran')", "[open('ran', 'w') for _ in age]"])
def test_a_rule_in_a_saved_model_runs_no_code(model, tmp_path, monkeypatch, rule):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(model._table.rules.rules[0], "text", rule)
    model.save(tmp_path)
    with pytest.raises(InputError, match="isn't allowed"):
        CoDi.load(tmp_path).sample(1)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"rules": "price < 50"}, "of the table's 1,000 rows break it"),
        ({"rules": "prise > 0"}, "'prise' is none of the modelled columns"),
        ({"rules": "price + 1"}, "true or false"),
        ({"rules": "price < 9 ** 9 ** 9 ** 9 and price < 0"}, "rows break it"),
        ({"derived": {"total": "quantity + price"}}, "rows break it"),
        ({"derived": {"total": "quantity * price", "price": "total / quantity"}}, "depend on themselves"),
    ],
)
def test_a_rule_that_the_table_does_not_keep_is_refused(declared, message):
    with pytest.raises(InputError, match=message):
        CoDi(**declared, **TINY).fit(REAL[["quantity", "price", "total"]])


def test_a_rule_that_cannot_be_met_is_an_error_and_not_a_loop():
    table = pd.DataFrame({"a": np.random.default_rng(0).random(200)}).eval("b = a ** 3")
    with pytest.raises(InputError, match=r"can't be met by enough rows.*derived="):
        CoDi(rules="b == a ** 3", **TINY).fit(table).sample(5)


def test_the_paper_preset_keeps_what_is_declared():
    table = REAL[["order", "ordered", "shipped", "quantity", "price", "total", "item"]]
    rows = CoDi("paper", **DECLARED, max_steps=1, settings={"width": 8, "diffusion_steps": 2}).fit(table).sample(100)
    assert_rules(rows.assign(shop=0, town="A"))

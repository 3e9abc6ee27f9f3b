"""The report lists the rules that real rows keep and synthetic rows break, and no others."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr._evaluation.table_scores import broken_rules


def orders(seed, n=400):
    rng = np.random.default_rng(seed)
    ordered = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D"))
    table = pd.DataFrame({"ordered": ordered, "shipped": ordered + pd.to_timedelta(rng.integers(9, size=n), "D")})
    table["shipped"] = table["shipped"].mask(rng.random(n) < 0.1)
    table["days"] = (table["shipped"] - ordered).dt.days
    table["kg"], table["unit price"] = rng.uniform(0.1, 9, n).round(2), rng.uniform(0.1, 9, n).round(2)
    table["net"] = (table["kg"] * table["unit price"]).round(2)
    table["tax"], table["post"] = rng.integers(20, size=(2, n))
    table["total"] = table["net"] + table["tax"] + table["post"]
    table["shop"] = rng.integers(12, size=n)
    return table.assign(manager=table["shop"].map("m{}".format), town=table["shop"].map(lambda shop: "ABC"[shop % 3]))


def changed(column, values):
    """Fresh rows, with a tenth changed."""
    table = orders(1).dropna()[:300].reset_index(drop=True)
    return table.assign(**{column: table[column].mask(table.index < 30, values(table))})


@pytest.mark.parametrize(
    ("synthetic", "expected"),
    [
        (orders(1), {}),
        (
            changed("total", lambda t: t["total"] + 0.01),
            {"total = net + tax + post": "derived={'total': 'net + tax + post'}"},
        ),
        (
            changed("kg", lambda t: t["kg"] + 1),
            {"net = round(kg * `unit price`, 2)": "derived={'net': 'round(kg * `unit price`, 2)'}"},
        ),
        (
            changed("shipped", lambda t: t["ordered"] - pd.Timedelta("1D")),
            {"days = (shipped - ordered) / '1 day'": "derived=", "shipped >= ordered": "rules=['shipped >= ordered']"},
        ),
        (changed("town", lambda t: "D"), {"shop determines town": "drop", "manager determines town": "drop"}),
        (changed("manager", lambda t: "new"), {"shop and manager determine each other": "drop"}),
    ],
)
def test_each_kind_of_rule_is_listed_with_its_share_and_its_remedy(synthetic, expected):
    found = broken_rules(orders(0), synthetic)
    assert set(found.index) == set(expected)
    assert found["broken"].tolist() == [10] * len(expected)
    assert all(found.loc[rule, "remedy"].startswith(remedy) for rule, remedy in expected.items())


def test_a_rule_that_one_real_row_breaks_is_no_rule():
    real = orders(0)[["ordered", "shipped"]].dropna()
    swapped = real.set_axis(["shipped", "ordered"], axis=1)[list(real)]
    assert list(broken_rules(real, swapped).index) == ["shipped >= ordered"]
    assert broken_rules(pd.concat([real, swapped[swapped["shipped"] < swapped["ordered"]][:1]]), swapped).empty


def test_an_ordering_without_ties_is_strict_only_if_the_synthetic_rows_tie():
    real = pd.DataFrame({"start": np.arange(100) % 30, "end": np.arange(100) % 30 + np.arange(100) % 7 + 1})
    assert list(broken_rules(real, real.assign(end=real["start"])).index) == ["end > start"]


@pytest.mark.parametrize("rows", [30, 500])
def test_noise_has_no_rules(rows):
    rng = np.random.default_rng(0)
    real, synthetic = (
        pd.DataFrame(np.hstack([rng.poisson(np.geomspace(0.02, 50, 20), (rows, 20)), rng.random((rows, 5))]))
        for _ in "ab"
    )
    assert broken_rules(real, synthetic).empty


def test_impossible_pairs_are_listed_despite_typing_errors_and_name_no_rare_value():
    def places(seed, errors):
        rng = np.random.default_rng(seed)
        state = rng.integers(40, size=3_000)
        country = np.where(rng.random(3_000) < errors, rng.integers(8, size=3_000), state % 8)
        return pd.DataFrame({"state": state, "country": country}).map("n{}".format)

    real = places(0, 0.003)
    real.loc[0, "state"] = "secret"
    assert broken_rules(real, places(1, 0.003)).empty
    synthetic = places(1, 0)
    synthetic.loc[:299], synthetic.loc[300:899] = ("n0", "n5"), ("secret", "elsewhere")
    found = broken_rules(real, synthetic)
    assert found.loc["state nearly determines country", ["broken", "pairs"]].tolist() == [30, "n0 with n5 (300)"]
    assert broken_rules(real, synthetic, hidden=["state"])["pairs"].tolist() == [""]
    with_blanks = (table.assign(country=table["country"].mask(table.index % 10 == 5)) for table in (real, synthetic))
    assert broken_rules(*with_blanks).loc["state nearly determines country", "pairs"] == "n0 with n5 (270)"

"""What real tables need: copies, near look-ups, dates in three columns, ranges, and blanks that don't apply.

Every table here is simulated.
"""

import numpy as np
import pandas as pd
import pytest

from cycle_repr import CoDi, InputError


def fitted(table, steps=2, **options):
    return CoDi(max_steps=steps, settings={"batch_size": 128}, **options).fit(table, progress=False)


@pytest.mark.parametrize("kind", ["amount", "date", "few values"])
def test_a_column_that_often_equals_another_does_so_as_often(kind):
    rng, n = np.random.default_rng(0), 3_000
    first, other = {
        "amount": rng.lognormal(6, 1, (2, n)).round(2),
        "date": np.datetime64("2020-01-01") + rng.integers(10**8, size=(2, n)).astype("timedelta64[s]"),
        "few values": rng.integers(10, 70, (2, n)),
    }[kind]
    table = pd.DataFrame({"first": first, "second": np.where(rng.random(n) < 0.3, first, other)})
    rows = fitted(table, 150).sample(4_000)
    share = (table["first"] == table["second"]).mean()
    assert (rows["first"] == rows["second"]).mean() == pytest.approx(share, abs=0.05)


def test_the_five_people_rule_does_not_part_columns_that_lie_closer_than_it_blurs():
    rng, n = np.random.default_rng(0), 1_500
    start = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(10**8, size=n), "s")
    table = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(rng.integers(600, 3_600, n), "s")})
    table["net"] = rng.lognormal(5, 1, n).round(2)
    table["gross"] = (1.19 * table["net"]).round(2)
    rows = fitted(table, 250).sample(2_000)
    assert (rows["end"] - rows["start"]).dt.total_seconds().between(0, 4_500).mean() > 0.85
    assert ((rows["gross"] - 1.19 * rows["net"]).abs() < 0.03).mean() > 0.85
    assert rows["end"].isin(table["end"]).sum() <= 3


def test_the_rows_of_one_sample_are_independent():
    """The mean of a sample then varies with the seed as a mean of independent rows does, no more and no less."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"smokes": rng.random(500) < 0.4, "dose": rng.normal(size=500)})
    model = fitted(table, 20)
    samples = np.array([model.sample(100, random_state=seed).to_numpy(float) for seed in range(200)])
    assert samples.mean(1).std(0) / (samples.std((0, 1)) / 100**0.5) == pytest.approx([1, 1], abs=0.15)


@pytest.mark.parametrize(("min_count", "errors"), [(1, 0.003), (5, 0.003), (5, 0.03)])
@pytest.mark.parametrize("order", [["state", "country"], ["country", "state"]], ids="".join)
def test_a_few_typing_errors_do_not_hide_a_look_up(order, min_count, errors):
    rng, n = np.random.default_rng(0), 6_000
    state = rng.integers(150, size=n)
    country = np.where(rng.random(n) < errors, rng.integers(20, size=n), state % 20)
    model = fitted(pd.DataFrame({"state": state, "country": country})[order], categorical=order, min_count=min_count)
    for rows in (model.sample(2_000), model.sample(200, given={"country": 3})):
        assert (rows["state"] % 20 != rows["country"]).mean() < 0.005


def in_parts(n):
    dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(3_000, size=n), "D")
    return pd.DataFrame({"year": dates.year, "month": dates.month, "day": dates.day})


SPELLINGS = {
    "numbers": lambda: in_parts(300),
    "with blanks": lambda: in_parts(600).mask(np.random.default_rng(1).random((600, 3)) < 0.1),
    "month names": lambda: (t := in_parts(600)).assign(month=pd.to_datetime(t).dt.strftime("%b")),
    "padded text": lambda: in_parts(900).map("{:02}".format),
    "no telling names": lambda: in_parts(2_000).set_axis(["rok", "mesic", "den"], axis=1),
    "few rows, and no telling names": lambda: in_parts(200).set_axis(["rok", "mesic", "den"], axis=1),
    "two-digit years": lambda: (t := in_parts(900)).assign(year=t["year"] - 2000),
    "a typing error": lambda: pd.concat([in_parts(900), pd.DataFrame({"year": [2020], "month": 2, "day": 31})]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_year_a_month_and_a_day_make_a_real_date(spelling, tmp_path):
    fitted(SPELLINGS[spelling]()).save(tmp_path)
    rows = CoDi.load(tmp_path).sample(5_000).dropna().convert_dtypes().astype(str)
    pattern = {"month names": "%Y-%b-%d", "two-digit years": "%y-%m-%d"}.get(spelling, "%Y-%m-%d")
    assert pd.to_datetime(rows.agg("-".join, axis=1), format=pattern, errors="coerce").notna().all()


def test_codes_for_an_unknown_month_or_day_are_kept_and_the_other_dates_are_real():
    table = in_parts(900)
    table.loc[:39, "month"] = 99
    table.loc[20:79, "day"] = 0
    rows = fitted(table).sample(5_000)
    assert (rows["month"] == 99).any()
    assert (rows["day"] == 0).any()
    assert pd.to_datetime(rows.query("month != 99 and day != 0"), errors="coerce").notna().all()


def test_two_dates_in_parts_are_not_mixed_up():
    born, seen = in_parts(1_500), in_parts(3_000)[1_500:].reset_index(drop=True)
    table = born.assign(year=born["year"] - 40).add_prefix("birth_").join(seen.add_suffix("_seen"))
    rows = fitted(table).sample(8_000)
    for parts in (rows.iloc[:, :3], rows.iloc[:, 3:]):
        assert pd.to_datetime(parts.set_axis(list(born), axis=1), errors="coerce").notna().all()
    assert ((rows["birth_month"] == 2) & (rows["day_seen"] > 29)).any()


@pytest.mark.parametrize("rules", ["low < mid < high", ["low < mid", "high > mid"]], ids=["chain", "two rules"])
def test_the_ends_of_a_chain_stay_in_order_when_its_middle_is_blank(rules):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.sort(rng.random((500, 3))), columns=["low", "mid", "high"])
    rows = fitted(table.assign(mid=table["mid"].mask(rng.random(500) < 0.4)), rules=rules).sample(2_000)
    assert rows["mid"].isna().mean() > 0.3
    assert (rows["low"] < rows["high"]).all()


@pytest.fixture(scope="module")
def patients():
    rng, n = np.random.default_rng(0), 1_500
    alive = rng.random(n) < 0.7
    seen = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"))
    table = pd.DataFrame({"ward": rng.choice(list("ABCD"), n), "age": rng.integers(20, 90, n), "seen": seen})
    table["died"] = (seen + pd.to_timedelta(rng.integers(1, 400, n), "D")).mask(alive)
    table["weight"] = pd.Series(np.where(alive, 80, 55) + rng.normal(0, 3, n)).round(1).mask(rng.random(n) < 0.2)
    return table, fitted(table, 150, rules=["died > seen"])


def test_given_takes_ranges_and_lists(patients):
    table, model = patients
    given = {"age": slice(70, None), "ward": ["A", "B"], "seen": slice("2021-01-01", pd.Timestamp("2021-06-30"))}
    rows = model.sample(500, given=given | {"died": None})
    assert rows.index.equals(pd.RangeIndex(500))
    assert rows.dtypes.drop("died").equals(table.dtypes.drop("died"))
    assert (rows["age"].min(), set(rows["ward"]), rows["died"].count()) == (70, {"A", "B"}, 0)
    assert rows["seen"].between("2021-01-01", "2021-06-30").all()
    assert rows["weight"].median() == pytest.approx(80, abs=2)
    assert set(model.sample(50, given={"age": range(30, 33)})["age"]) == {30, 31, 32}
    assert model.sample(0, given=given).empty


def test_a_range_of_dates_runs_to_the_end_of_its_last_day_or_month():
    hours = pd.to_timedelta(np.random.default_rng(0).integers(24 * 90, size=400), "h")
    model = fitted(pd.DataFrame({"at": pd.Timestamp("2024-01-01", tz="Europe/Oslo") + hours}))
    one_day = model.sample(100, given={"at": slice("2024-02-10", "2024-02-10")})["at"]
    assert set(one_day.dt.strftime("%m-%d")) == {"02-10"}
    assert one_day.dt.hour.max() > 18
    assert model.sample(300, given={"at": slice("2024-02", "2024-02")})["at"].dt.day.max() == 29


@pytest.mark.parametrize("wanted", [(70, 80), pd.Interval(70, 80)], ids=str)
def test_a_pair_is_neither_a_range_nor_a_list(patients, wanted):
    with pytest.raises(InputError, match=r"Write a range as slice\(low, high\)"):
        patients[1].sample(5, given={"age": wanted})


@pytest.mark.parametrize("draws", [None, 2])
def test_impute_leaves_the_blanks_of_other_columns_and_learns_from_them(patients, draws):
    table, model = patients
    filled = model.impute(table, columns="weight", draws=draws)
    filled = filled.loc[1] if draws else filled
    pd.testing.assert_frame_equal(filled.drop(columns="weight"), table.drop(columns="weight"), check_names=False)
    guessed = filled["weight"][table["weight"].isna()]
    assert guessed.groupby(table["died"].isna()).median().tolist() == pytest.approx([55, 80], abs=3)
    with pytest.raises(InputError, match="columns names 'wieght'"):
        model.impute(table, columns="wieght")


def test_a_row_that_no_value_can_fill_keeps_its_blank():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.sort(rng.random((300, 3))), columns=["low", "mid", "high"]).assign(other=rng.random(300))
    holes = table[:20].assign(mid=np.nan, other=np.nan)
    holes.loc[7, "high"] = holes.loc[7, "low"]
    with pytest.warns(UserWarning, match="In 1 of the rows no value was found.*row 7") as caught:
        filled = fitted(table, rules="low < mid < high").impute(holes.loc[[*range(8)]], draws=2).loc[1]
    assert len(caught) == 1
    assert filled["mid"].isna().tolist() == [False] * 7 + [True]
    assert filled["other"].notna().all()


@pytest.mark.parametrize(
    ("preset", "setting", "other"),
    [("default", "contrastive_weight", "paper"), ("default", "schedule", "paper"), ("paper", "anchors", "default")],
)
def test_a_setting_of_the_other_model_is_an_error_that_names_its_preset(preset, setting, other):
    value = {"contrastive_weight": 0.2, "schedule": "cosine", "anchors": 1}[setting]
    with pytest.raises(InputError, match=f"'{setting}' is a setting of the preset '{other}'"):
        CoDi(preset, settings={setting: value}).fit(in_parts(50))
    assert not hasattr(CoDi(preset, max_steps=0).fit(in_parts(50)).settings_, setting)

"""What `HistoryGenerator` promises, on made-up subjects whose structure is known."""

import signal

import numpy as np
import pandas as pd
import pytest

from cycle_repr import HistoryGenerator, InputError, read_events, simulate_events
from cycle_repr._generation import estimator
from cycle_repr._training import loop

pytestmark = pytest.mark.filterwarnings("ignore:.*(leave some things out|doesn't know|have no past)")


def quick(events, steps=2, **options):
    covariates = options.pop("covariates", None)
    model = HistoryGenerator(max_steps=steps, **{"settings": {"width": 8}} | options)
    return model.fit(events, covariates=covariates, progress=False)


@pytest.fixture(scope="module")
def planted():
    """Only men have "prostate". "chronic" never stops, "cause" brings "effect" next, and "left" comes with "right"."""
    rng, rows = np.random.default_rng(0), []
    people = pd.DataFrame({"subject": range(1_500), "sex": rng.choice(["F", "M"], 1_500)})
    for subject, sex in people.itertuples(index=False):
        chronic, codes = rng.random() < 0.3, []
        for time in range(1, 5):
            kept = {"effect": "cause" in codes, "chronic": chronic, "prostate": sex == "M" and rng.random() < 0.3}
            kept |= {"cause": rng.random() < 0.3} | dict.fromkeys(["left", "right"], rng.random() < 0.3)
            codes = [f"noise{rng.integers(5)}", *(code for code in kept if kept[code])]
            rows += [(subject, time, code) for code in codes]
    events = pd.DataFrame(rows, columns=["subject", "time", "code"])
    return events, people, quick(events, 400, covariates=people, settings={"width": 32})


def test_it_learns_planted_structure_and_invents_none(planted):
    made = planted[2].sample(2_000)
    visits = pd.crosstab([made.events["subject"], made.events["time"]], made.events["code"])
    before = visits.groupby("subject").shift().dropna()
    after, sex = visits.loc[before.index], made.covariates.set_index("subject")["sex"]
    by_sex = visits["prostate"].groupby(visits.index.get_level_values("subject").map(sex)).mean()
    assert visits.to_numpy().max() == 1
    assert by_sex["F"] == 0
    assert by_sex["M"] == pytest.approx(0.3, abs=0.04)
    assert visits["left"].corr(visits["right"]) > 0.85
    assert before["cause"].corr(after["effect"]) > 0.85
    assert before["chronic"].corr(after["chronic"]) > 0.9
    assert abs(before["left"].corr(after["left"])) < 0.06


def test_futures_follow_the_past_and_nothing_later(planted):
    events, people, generator = planted
    at = pd.DataFrame({"subject": range(200), "prediction_time": 2})
    futures = generator.extend(events, at=at, draws=5, covariates=people)
    cut = generator.extend(events[events["time"] <= 2], at=at, draws=5, covariates=people)
    pd.testing.assert_frame_equal(futures, cut)
    assert list(futures) == ["subject", "time", "code", "prediction_time", "draw"]
    assert (set(futures["time"]), set(futures["draw"])) == ({3, 4}, set(range(5)))
    share = futures.query("time == 3 and code == 'effect'").groupby("subject").size().reindex(at["subject"]).fillna(0)
    assert np.corrcoef(share, at["subject"].isin(events.query("time == 2 and code == 'cause'")["subject"]))[0, 1] > 0.9


def test_a_code_that_a_group_never_has_still_recurs_in_a_real_past(planted):
    generator = planted[2]
    events = pd.DataFrame({"subject": [0, 0, 1], "time": 1, "code": ["noise0", "prostate", "noise0"]})
    women = pd.DataFrame({"subject": [0, 1], "sex": "F"})
    futures = generator.extend(events, draws=3_000, covariates=women)
    assert set(futures.loc[futures["code"] == "prostate", "subject"]) == {0}


def test_at_the_end_of_the_data_there_is_no_future(planted):
    events, people, generator = planted
    with pytest.warns(UserWarning, match="1,500 of 1,500 rows have no future"):
        futures = generator.extend(events, covariates=people)
    assert (len(futures), list(futures)) == (0, ["subject", "time", "code", "draw"])


def test_given(planted):
    generator = planted[2]
    assert set(generator.sample(50, given={"sex": "F"}).covariates["sex"]) == {"F"}
    assert list(generator.sample(given=pd.DataFrame({"sex": ["M", "F", "M"]})).covariates["sex"]) == ["M", "F", "M"]
    assert generator.sample(0).events.dtypes.equals(planted[0].dtypes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g, e, p: g.sample(-1), "n_subjects must be"),
        (lambda g, e, p: g.sample(5, given={"age": 3}), "'age'"),
        (lambda g, e, p: g.sample(5, given={"sex": "X"}), "no category 'X'"),
        (lambda g, e, p: g.sample(5, given={"sex": slice(1, 2)}), "needs a column of numbers"),
        (lambda g, e, p: g.sample(5, given={"sex": ["X"]}), "no category 'X'"),
        (lambda g, e, p: g.extend(e), r"covariates \['sex'\], which are missing"),
        (lambda g, e, p: g.extend(e, draws=0), "draws must be"),
        (lambda g, e, p: g.extend(e.assign(code="other"), covariates=p), "knows none of these codes"),
        (lambda g, e, p: g.extend(e.assign(time=pd.Timestamp("2020-01-01")), covariates=p), "times that are numbers"),
        (lambda g, e, p: HistoryGenerator().sample(5), "isn't fitted"),
        (lambda g, e, p: quick(e[:3]), "No code is held by 5 subjects"),
        (lambda g, e, p: quick(e.drop(columns="time")), "no column 'time'"),
        (lambda g, e, p: quick(e, min_count=0), "min_count must be"),
        (lambda g, e, p: quick(e[:300]).sample(5, given={"sex": "F"}), "fitted without any"),
    ],
)
def test_bad_input_is_refused(planted, call, message):
    with pytest.raises(InputError, match=message):
        call(planted[2], *planted[:2])


def test_saving_streaming_and_seeds(planted, tmp_path, monkeypatch):
    monkeypatch.setattr(estimator, "_batch_size", lambda _: 16)
    planted[2].save(tmp_path)
    made, parts = planted[2].sample(40), list(HistoryGenerator.load(tmp_path).stream(40))
    assert len(parts) == 3
    for whole, batches in zip(made, zip(*parts, strict=True), strict=True):
        pd.testing.assert_frame_equal(whole, pd.concat(batches, ignore_index=True))
    assert made.events["subject"].nunique() == 40
    assert not planted[2].sample(40, random_state=1).events.equals(made.events)


@pytest.fixture(scope="module")
def few():
    return simulate_events(100)


def test_the_order_of_rows_and_an_interruption_change_nothing(few, tmp_path, monkeypatch):
    expected, step, calls = quick(few, 6).sample(20).events, loop.optimizer_step, []
    pd.testing.assert_frame_equal(quick(few.sample(frac=1, random_state=0), 6).sample(20).events, expected)

    def interrupting(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)
        return step(*arguments)

    monkeypatch.setattr(loop, "optimizer_step", interrupting)
    model = HistoryGenerator(max_steps=6, settings={"width": 8})
    with pytest.raises(KeyboardInterrupt):
        model.fit(few, checkpoint=tmp_path, progress=False)
    pd.testing.assert_frame_equal(model.fit(few, checkpoint=tmp_path, progress=False).sample(20).events, expected)
    assert len(calls) == 6


STORAGE = {
    "time zone": lambda e: e.assign(time=e["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "nanoseconds": lambda e: e.astype({"time": "datetime64[ns]"}),
    "durations": lambda e: e.assign(time=e["time"] - e["time"].min()),
    "small numbers": lambda e: e.assign(time=e["time"].dt.year).astype({"time": "int16", "subject": "int32"}),
    "fractions": lambda e: e.assign(time=e["time"].dt.day_of_year / 4, rank=e["rank"].astype(float)),
    "nullable": lambda e: e.astype({"subject": "Int64", "rank": "Int8", "code": "string"}),
    "objects": lambda e: e.astype({"subject": str}).astype({"subject": object, "code": object, "system": object}),
    "dots": lambda e: e.assign(code=(e["code"].str[:3] + "." + e["code"].str[3:]).str.lower(), system=10),
    "integer codes": lambda e: e.assign(code=pd.factorize(e["code"])[0]).drop(columns="system"),
    "visits": lambda e: e.assign(visit="v" + e["time"].astype(str), visit_start=e["time"]).iloc[:, ::-1],
    "one visit each": lambda e: e.assign(time=1),
    "one code": lambda e: e.assign(code="I10").drop(columns="rank"),
}


@pytest.mark.parametrize("name", STORAGE)
def test_the_copy_is_stored_and_spelled_as_the_real_events_are(few, name, tmp_path):
    events = STORAGE[name](few)
    quick(events, settings={"width": 8, "batch_size": 1}).save(tmp_path)
    generator = HistoryGenerator.load(tmp_path)
    made = generator.sample(60).events
    assert generator.sample(0).events["time"].dtype == events["time"].dtype
    assert list(made.dtypes.items()) == list(events.dtypes.items())
    assert set(made["code"]) <= set(events["code"])
    assert made["subject"].nunique() == 60
    assert not made["subject"].isin(events["subject"]).any()
    assert made["time"].between(events["time"].min(), events["time"].max()).all()
    assert made.groupby("subject")["time"].nunique().max() <= events.groupby("subject")["time"].nunique().max()


def test_a_rare_code_appears_nowhere(few, tmp_path):
    secret = few[few["subject"] < 5].drop_duplicates("subject")[:4].assign(code="Q999")
    events = pd.concat([few, secret, secret.assign(time=few["time"].max())]).astype({"code": "category"})
    with pytest.warns(UserWarning, match="a code that fewer than 5 subjects hold"):
        generator = quick(events)
    generator.save(tmp_path)
    assert "Q999" not in generator.sample(500).events["code"].cat.categories
    assert not any(b"Q999" in file.read_bytes() for file in tmp_path.iterdir())
    assert "Q999" in set(quick(events, min_count=4).sample(2_000).events["code"])


@pytest.mark.parametrize(("system", "code"), [("death", "death"), ("status", "Died")])
def test_nothing_follows_a_death(few, system, code):
    last = few.sort_values("time").drop_duplicates("subject", keep="last")[::2]
    deaths = last.assign(system=system, code=code, rank=np.nan, time=last["time"] - pd.Timedelta(hours=5))
    events = pd.concat([few, deaths], ignore_index=True)
    with pytest.warns(UserWarning, match="50 deaths are followed by events"):
        generator = quick(events)
    made = generator.sample(300).events
    died = made[made["code"] == code].set_index("subject")
    assert died.index.is_unique
    assert len(died) > 50
    assert died["time"].equals(made.groupby("subject")["time"].max()[died.index])
    assert died["rank"].isna().all()
    assert generator.extend(events[events["subject"].isin(deaths["subject"])], draws=5).empty


def test_a_word_for_death_that_keeps_recurring_is_refused(few):
    batteries = few.drop_duplicates(["subject", "time"]).assign(system="battery", code="dead", rank=np.nan)
    with pytest.raises(InputError, match="'dead' is read as a death"):
        quick(pd.concat([few, batteries], ignore_index=True))


def test_values_ranks_and_hours_are_kept():
    rng, n = np.random.default_rng(0), 600
    hours = pd.Timestamp("2021-01-01") + pd.to_timedelta(24 * rng.integers(50, size=n) + rng.integers(8, 17, n), "h")
    lab = pd.DataFrame({"subject": range(n), "time": hours, "code": "lab", "rank": 1})
    lab["value"] = np.where(rng.random(n) < 0.5, rng.normal(5, 0.5, n), rng.normal(12, 0.5, n)).round(1)
    drug = lab[lab["value"] > 8].assign(code="drug", rank=2, value=np.nan)
    made = quick(pd.concat([lab, drug]), 150, settings={"width": 16}).sample(1_000).events
    values, treated = made.query("code == 'lab'").set_index("subject")["value"], made.query("code == 'drug'")
    assert made["time"].dt.hour.between(8, 16).all()
    assert treated["value"].isna().all()
    assert treated["rank"].mean() > 1.95
    assert values.equals(values.round(1))
    assert np.corrcoef(values, values.index.isin(treated["subject"]))[0, 1] > 0.8


def test_a_step_follows_within_a_second_and_the_shop_keeps_its_hours():
    rng = np.random.default_rng(0)
    days = pd.bdate_range("2021-01-04", periods=200)[rng.integers(200, size=900)]
    orders = pd.DataFrame({"subject": np.arange(900) // 3, "code": "order"})
    orders["time"] = days + pd.to_timedelta(rng.integers(9 * 3_600, 17 * 3_600, 900), "s")
    receipts = orders.assign(code="receipt", time=orders["time"] + pd.to_timedelta(rng.integers(1, 999, 900), "ms"))
    made = quick(pd.concat([orders, receipts]), 100, settings={"width": 16}).sample(300).events
    following = made.groupby("subject").shift(-1)[made["code"] == "order"].dropna()
    assert len(following) > 0.95 * (made["code"] == "order").sum()
    assert (following["time"] - made["time"]).max() <= pd.Timedelta(seconds=1)
    assert (following["code"] == "receipt").mean() > 0.97
    assert made["time"].dt.hour.between(9, 16).mean() > 0.99
    assert made["time"].dt.day_of_week.max() == 4


def test_results_follow_the_last_of_their_test_however_many_visits_lie_between():
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(200, 4))
    for number in range(1, 4):
        levels[:, number] = 0.7 * levels[:, number - 1] + np.sqrt(1 - 0.7**2) * levels[:, number]
    events = pd.DataFrame({"subject": np.arange(200).repeat(13), "time": np.tile(np.arange(13), 200)})
    is_lab = events["time"] % 4 == 0
    events["code"] = np.where(is_lab, "lab", "check")
    events.loc[is_lab, "value"] = levels.ravel().round(2)
    made = quick(events, 100, settings={"width": 16, "recent_visits": 2}).sample(500).events.query("code == 'lab'")
    assert made["value"].corr(made.groupby("subject")["value"].shift()) == pytest.approx(0.7, abs=0.07)
    assert made["value"].std() == pytest.approx(1, abs=0.1)


def test_small_families_of_codes_stay_together_and_old_codes_recur():
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"subject": np.arange(1_000).repeat(3), "time": np.tile(np.arange(3), 1_000)})
    visits["family"] = rng.integers(100, size=(1_000, 2))[:, [0, 1, 0]].ravel()  # the first comes back
    events = pd.concat(visits.assign(code=visits["family"].astype(str) + side) for side in "ab").drop(columns="family")
    made = quick(events, 100, settings={"width": 8, "recent_visits": 1}).sample(300).events
    families = made["code"].str[:-1].groupby([made["subject"], made["time"]])
    assert (families.nunique() == 1).mean() > 0.8
    by_time = families.first().unstack()
    assert (by_time[0] == by_time[2]).mean() > 0.6


def test_a_later_covariate_or_value_does_not_reach_a_future(few):
    events = few.assign(value=np.arange(len(few)) % 7.0)
    first = events.groupby("subject", as_index=False)["time"].min()
    people = first.assign(time=first["time"] + pd.Timedelta(days=1), age=np.arange(100.0))
    generator, at = (
        quick(events, covariates=people, numeric="age"),
        first.rename(columns={"time": "prediction_time"}),
    )
    later = events["time"] > events["subject"].map(first.set_index("subject")["time"])
    with pytest.warns(UserWarning, match="no covariates up to their time"):
        a, b = (
            generator.extend(e, at=at, covariates=p)
            for e, p in [
                (events, people),
                (events.assign(value=events["value"].mask(later, -9)), people.assign(age=1.0)),
            ]
        )
    assert len(a)
    pd.testing.assert_frame_equal(a, b)


def test_everything_in_the_mimic_demo(real_data, tmp_path):
    events = read_events(real_data / "mimic4_demo", include=["diagnoses", "procedures", "death"])
    with pytest.warns(UserWarning, match="death_time.* describe real subjects' follow-up"):
        generator = quick(events)
    made = generator.sample(100).events
    generator.save(tmp_path)
    follow_up = ["death_time", "deaths_known_until", "died", "uncoded_visits"]
    assert made.dtypes.equals(events.dtypes.drop(follow_up))
    assert not any(name in (tmp_path / "model.json").read_text() for name in follow_up)
    assert made["visit_start"].equals(made["time"])
    assert made["visit_end"].equals(made["time"])
    assert made.groupby("visit")[["subject", "time"]].nunique().eq(1).all(axis=None)


@pytest.mark.cuda
def test_on_a_gpu(few):
    generator = quick(few, 20, device="cuda")
    assert generator.sample(50).events["subject"].nunique() == 50
    assert len(generator.extend(few.sort_values("time").drop_duplicates("subject"), draws=3))

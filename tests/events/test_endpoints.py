"""Death, return and recurrence as outcomes: by hand, by brute force, and on simulated lives with known rates."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr import InputError, build_cohort, read_events
from cycle_repr._io.values import through_the_day

START = pd.Timestamp("2020-01-01")


def day(number):
    return START + pd.to_timedelta(number, "D")


def events_of(**histories):
    """A visit is a day, or a day and a code. The code "+" is a death."""
    rows = [(name, *(v if isinstance(v, tuple) else (v, "x"))) for name, visits in histories.items() for v in visits]
    events = pd.DataFrame(rows, columns=["subject", "time", "code"]).replace({"code": {"+": "death"}})
    return events.assign(time=day(events["time"]), system=np.where(events["code"] == "death", "death", ""))


def rows_of(cohort):
    return {(row.subject, (row.prediction_time - START).days): row.label for row in cohort.itertuples()}


EVENTS = events_of(
    dies=[0, (20, "+")], gone=[0], back=[0, 30, 61], bedside=[0, 10, (10, "+"), 12], late=[80, (85, "+")], last=[100]
)
ROWS = [("back", 0), ("back", 30), ("back", 61), ("bedside", 0), ("dies", 0), ("gone", 0)]


@pytest.mark.parametrize(
    ("outcome", "cases"),
    [
        ("death", [("bedside", 0), ("dies", 0)]),
        ("any_visit", [("back", 0), ("bedside", 0)]),
        ("No visit", [("back", 30), ("back", 61), ("dies", 0), ("gone", 0)]),
        ("any_visit,death", [("back", 0), ("bedside", 0), ("dies", 0)]),
    ],
)
def test_by_hand(outcome, cases):
    cohort = build_cohort(EVENTS, outcome, horizon="30D")
    assert rows_of(cohort) == {row: row in cases for row in ROWS}
    assert [step["removed"] for step in cohort.attrs["attrition"]] == [0, 2, 2]
    assert cohort.attrs["definition"]["gap"] == "0 days"
    assert "last date, 2020-04-10" in cohort.attrs["definition"]["rule"]


def test_a_gap_and_a_known_end():
    cohort = build_cohort(EVENTS, "death", gap="10D", horizon="20D", observed_until=day(59))
    assert rows_of(cohort) == {("back", 0): False, ("dies", 0): True, ("gone", 0): False}


def test_deaths_after_the_last_visit_extend_the_follow_up_of_deaths_only():
    events = events_of(a=[0, 40, (99, "+")])
    assert len(build_cohort(events, "death", horizon="30D")) == 2
    assert len(build_cohort(events, "no_visit", horizon="30D")) == 1


def test_a_death_with_only_a_date_removes_that_days_visits():
    events = events_of(a=[0, 5.5, (6, "+")], b=[99])
    events.loc[2, "time"] -= pd.Timedelta("1s")
    assert rows_of(build_cohort(events, "death", horizon="30D")) == {("a", 0): True}


def test_a_death_is_no_visit_for_a_code():
    events = events_of(a=[0, (5, "+")], b=[0, (9, "flu")])
    assert rows_of(build_cohort(events, "flu", gap=0)) == {("b", 0): True}
    assert rows_of(build_cohort(events, "flu", gap=0, observed_until=day(400))) == {("a", 0): False, ("b", 0): True}
    assert rows_of(build_cohort(events, "flu", gap=0, protocol="paper")) == {("a", 0): False, ("b", 0): True}
    assert rows_of(build_cohort(events, ["flu", "death"], horizon="9D")) == {("a", 0): True, ("b", 0): True}


def test_recurrence_by_hand():
    events = events_of(a=[(0, "flu"), 10, (35, "flu"), (50, "flu"), 200])
    expected = {("a", 0): False, ("a", 10): True, ("a", 35): True}
    assert rows_of(build_cohort(events, "flu", recurrent=True, horizon="30D")) == expected
    known = build_cohort(events, "flu", recurrent=True, horizon="30D", observed_until=day(200))
    assert rows_of(known) == expected | {("a", 50): False}


def test_a_visit_of_several_days_is_one_row_and_returns_when_it_begins():
    events = events_of(a=[0, 3, 30, 40, 99]).assign(visit=[1, 1, 2, 2, 3])
    assert rows_of(build_cohort(events, "any_visit", horizon="30D")) == {("a", 3): True, ("a", 40): False}
    admitted = events.assign(visit_start=[None] * 4 + [day(70)])
    assert rows_of(build_cohort(admitted, "any_visit", horizon="30D")) == {("a", 3): True, ("a", 40): True}


def test_numbered_visits():
    events = EVENTS.assign(time=(EVENTS["time"] - START).dt.days)
    cohort = build_cohort(events, "death")
    assert cohort.loc[cohort["label"], "subject"].tolist() == ["dies", "late"]  # bedside has a visit after dying
    assert len(cohort) == 7
    with pytest.raises(InputError, match="needs events with dates"):
        build_cohort(events, "any_visit")


def test_shifted_dates_are_followed_for_a_year_after_the_last_visit():
    events = events_of(a=[0, 500], b=[0, (20, "+")], c=[0])
    shifted = events.assign(time=events["time"] + pd.DateOffset(years=140))
    assert build_cohort(shifted, "death")["label"].tolist() == [False, False, True, False]
    with pytest.warns(UserWarning, match="rows are of subjects who came back"):
        assert build_cohort(shifted, "death", horizon="730D")["subject"].tolist() == ["a"]
    with pytest.raises(InputError, match="longer than the follow-up"):
        build_cohort(shifted, "any_visit", horizon="730D")


@pytest.mark.parametrize(
    ("strays", "outcome", "code"),
    [([400], "no_visit", "x"), ([700, 701, 9_000], "death", "x"), ([30_000], "death", "+")],
)
def test_stray_dates_do_not_move_the_end_of_the_data(strays, outcome, code):
    rng = np.random.default_rng(0)
    histories = {f"s{n}": sorted(rng.integers(365, size=5)) for n in range(300)} | {"dead": [0, (9, "+")]}
    clean = build_cohort(events_of(**histories), outcome, horizon="90D")
    mistyped = events_of(**histories, **{f"stray{at}": [360, (at, code)] for at in strays})
    with pytest.warns(UserWarning, match=f"taken for mistakes: {len(strays)}"):
        assert rows_of(build_cohort(mistyped, outcome, horizon="90D")) == rows_of(clean)


def test_a_stray_date_does_not_move_the_end_of_a_few_visits():
    histories = {"a": [0, 151, 353], "b": [59, 334], "c": [318, 364]}
    clean = build_cohort(events_of(**histories), "no_visit", horizon="90D")
    with pytest.warns(UserWarning, match="taken for mistakes: 1"):
        assert build_cohort(events_of(**histories | {"c": [318, 364, 700]}), "no_visit", horizon="90D").equals(clean)


@pytest.mark.parametrize(("discharged", "admitted"), [(5, 5), (5, 5.8), (5.4, 5), (5.4, 5.8), (5.4, 5.4)])
def test_a_readmission_on_the_day_of_discharge_is_a_return(discharged, admitted):
    events = events_of(a=[discharged, 9]).assign(visit_start=day([0, admitted]))
    events["visit_end"] = through_the_day(events["time"])
    cohort = build_cohort(events, "any_visit", horizon="30D", observed_until=day(99))
    assert cohort["label"].tolist() == [True, False]


@pytest.mark.parametrize("years", [0, 140])
def test_a_record_that_closes_with_the_month_of_a_death_keeps_the_death(years):
    events = events_of(a=[0, (70, "+")], b=[0], c=[3_000, (3_070, "+")])
    ends = pd.Series(day([90, 4_000 - 3_500 * bool(years), 3_090]), ["a", "b", "c"]) + pd.DateOffset(years=years)
    cohort = build_cohort(events.assign(time=events["time"] + pd.DateOffset(years=years)), "death", observed_until=ends)
    assert cohort["label"].tolist() == [True, False, True]


@pytest.mark.parametrize("step", [1, 365])
def test_regular_data_ends_at_its_last_date(step):
    events = events_of(**{f"s{n}": range(0, 12 * step, step) for n in range(10)})
    assert len(build_cohort(events, "no_visit", horizon=f"{step}D")) == 110


def test_follow_up_that_stops_at_death_keeps_the_deaths():
    ends = pd.Series(day(999), EVENTS["subject"].unique())
    ends.update(EVENTS[EVENTS["code"] == "death"].set_index("subject")["time"])
    expected = build_cohort(EVENTS, "death", observed_until=day(999))
    assert build_cohort(EVENTS, "death", observed_until=ends).equals(expected)
    assert expected["label"].sum() == 3


@pytest.mark.parametrize("until", ["2020-01-31", pd.Timestamp("2020-01-31").date(), {"a": day(30), "b": day(30)}])
def test_a_date_covers_its_whole_day(until):
    events = events_of(a=[9 / 24, (30, "+")], b=[9 / 24])
    cohort = build_cohort(events, "death", horizon="30D", observed_until=until)
    assert rows_of(cohort) == {("a", 0): True, ("b", 0): False}


@pytest.mark.parametrize(
    ("deaths", "label"),
    [
        ([(120, "+")], True),
        ([(120, "+"), (120.5, "+")], True),
        ([(5, "+"), (120, "+")], True),
        ([(5, "+"), (900, "+")], False),
        ([(5, "+")], None),
        ([(120, "+"), (900, "+")], None),
        ([(np.nan, "+")], None),
        ([(np.nan, "+"), (120, "+")], True),
    ],
)
@pytest.mark.filterwarnings("ignore:Dropped 1 of")
def test_one_death_that_agrees_with_the_records(deaths, label):
    events = events_of(a=[0, 100, *deaths], b=[0, (9, "+")])
    cohort = build_cohort(events, "death", horizon="30D", observed_until=day(999))
    assert rows_of(cohort) == {("b", 0): True} | ({} if label is None else {("a", 0): False, ("a", 100): label})
    unclear = [step["removed"] for step in cohort.attrs["attrition"] if "contradictory" in step["step"]]
    assert unclear == ([2] if label is None else [])
    returns = build_cohort(events, "any_visit", horizon="100D", observed_until=day(999))
    assert rows_of(returns) == {("a", 0): True, ("a", 100): False, ("b", 0): False}


@pytest.mark.parametrize("word", ["DIED", "MEDS_DEATH"])
def test_a_plain_code_for_death_is_a_death(word):
    plain = EVENTS.drop(columns="system").replace("death", word)
    for outcome in (word, "death"):
        assert build_cohort(plain, outcome, horizon="30D").equals(build_cohort(EVENTS, "death", horizon="30D"))
    assert build_cohort(plain, "no_visit", horizon="30D").equals(build_cohort(EVENTS, "no_visit", horizon="30D"))


@pytest.mark.parametrize(
    ("outcome", "codes"),
    [
        ("I50", ["I50", "I50.9"]),
        ("I50.9", ["I50.9", "i509"]),
        ("428", ["428", "4280"]),
        ("heart_failure", ["I50", "x"]),
    ],
)
def test_an_outcome_that_would_miss_unmarked_icd_codes_is_refused(outcome, codes):
    events = events_of(a=[(0, codes[0]), (200, codes[0])], b=[(0, codes[0]), (200, codes[1])])
    with pytest.raises(InputError, match="isn't marked as ICD"):
        build_cohort(events, outcome, recurrent=True)


def test_product_numbers_match_exactly():
    events = events_of(a=[(0, "7"), (200, "428")], b=[(0, "7"), (200, "4280")])
    for outcome in ("428", ":428"):
        assert build_cohort(events, outcome)["label"].tolist() == [True, False]


def test_a_return_in_your_own_file_begins_at_admission():
    stays = pd.DataFrame({"mrn": "a", "admit_date": day([0, 25]), "discharge_date": day([5, 49]), "code": "x"})
    options = {"horizon": "30D", "observed_until": day(99)}
    assert rows_of(build_cohort(read_events(stays), "any_visit", **options)) == {("a", 5): True, ("a", 49): False}
    assert not build_cohort(read_events(stays, visit_start=""), "any_visit", **options)["label"].any()


@pytest.mark.parametrize("name", ["any_visit", "no_visit"])
def test_a_code_of_the_same_name_is_still_a_code(name):
    events = events_of(a=[0, (200, "other")], b=[0, 200], c=[0])
    assert build_cohort(events.replace("other", name), name).equals(build_cohort(events, "other"))


@pytest.mark.parametrize(
    ("events", "outcome", "options", "message"),
    [
        (events_of(a=[0]), "death", {}, "have no deaths"),
        (events_of(a=[(0, "+")]), "death", {}, "all deaths"),
        (EVENTS, "no_visit,death", {}, "don't go together"),
        (EVENTS, "any_visit,x", {}, "don't go together"),
        (EVENTS, "death", {"recurrent": True}, "is for codes"),
        (EVENTS, "x", {"recurrent": True, "protocol": "paper"}, "first occurrence"),
        (EVENTS, "death", {"protocol": "paper"}, "first occurrence"),
    ],
)
def test_refusals(events, outcome, options, message):
    with pytest.raises(InputError, match=message):
        build_cohort(events, outcome, **options)


def test_known_rates_hold_up_to_the_end_of_the_data():
    """Visits and deaths have constant hazards, so every visit has the same risks, in closed form."""
    rng, people, visiting, dying, window = np.random.default_rng(0), 20_000, 1 / 150, 1 / 400, 100
    times, deaths = rng.exponential(1 / visiting, (people, 15)).cumsum(1), rng.exponential(1 / dying, people)
    who, which = np.nonzero(times < deaths[:, None])
    visits = pd.DataFrame({"subject": who, "time": times[who, which], "system": ""})
    visits["code"] = np.where(rng.random(len(visits)) < 0.3, "flu", "x")
    died = pd.DataFrame({"subject": range(people), "time": deaths, "system": "death", "code": "death"})
    events = pd.concat([visits, died]).query("time < 300")
    events = events.assign(time=day(events["time"]))

    def before_death(rate):
        return rate / (rate + dying) * (1 - np.exp(-(rate + dying) * window))

    for outcome, options, risk in [
        ("death", {}, 1 - np.exp(-dying * window)),
        ("any_visit", {}, before_death(visiting)),
        ("no_visit", {}, 1 - before_death(visiting)),
        ("flu", {"recurrent": True, "observed_until": day(300)}, before_death(0.3 * visiting)),
    ]:
        cohort = build_cohort(events, outcome, horizon=f"{window}D", **options)
        assert cohort["label"].mean() == pytest.approx(risk, abs=0.01), outcome

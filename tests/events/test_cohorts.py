"""The cohort's rules, against hand-made histories and a loop over subjects."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cycle_repr._datasets.simulated import simulate_events
from cycle_repr._events.cohorts import build_cohort, check_cohort, read_split
from cycle_repr._events.events import check_events
from cycle_repr._events.reading import read_events
from cycle_repr.errors import InputError

START = pd.Timestamp("2020-01-01")


def dated(**histories):
    rows = [(name, START + timedelta(day), code) for name, visits in histories.items() for day, code in visits]
    return pd.DataFrame(rows, columns=["subject", "time", "code"]).assign(system="icd10")


def rows_of(cohort):
    return [(row.subject, (row.prediction_time - START).days, row.label) for row in cohort.itertuples()]


def removed(cohort):
    return [step["removed"] for step in cohort.attrs["attrition"][1:]]


@pytest.fixture
def pair():
    return dated(a=[(0, "I10"), (200, "I509")], b=[(0, "I10"), (200, "J45")])


@pytest.mark.parametrize(
    ("outcome", "system", "yes", "no"),
    [
        ("heart_failure", "icd10", "I110", "I119"),
        ("Heart failure", "icd9", "402.91", "40290"),
        ("heart_failure", "icd9", "4280", "0428"),
        ("lung_cancer", "icd9", "1622", "01622"),
        ("i50.9", "icd10", "I509", "I501"),
        (["icd9:428"], "icd9", "42823", "427"),
        ("85123", "sku", "85123", "85123A"),
        (85123, "", "85123", "851234"),
    ],
)
def test_outcomes_match_whole_codes(outcome, system, yes, no):
    events = pd.DataFrame({"subject": list("aabb"), "time": [1, 2, 1, 2], "code": [no, yes, no, no], "system": system})
    assert build_cohort(events, outcome)["label"].tolist() == [True, False]


def test_a_code_that_matches_nothing_is_reported(pair):
    with pytest.warns(UserWarning, match="outcome's I5O"):
        assert build_cohort(pair, "I50,I5O")["label"].tolist() == [True, False]
    with pytest.raises(InputError, match="isn't marked as ICD"):
        build_cohort(pair.drop(columns="system"), "heart_failure")


def test_outcome_before_at_or_inside_the_gap_is_excluded_and_counted():
    events = dated(
        before=[(-5, "I50"), (0, "I10"), (200, "I10")],
        edge_of_gap=[(0, "I10"), (120, "I50")],
        first_day=[(0, "I10"), (121, "I50")],
        last_day=[(0, "I10"), (485, "I50")],
        too_late=[(0, "I10"), (400, "I10"), (486, "I50")],
    )
    cohort = build_cohort(events, "heart_failure")
    assert rows_of(cohort) == [("first_day", 0, True), ("last_day", 0, True), ("too_late", 0, False)]
    assert removed(cohort) == [7, 2, 0]
    assert json.loads(json.dumps(cohort.attrs)) == cohort.attrs


def test_no_visit_in_the_window_is_censored_and_never_a_control():
    events = dated(a=[(0, "I10"), (200, "I50")], in_gap=[(0, "I10"), (50, "I10")], later=[(0, "I10"), (900, "I10")])
    cohort = build_cohort(events, "heart_failure")
    assert rows_of(cohort) == [("a", 0, True)]
    assert removed(cohort) == [1, 0, 4]


def test_known_follow_up_replaces_the_visit_rule_for_cases_and_controls_alike():
    events = dated(a=[(0, "I10"), (200, "I50")], b=[(0, "I10"), (1, "I10")], late=[(100, "I10"), (300, "I50")])
    end = START + timedelta(485)
    assert rows_of(build_cohort(events, "I50", observed_until=str(end))) == [("a", 0, True), ("b", 0, False)]
    each = pd.Series({"late": end + timedelta(100), "b": START, "a": end, "someone else": end})
    assert rows_of(build_cohort(events, "I50", observed_until=each)) == [("a", 0, True), ("late", 100, True)]


visits = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12), st.sampled_from("xxxxo")), max_size=40)


@given(visits, st.integers(0, 3), st.integers(1, 4), st.booleans(), st.randoms())
def test_agrees_with_a_loop_in_any_row_order(rows, gap, horizon, dates, random):
    rows = [*rows, *((9, time, "x") for time in range(6)), (8, 0, "o")]
    expected = []
    for subject in sorted({row[0] for row in rows}):
        times = sorted({time for who, time, _ in rows if who == subject})
        place = {time: time if dates else number for number, time in enumerate(times)}
        first = min((place[time] for who, time, code in rows if who == subject and code == "o"), default=np.inf)
        for time, now in place.items():
            if first > now + gap and any(now + gap < other <= now + gap + horizon for other in place.values()):
                expected.append([subject, time, first <= now + gap + horizon])
    random.shuffle(rows)
    events = pd.DataFrame(rows, columns=["subject", "time", "code"])
    if dates:
        events["time"] = START + pd.to_timedelta(events["time"], unit="D")
        cohort = build_cohort(events, "o", gap=f"{gap}D", horizon=timedelta(horizon))
        assert [list(row) for row in rows_of(cohort)] == expected
    else:
        assert build_cohort(events, "o", gap=gap, horizon=str(horizon)).to_numpy().tolist() == expected


def test_the_papers_protocol_cuts_cases_and_keeps_controls_whole():
    events = dated(
        case=[(0, "I10"), (100, "I10"), (250, "I10"), (300, "I50"), (900, "I10")],
        control=[(0, "I10"), (900, "I10")],
        early=[(0, "I10"), (100, "I50")],
        once=[(5, "I10")],
    )
    cohort = build_cohort(events, "heart_failure", protocol="paper")
    assert rows_of(cohort) == [("case", 100, True), ("control", 900, False), ("once", 5, False)]


def test_sampled_controls_keep_the_prevalence_and_follow_the_seed():
    events = simulate_events(600)
    full = build_cohort(events, "heart_failure", protocol="paper")
    first, again, other = (
        build_cohort(rows, "heart_failure", protocol="paper", controls_per_case=1, random_state=seed)
        for rows, seed in [(events, 0), (events[::-1], 0), (events, 1)]
    )
    assert first["label"].mean() == 0.5
    assert np.average(first["label"], weights=first["sample_weight"]) == pytest.approx(full["label"].mean())
    assert first.equals(again)
    assert not first.equals(other)
    assert first.attrs["attrition"][-1]["rows"] == len(first)


def test_windows_may_end_after_nanosecond_dates_do(pair):
    late = pair.assign(time=(pair["time"] + (pd.Timestamp("2261-06-01") - START)).astype("datetime64[ns]"))
    assert build_cohort(late, "I50", horizon="3650D")["label"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"gap": gap}, "isn't a duration") for gap in [120, "4M", timedelta(-1), "999999D"]),
        ({"horizon": "0D"}, "leaves no room"),
        ({"gap": "1000D"}, "None of the 4 visits is left"),
        ({"protocol": "fair"}, "protocol must be one of"),
        ({"protocol": "paper", "horizon": "1D"}, "has no horizon"),
        ({"controls_per_case": 0}, "controls_per_case must be a whole number of at least 1"),
        ({"observed_until": {"a": "2030-01-01"}}, "no date for 1 subjects"),
        ({"observed_until": 5}, "holds numbers"),
        ({"observed_until": ["2030-01-01"]}, "one date, or a Series"),
        ({"outcome": []}, "is empty"),
        ({"outcome": 428.0}, "isn't a code"),
    ],
)
def test_bad_options_are_refused(pair, options, message):
    with pytest.raises(InputError, match=message):
        build_cohort(pair, **{"outcome": "I50", **options})


@pytest.mark.parametrize(
    ("options", "message"), [({"gap": "120D"}, "number of visits"), ({"observed_until": 5}, "needs events with dates")]
)
def test_numbers_give_order_only(pair, options, message):
    with pytest.raises(InputError, match=message):
        build_cohort(pair.assign(time=[1, 2, 1, 2]), "I50", **options)


def test_own_labels_keep_their_order_and_are_not_altered(pair):
    mine = pd.DataFrame(
        {"Subject": ["b", "a"], "Prediction Time": "2020-02-01T00:00", "LABEL ": [1.0, 0.0]}, index=[5, 3]
    )
    before, checked = mine.copy(), check_cohort(mine, check_events(pair))
    assert rows_of(checked) == [("b", 31, True), ("a", 31, False)]
    assert checked.index.tolist() == [0, 1]
    assert check_cohort(checked.set_index(["subject", "prediction_time"]), check_events(pair)).equals(checked)
    assert mine.equals(before)


def test_ids_in_a_label_file_meet_by_their_text(tmp_path):
    events = check_events(pd.DataFrame({"subject": [7], "time": 1, "code": "x"}))
    path = tmp_path / "labels.csv"
    path.write_text("subject;prediction_time;label\n7;1;True\n")
    assert check_cohort(path, events).to_numpy().tolist() == [["7", 1, True]]
    for spelling in ("007", "7.0"):
        path.write_text(f"subject,prediction_time,label\n{spelling},1,1\n")
        with pytest.raises(InputError, match=f"events lack.*'{spelling}'"):
            check_cohort(path, events)


def test_meds_labels_and_splits(tmp_path):
    events = check_events(pd.DataFrame({"subject": [1, 2], "time": START, "code": "x"}))
    for folder in ("labels", "metadata"):
        (tmp_path / folder).mkdir()
    for subject in (1, 2):
        shard = {"subject_id": [subject], "prediction_time": START, "boolean_value": subject == 2, "float_value": None}
        pd.DataFrame(shard).to_parquet(tmp_path / "labels" / f"{subject}.parquet")
    splits = pd.DataFrame({"subject_id": [1, 2, 3], "split": ["train", "held_out", "tuning"]})
    splits.to_parquet(tmp_path / "metadata" / "subject_splits.parquet")
    assert rows_of(check_cohort(tmp_path / "labels", events)) == [(1, 0, False), (2, 0, True)]
    assert read_split(tmp_path).to_dict() == {"1": "train", "2": "test", "3": "train"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"subject": ["a", "secret"]}, "events lack in 1 of 2 rows, first in row 1"),
        ({"subject": ["a", None]}, "has no subject"),
        ({"subject": "a"}, "both labels"),
        ({"label": [0, 2]}, "label isn't understood"),
        ({"label": [0, None]}, "has no label"),
        ({"prediction_time": 3}, "are numbers, but the events' times are dates"),
        ({"sample_weight": [1, -1]}, "positive number"),
    ],
)
def test_bad_cohorts_are_refused_without_naming_a_subject(pair, change, message):
    cohort = pd.DataFrame({"subject": ["a", "b"], "prediction_time": START, "label": [0, 1], **change})
    with pytest.raises(InputError, match=message) as error:
        check_cohort(cohort, check_events(pair))
    assert "secret" not in str(error.value)


def test_a_label_is_needed_only_when_asked_for(pair):
    at = pd.DataFrame({"subject": ["a"], "prediction_time": START})
    assert len(check_cohort(at, check_events(pair), labelled=False)) == 1
    with pytest.raises(InputError, match="label or boolean_value"):
        check_cohort(at, check_events(pair))


def test_a_split_has_each_subject_on_one_side():
    with pytest.raises(InputError, match="both sides"):
        read_split(pd.DataFrame({"subject": [7, "7"], "split": ["train", "test"]}))
    with pytest.raises(InputError, match="split isn't understood"):
        read_split({7: "maybe"})


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_next_stay_on_diabetes_130_agrees_with_the_raw_table(real_data):
    stays = pd.read_csv(real_data / "diabetes130/diabetic_data.csv.gz", dtype=str)
    stays = stays[(stays.filter(like="diag_") != "?").any(axis=1)].sort_values("encounter_id", key=pd.to_numeric)
    failure = stays.filter(like="diag_").eq("428").any(axis=1).astype(int).groupby(stays["patient_nbr"])
    expected = failure.shift(-1)[failure.cummax() == 0].dropna()
    cohort = build_cohort(read_events(real_data / "diabetes130"), "heart_failure")
    assert dict(zip(cohort["prediction_time"], cohort["label"], strict=True)) == dict(
        zip(stays["encounter_id"][expected.index].astype(int), expected == 1, strict=True)
    )


@pytest.mark.parametrize("suffix", [".parquet", ".pq"])
def test_a_cohort_may_be_a_folder_of_shards_in_the_home_folder(tmp_path, monkeypatch, suffix):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "labels").mkdir()
    for subject in "ab":
        shard = pd.DataFrame({"subject": [subject], "prediction_time": START, "label": subject == "a"})
        shard.to_parquet(tmp_path / "labels" / f"{subject}{suffix}")
    cohort = check_cohort("~/labels", check_events(dated(a=[(0, "I10")], b=[(0, "I10")])))
    assert cohort[["subject", "label"]].to_numpy().tolist() == [["a", True], ["b", False]]

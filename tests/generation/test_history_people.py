"""No value, time or length that fewer than five subjects have is sampled or saved. All subjects here are simulated."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr import HistoryGenerator, InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*(leave some things out|Nothing is kept|have no (past|future))")
N = 200


def fitted(events, covariates=None, **options):
    model = HistoryGenerator(max_steps=2, settings={"width": 8}, **options)
    return model.fit(events, covariates=covariates, progress=False)


def saved(model, folder):
    model.save(folder)
    return b"".join(path.read_bytes() for path in sorted(folder.iterdir()))


def cohort():
    rng = np.random.default_rng(0)
    subject = np.arange(N).repeat(rng.integers(1, 6, N))
    minutes = rng.integers(700, size=len(subject)) * 1_440 + rng.integers(480, 1_000, len(subject))
    events = pd.DataFrame({"subject": subject, "time": pd.Timestamp("2020-01-01") + pd.to_timedelta(minutes, "min")})
    events["code"] = rng.choice(["lactate", "cough", "fever"], len(events))
    events["value"] = np.where(events["code"] == "lactate", rng.uniform(0.5, 4, len(events)).round(1), np.nan)
    people = pd.DataFrame({"subject": range(N), "income": rng.integers(10_000, 90_000, N)})
    return events, people.assign(job=rng.choice(["Clerk", "Nurse"], N))


def with_outlier(events, times, code="lactate", value=27.3):
    return pd.concat([events, pd.DataFrame({"subject": N, "time": times, "code": code, "value": value})])


def test_one_patients_many_results_and_visits_stay_hidden(tmp_path):
    events, _ = cohort()
    model = fitted(with_outlier(events, pd.date_range("2020-03-01 03:17", periods=40, freq="3D")))
    made = model.sample(3_000).events
    assert made["value"].max() < 4
    assert made.groupby("subject")["time"].nunique().max() <= 5
    assert made["time"].dt.hour.min() >= 8
    assert np.float64(27.3).tobytes() not in saved(model, tmp_path)


def test_the_first_and_last_dates_gaps_and_sizes_stay_hidden():
    events, _ = cohort()
    big = pd.DataFrame({"subject": np.arange(60) % 5, "code": [f"c{i // 5}" for i in range(60)]})
    big["time"] = pd.Timestamp("2020-06-01 09:00") + pd.to_timedelta(big.index // 5 * (big["subject"] > 0), "D")
    model = fitted(with_outlier(pd.concat([events, big]), pd.to_datetime(["1931-05-06 09:00", "2077-01-02 09:00"])))
    made, timing = model.sample(3_000).events, model.model_.layout.timing
    assert made["time"].min().normalize() >= events.groupby("subject")["time"].min().nsmallest(4).max().normalize()
    assert made["time"].max().normalize() <= events.groupby("subject")["time"].max().nlargest(4).min()
    assert made.groupby(["subject", "time"]).size().max() <= 2
    assert max(timing.gap.high + timing.span.high) < 700
    assert np.isfinite(model.history_.iloc[-1]).all()


def test_the_saved_generator_is_the_same_whatever_an_outlier_holds(tmp_path):
    files = []
    for time, value, income, job in [
        ("1931-05-06 03:17", 27.3, 4_871_233, "Chief"),
        ("1990-01-09", 9.9, 99_001, "Spy"),
    ]:
        events, people = cohort()
        people.loc[N] = N, income, job
        model = fitted(with_outlier(events, pd.to_datetime([time]), value=value), people)
        files.append(saved(model, tmp_path / job))
    assert files[0] == files[1]


def test_values_that_few_subjects_have_for_a_code_are_left_out():
    events, _ = cohort()
    events.loc[events[events["code"] == "fever"].drop_duplicates("subject").index[:4], "value"] = 41.7
    with pytest.warns(UserWarning, match="4 values belong to codes that too few subjects have values for"):
        made = fitted(events).sample(1_000).events
    assert made.loc[made["code"] == "fever", "value"].isna().all()


@pytest.mark.parametrize(("min_count", "kept"), [(5, True), (13, False)])
def test_pairs_successions_and_weekdays_are_saved_only_if_enough_subjects_have_them(min_count, kept):
    monday = pd.Timestamp("2021-01-04 09:00")
    once = pd.DataFrame({"subject": range(N), "time": monday, "code": np.tile(["lab", "cough"], N // 2)})
    once["value"] = np.where(once["code"] == "lab", once.index % 8, np.nan)
    once.loc[N - 4 :, ["code", "value"]] = [["a", np.nan], ["b", np.nan]] * 2
    later = once.assign(time=monday + pd.Timedelta(hours=1), code="cough", value=np.nan)
    sundays = pd.DataFrame({"time": pd.date_range("2021-01-10 09:00", periods=6, freq="7D")})
    regulars = pd.DataFrame({"subject": range(N, N + 12)}).merge(sundays, how="cross")
    regulars = pd.concat(regulars.assign(code=code) for code in ("a", "b", "lab"))
    regulars["value"] = np.where(regulars["code"] == "lab", regulars["subject"] % 2 * 4, np.nan)
    network = fitted(pd.concat([once, later, regulars], ignore_index=True), min_count=min_count).model_
    assert bool(network.denoiser.companions.lifts.any()) == kept
    assert bool(network.memory.transitions.any()) == kept
    assert bool(network.layout.tokens.persistence.any()) == kept
    assert (np.count_nonzero(network.layout.calendar.weekdays) == 2) == kept


@pytest.mark.parametrize("name", ["ssn", "x"])
def test_ids_among_the_covariates_are_refused(name):
    events, people = cohort()
    people[name] = np.random.default_rng(0).integers(10**8, 10**9, N)
    with pytest.raises(InputError, match=rf"covariates: Column '{name}' looks like ids.*Drop it\. .*numeric="):
        fitted(events, people)
    with pytest.raises(InputError, match=f"covariates: Column '{name}' looks like ids"):
        HistoryGenerator()._examine_covariates(events, people)


def test_batches_for_two_groups_share_no_subject():
    events, people = cohort()
    model = fitted(events, people.assign(team=np.where(people.index % 2, "red", "blue")))
    red, blue = (model.sample(50, given={"team": team}).covariates["subject"] for team in ("red", "blue"))
    assert not red.isin(blue).any()


def test_covariates_can_be_vouched_for(tmp_path):
    events, people = cohort()
    people["wealth"] = np.random.default_rng(0).integers(10**6, 10**7, N)
    people["area"] = np.where(people.index < 20, people.index + 7_000, people.index % 3)
    model = fitted(events, people, numeric="wealth", categorical=people.columns[-1:])
    assert b"7013" not in saved(model, tmp_path).replace(b".", b" ").split()
    loaded = HistoryGenerator.load(tmp_path)
    assert set(loaded.sample(300).covariates["area"]) == {"0", "1", "2", "(other)"}
    assert (loaded.numeric, loaded.categorical) == (["wealth"], ["area"])
    assert len(loaded.extend(events, covariates=people))


def test_renamed_categories_are_refused_and_those_that_were_pooled_are_not():
    events, people = cohort()
    people["area"] = np.where(people.index % 5 < 2, people.index + 7_000, people.index % 3)
    model = fitted(events, people, categorical="area")
    assert len(model.extend(events, covariates=people))
    renamed = people.assign(area=people["area"] + 100)
    with pytest.raises(InputError, match="'area' is an unknown category in 100%"):
        model.extend(events, covariates=renamed)
    assert len(model.extend(events, covariates=renamed, allow_shift=True))


def test_samples_with_different_seeds_share_no_subject_or_visit():
    events = cohort()[0]
    model = fitted(events.assign(visit=range(len(events))))
    a, b = (model.sample(100, random_state=seed).events for seed in (1, 2))
    assert not a["subject"].isin(b["subject"]).any()
    assert not a["visit"].isin(b["visit"]).any()


def test_codes_that_are_addresses_are_refused():
    events = cohort()[0]
    with pytest.raises(InputError, match="codes hold e-mail addresses"):
        fitted(events.replace({"code": {"cough": "wrote to user1@example.org"}}))


def test_an_age_with_a_bound_is_a_number():
    events, people = cohort()
    people["age"] = np.where(people.index < 10, ">89", (20 + people.index % 65).astype(str))
    model = fitted(events, people)
    assert model.sample(500).covariates["age"].agg(["min", "max"]).between(20, 89).all()
    assert len(model.extend(events, covariates=people))


def test_too_few_subjects_are_refused():
    with pytest.raises(InputError, match="There are 12 people"):
        fitted(cohort()[0].query("subject < 12"))


@pytest.mark.parametrize("with_covariates", [False, True])
@pytest.mark.parametrize("reason", ["dead", "late", "nobody"])
def test_nothing_to_extend_gives_no_rows(reason, with_covariates):
    events, people = cohort()
    events, people = events.assign(system="s", visit=range(len(events))), people if with_covariates else None
    last = events.sort_values("time").drop_duplicates("subject", keep="last")[:20]
    deaths = last.assign(system="death", code="death", value=np.nan)
    model = fitted(pd.concat([events, deaths]), people)
    asked = deaths if reason == "dead" else last.assign(time=pd.Timestamp("2030-01-01"))
    for some in (asked, asked[:1]):
        at = some.rename(columns={"time": "prediction_time"})[["subject", "prediction_time"]]
        futures = model.extend(some, at=at[:0] if reason == "nobody" else at, covariates=people, draws=2)
        assert (len(futures), list(futures)) == (0, [*events, "prediction_time", "draw"])


@pytest.mark.filterwarnings("ignore:.*doesn't know")
def test_a_subject_with_no_known_code_is_extended_from_an_empty_past():
    events = cohort()[0]
    at = pd.DataFrame({"subject": [N], "prediction_time": pd.Timestamp("2020-06-01")})
    futures = fitted(events).extend(with_outlier(events, at["prediction_time"], "unheard of"), at=at, draws=20)
    assert len(futures)
    assert (futures["time"] > futures["prediction_time"]).all()

"""The same made-up patients, as MIMIC, as MEDS from two converters and as OMOP, give the same cohorts."""

import itertools

import numpy as np
import pandas as pd
import pytest

from cycle_repr import InputError, build_cohort, read_covariates, read_events, stream_events

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ALL = ["diagnoses", "procedures", "drugs", "measurements", "death"]
INCLUDES = [None, ALL]
DAY = pd.Timedelta("1D")


def made_up_patients(dates_only):
    """Stays, some without a diagnosis; lab days between and after them; and deaths of every sort."""
    rng, stays, deaths = np.random.default_rng(0), [], []
    for subject in range(1, 61):
        first = time = pd.Timestamp("2150-01-01 08:00") + int(rng.integers(3000)) * DAY
        for number in range(rng.integers(1, 6)):
            start = time + int(rng.choice([3, 20, 29, 31, 150, 400])) * DAY
            time = start + int(rng.choice([1, 5, 24])) * DAY + pd.Timedelta("1h")
            code = rng.choice(["I10", "E119", "I509", ""], p=[0.4, 0.25, 0.2, 0.15]) if number else "I10"
            stays.append((subject, len(stays) + 1, start, time, code))
        fate = subject % 6
        if fate < 4:
            deaths.append((subject, [time, time + 30 * DAY, time + 200 * DAY, first - 50 * DAY][fate].normalize()))
    stays = pd.DataFrame(stays, columns=["subject", "visit", "start", "end", "code"])
    if dates_only:
        stays = stays.assign(start=stays["start"].dt.normalize(), end=stays["end"].dt.normalize())
    inside = stays.assign(time=stays["start"] + pd.Timedelta("5h"), unit="ng/mL")
    outside = stays[stays["subject"] % 6 > 0].assign(time=stays["end"] + DAY, visit=pd.NA, unit="ug/mL")
    labs = pd.concat([inside, outside], ignore_index=True).astype({"visit": "Int64"})
    return stays, labs, pd.DataFrame(deaths, columns=["subject", "time"])


def write(folder, tables):
    folder.mkdir()
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


def as_mimic(folder, stays, labs, deaths):
    names = {"subject": "subject_id", "visit": "hadm_id"}
    stays, labs = stays.rename(columns=names), labs.rename(columns=names)
    keys = stays[["subject_id", "hadm_id"]]
    people = keys[["subject_id"]].drop_duplicates().assign(gender="F", anchor_age=50, anchor_year=2150)
    results = {"itemid": 50912, "charttime": labs["time"], "valuenum": 1.5, "valueuom": labs["unit"]}
    tables = {
        "admissions": keys.assign(admittime=stays["start"], dischtime=stays["end"]),
        "diagnoses_icd": keys.assign(seq_num=1, icd_code=stays["code"], icd_version=10)[stays["code"] != ""],
        "procedures_icd": keys.assign(chartdate=stays["start"].dt.date, icd_code="0DJD8ZZ", icd_version=10),
        "prescriptions": keys.assign(starttime=stays["start"], drug="Heparin"),
        "labevents": labs[["subject_id", "hadm_id"]].assign(**results),
        "patients": people.assign(dod=people["subject_id"].map(deaths.set_index("subject")["time"])),
    }
    return write(folder, tables)


def as_omop(folder, stays, labs, deaths):
    names = {"subject": "person_id", "visit": "visit_occurrence_id"}
    stays, labs = stays.rename(columns=names), labs.rename(columns=names)
    keys, day = stays[["person_id", "visit_occurrence_id"]], stays["start"].dt.date
    edges = {f"visit_{edge}_date": stays[edge].dt.date for edge in ("start", "end")}
    edges |= {f"visit_{edge}_datetime": stays[edge] for edge in ("start", "end")}
    periods = stays.groupby("person_id").agg(
        observation_period_start_date=("start", lambda times: times.min().date()),
        observation_period_end_date=("end", lambda times: (times.max() + 365 * DAY).date()),
    )
    conditions = keys.assign(condition_start_date=day, condition_source_value=stays["code"])
    results = {"measurement_concept_id": 3, "measurement_date": labs["time"].dt.date, "value_as_number": 1.5}
    tables = {
        "visit_occurrence": keys.assign(visit_concept_id=9201, **edges),
        "condition_occurrence": conditions[stays["code"] != ""],
        "procedure_occurrence": keys.assign(procedure_concept_id=1, procedure_date=day),
        "drug_exposure": keys.assign(drug_concept_id=2, drug_exposure_start_date=day),
        "measurement": labs[["person_id", "visit_occurrence_id"]].assign(**results),
        "death": deaths.set_axis(["person_id", "death_date"], axis=1),
        "observation_period": periods.reset_index(),
    }
    return write(folder, tables)


def write_meds(folder, parts):
    (folder / "data").mkdir(parents=True)
    rows = pd.concat(parts, ignore_index=True).rename(columns={"subject": "subject_id", "visit": "visit_id"})
    rows.drop(columns="start", errors="ignore").sample(frac=1, random_state=0).to_parquet(folder / "data/0.parquet")
    return folder


def as_meds(folder, stays, labs, deaths):
    keys, start, end = stays[["subject"]], stays["start"], stays["end"]
    parts = [
        keys.assign(time=start, code="HOSPITAL_ADMISSION//URGENT"),
        keys.assign(time=end, code="HOSPITAL_DISCHARGE//HOME"),
        keys.assign(time=end, code="DIAGNOSIS//ICD//10//" + stays["code"])[stays["code"] != ""],
        keys.assign(time=start.dt.normalize(), code="PROCEDURE//ICD//10//0DJD8ZZ"),
        keys.assign(time=start, code="MEDICATION//START//Heparin"),
        labs[["subject", "time"]].assign(code="LAB//50912//" + labs["unit"], numeric_value=1.5),
        deaths.assign(code="MEDS_DEATH"),
    ]
    return write_meds(folder, parts)


def as_meds_etl(folder, stays, labs, deaths):
    keys, start, end = stays[["subject", "visit"]].astype({"visit": "Int64"}), stays["start"], stays["end"]
    born = keys[["subject"]].drop_duplicates().assign(time=pd.Timestamp("2100-01-01"))
    parts = [
        keys.assign(time=start, code="MIMIC_IV_Admission/URGENT", end=end),
        keys.assign(time=start, code="MIMIC_IV_Admission_Location/EMERGENCY ROOM"),
        keys.assign(time=end, code="MIMIC_IV_Discharge_Location/HOME")[::2],  # many stays have none
        keys.assign(time=end, code="ICD10CM/" + stays["code"], seq_num="1")[stays["code"] != ""],
        keys.assign(time=start.dt.normalize(), code="ICD10PCS/0DJD8ZZ"),
        keys.assign(time=start, code="MIMIC_IV_Drug/Heparin", numeric_value=5000, unit="UNIT"),
        labs[["subject", "visit", "time", "unit"]].assign(code="MIMIC_IV_LABITEM/50912", numeric_value=1.5),
        deaths.assign(code="MEDS_DEATH"),
        born.assign(code="MEDS_BIRTH"),
        born.assign(code="MIMIC_IV_Gender/F"),
    ]
    return write_meds(folder, parts)


FORMS = [as_mimic, as_omop, as_meds, as_meds_etl]


@pytest.fixture(scope="module", params=["times", "dates"])
def patients(request, tmp_path_factory):
    """The tables, each form's folder, and the events of each form with each `include`."""
    tables, root = made_up_patients(request.param == "dates"), tmp_path_factory.mktemp("forms")
    folders = {form: form(root / form.__name__, *tables) for form in FORMS}
    events = {
        (form, str(include)): read_events(folders[form], include=include)
        for form, include in itertools.product(FORMS, INCLUDES)
    }
    return tables, folders, events


def by_hand(stays, deaths, outcome, gap, horizon):
    """The label of each stay that is a row, by a plain loop over the tables."""
    rows = {}
    for subject, own in stays.groupby("subject"):
        died = deaths.set_index("subject")["time"].get(subject, pd.NaT)
        if died < own["start"].min():
            if "death" in outcome:
                continue
            died = pd.NaT
        ends = own["end"].mask(own["end"].dt.hour == 0, own["end"] + pd.Timedelta("23:59:59"))
        for end in ends[own["code"] != ""]:
            opens, closes = end + gap * DAY, end + (gap + horizon) * DAY
            if died <= opens or closes.date() > (own["end"].max() + 365 * DAY).date():
                continue
            returns = own["start"].between(opens, closes, inclusive="right").any()
            ways = {"death": died <= closes, "any_visit": returns, "no_visit": not returns}
            rows[subject, end] = any(ways[name] for name in outcome.split(","))
    return rows


@pytest.mark.parametrize(
    ("outcome", "gap", "horizon"),
    [("death", 0, 500), ("any_visit", 25, 180), ("no_visit", 0, 365), ("any_visit,death", 0, 30)],
)
def test_every_form_gives_the_labels_worked_out_by_hand(patients, outcome, gap, horizon):
    (stays, _, deaths), _, events = patients
    expected = by_hand(stays, deaths, outcome, gap, horizon)
    assert set(expected.values()) == {True, False}
    for form, table in events.items():
        cohort = build_cohort(table, outcome, gap=f"{gap}D", horizon=f"{horizon}D")
        assert cohort.set_index(["subject", "prediction_time"])["label"].to_dict() == expected, form


@pytest.mark.parametrize(
    ("outcome", "options"),
    [("heart_failure", {}), ("I50,death", {})],
)
def test_every_form_gives_the_same_cohort_of_a_diagnosis(patients, outcome, options):
    first, *others = (build_cohort(events, outcome, **options) for events in patients[2].values())
    assert first["label"].nunique() == 2
    for cohort in others:
        pd.testing.assert_frame_equal(cohort, first)


def test_meds_etl_gives_what_mimic_itself_does(patients):
    _, folders, events = patients
    ours, theirs = events[as_mimic, str(ALL)], events[as_meds_etl, str(ALL)]
    pd.testing.assert_frame_equal(theirs, ours)
    assert {"50912 [ng/ml]", "50912 [ug/ml]", "heparin"} <= set(ours["code"])
    assert ours.attrs["reading"]["deaths_unclear"] == 10
    assert ours["code"].eq("death").sum() == 30
    pd.testing.assert_frame_equal(*(read_covariates(folders[form], at=ours) for form in (as_mimic, as_meds_etl)))


@pytest.mark.parametrize("form", [as_omop, as_meds])
def test_the_record_survives_a_stream_and_a_file(patients, form, tmp_path):
    _, folders, events = patients
    whole = events[form, str(ALL)]
    streamed = pd.concat(stream_events(folders[form], include=ALL, batch_rows=300), ignore_index=True)
    pd.testing.assert_frame_equal(streamed, whole)
    whole.to_csv(tmp_path / "events.csv", index=False)
    for outcome in ("death", "any_visit"):
        cohort = build_cohort(read_events(tmp_path / "events.csv"), outcome).astype({"subject": int})
        pd.testing.assert_frame_equal(cohort, build_cohort(whole, outcome))


def test_mimic3_knows_of_deaths_for_90_days(tmp_path):
    folder = as_mimic(tmp_path / "mimic", *(tables := made_up_patients(False)))
    diagnoses = pd.read_csv(folder / "diagnoses_icd.csv").drop(columns=["icd_code", "icd_version"])
    diagnoses.assign(icd9_code="4019").to_csv(folder / "diagnoses_icd.csv", index=False)
    events, last = read_events(folder), tables[0].groupby("subject")["end"].max()
    cohort = build_cohort(events, "death")
    assert (cohort["prediction_time"] + 275 * DAY <= cohort["subject"].map(last)).all()
    assert build_cohort(events, "death", horizon="90D")["prediction_time"].isin(last).any()


def omop_with_periods(tmp_path, periods, visits=("2020-01-01",), death="2020-03-01"):
    """Person 1 has the `visits` and `periods`. Person 2 dies, which closes their period. Person 3 stays for years."""
    dates = pd.to_datetime([*visits, "2020-01-01", "2020-01-01", "2022-01-01"])
    stays = pd.DataFrame({"subject": [1] * len(visits) + [2, 3, 3], "start": dates, "end": dates, "code": "I10"})
    stays = stays.assign(visit=stays.index + 1)
    folder = as_omop(tmp_path / "omop", stays, stays.assign(time=dates), pd.DataFrame({"subject": [2], "time": death}))
    rows = [*((1, *period) for period in periods), (2, "2019-01-01", "2020-03-01"), (3, "2019-01-01", "2022-06-01")]
    names = ["person_id", "observation_period_start_date", "observation_period_end_date"]
    pd.DataFrame(rows, columns=names).to_csv(folder / "observation_period.csv", index=False)
    return read_events(folder)


@pytest.mark.parametrize(
    ("periods", "observed"),
    [
        ([("2019-01-01", "2020-12-30")], False),
        ([("2019-01-01", "2020-12-31")], True),
        ([("2019-01-01", "2020-01-10"), ("2020-01-11", "2021-06-01")], True),
        ([("2019-01-01", "2020-01-10"), ("2020-03-01", "2021-06-01")], False),
        ([("2020-02-01", "2021-06-01")], False),
        ([("2019-01-01", "")], True),
        ([], False),
    ],
)
def test_omop_is_followed_within_its_periods_of_observation(tmp_path, periods, observed):
    events = omop_with_periods(tmp_path, periods)
    for outcome, labels in {"death": {1: False, 2: True, 3: False}, "no_visit": {1: True, 2: True, 3: True}}.items():
        cohort = build_cohort(events, outcome)
        assert cohort.set_index("subject")["label"].to_dict() == {s: labels[s] for s in labels if s > 1 or observed}


def test_an_open_period_ends_with_the_data_and_so_does_any_once_the_events_are_cut(tmp_path):
    events = omop_with_periods(tmp_path, [("2019-01-01", "2999-12-31")], ["2020-01-01", "2020-06-01", "2021-12-01"])
    assert build_cohort(events, "no_visit")["prediction_time"].max().date().isoformat() == "2020-06-01"
    cut = build_cohort(events[events["time"] < "2021"], "no_visit", horizon="90D")
    assert cut["prediction_time"].max().date().isoformat() == "2020-01-01"


def test_a_diagnosis_is_not_ruled_out_past_the_period_of_observation(tmp_path):
    events = omop_with_periods(tmp_path, [("2019-01-01", "2020-01-10")], ["2020-01-01", "2020-01-05"])
    assert build_cohort(events, "I10", recurrent=True, horizon="731D")["subject"].tolist() == [3]


@pytest.mark.parametrize("death", ["", "2020-03"])
def test_a_death_without_a_whole_date_makes_no_case_and_no_survivor(tmp_path, death):
    events = omop_with_periods(tmp_path, [], death=death)
    assert events.attrs["reading"]["deaths_unclear"] == 1
    with pytest.raises(InputError, match="no deaths with a time"):
        build_cohort(events, "death")

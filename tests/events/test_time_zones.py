"""Times with a zone work throughout, and are never compared with times that have none."""

import pandas as pd
import pytest

from cycle_repr import (
    CycleEncoder,
    HistoryGenerator,
    InputError,
    RiskModel,
    build_cohort,
    evaluate,
    read_covariates,
    read_events,
    simulate_events,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PLAIN = simulate_events(300)
TOKYO = PLAIN.assign(time=PLAIN["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
DAY = pd.Timedelta("1D")
MIXED = "time zone, but the events' times have"


@pytest.fixture(scope="module")
def encoder():
    return CycleEncoder(dim=8, max_steps=2).fit(TOKYO, progress=False)


def test_zoned_events_give_what_plain_ones_in_utc_do(encoder):
    plain, zoned = build_cohort(PLAIN, "I10"), build_cohort(TOKYO, "I10")
    assert zoned.equals(plain.assign(prediction_time=plain["prediction_time"].dt.tz_localize("UTC")))
    z = encoder.transform(TOKYO, at=zoned)
    assert (z.to_numpy() == encoder.transform(PLAIN, at=plain).to_numpy()).all()
    assert len(zoned.join(z, on=["subject", "prediction_time"]).dropna()) == len(zoned)


def test_every_model_takes_zoned_times(encoder, tmp_path):
    cohort = build_cohort(TOKYO, "I10")
    people = TOKYO.groupby("subject", as_index=False)["time"].min().assign(age=lambda rows: rows["subject"] % 50)
    risk = RiskModel(encoder, max_steps=2).fit(TOKYO, cohort, covariates=people, progress=False)
    assert risk.predict(TOKYO, at=cohort, covariates=people).notna().all()
    assert risk.explain(TOKYO, at=cohort[:3], covariates=people, by="visit")["contribution"].notna().all()
    report = evaluate(TOKYO, cohort, encoder, covariates=people, allow_seen=True)
    report.save(tmp_path)
    generator = HistoryGenerator(max_steps=2).fit(TOKYO, progress=False)
    assert generator.extend(TOKYO, at=cohort[:3], draws=5)["time"].dt.tz is not None
    first = TOKYO[TOKYO["subject"] == cohort["subject"][0]][:1]
    for dead in (
        pd.concat([first, first.assign(system="", code="died")]),
        first.assign(death_time=first["time"] - DAY),
    ):
        assert generator.extend(dead, draws=20).empty
    assert len(generator.extend(first, draws=20))


@pytest.mark.parametrize("time", ["2020-01-01T18:00+09:00", pd.Timestamp("2020-01-01 18:00", tz="Asia/Tokyo")])
def test_zoned_and_plain_times_in_one_call_are_refused(encoder, tmp_path, time):
    rows = pd.DataFrame({"subject": [1], "time": time, "code": "I10", "system": "icd10"})
    rows.to_csv(tmp_path / "zoned.csv", index=False)
    noon = pd.DataFrame({"subject": [1], "prediction_time": "2020-01-01 12:00"})
    for events in (rows, read_events(tmp_path / "zoned.csv")):
        with pytest.raises(InputError, match=MIXED):
            encoder.transform(events, at=noon)
        with pytest.raises(InputError, match=MIXED):
            encoder.transform(events, covariates=noon.assign(age=50))
        with pytest.raises(InputError, match=MIXED):
            build_cohort(events, "no_visit", observed_until="2022-01-01")
    with pytest.raises(InputError, match=MIXED):
        encoder.transform(PLAIN, at=noon.assign(prediction_time=time))
    with pytest.raises(InputError, match=MIXED):
        encoder.transform(PLAIN, covariates=read_covariates(rows.drop(columns="code")))
    rows.assign(time="2020-01-01").to_csv(tmp_path / "plain.csv", index=False)
    with pytest.raises(InputError, match="have a time zone, and others have none"):
        read_events(tmp_path)


def test_a_database_keeps_its_zone():
    shard = pd.DataFrame({"subject_id": 1, "time": ["2020-01-01T18:00+09:00", "2020-06-01T18:00+09:00"]})
    events = read_events(shard.assign(code="ICD10CM/I10"))
    assert events["time"][0] == pd.Timestamp("2020-01-01 09:00", tz="UTC")
    assert build_cohort(events, "no_visit", horizon="30D")["label"].tolist() == [True]


def test_omop_is_zoned_if_its_visits_are(tmp_path):
    visits = "visit_occurrence_id,person_id,visit_end_date,visit_end_datetime\n7,1,2020-01-01,2020-01-01T18:00+09:00"
    conditions = "person_id,condition_start_date,visit_occurrence_id,condition_source_value\n1,2020-01-01,7,I10"
    (tmp_path / "visit_occurrence.csv").write_text(visits)
    (tmp_path / "condition_occurrence.csv").write_text(conditions)
    assert read_events(tmp_path)["time"][0] == pd.Timestamp("2020-01-01 09:00", tz="UTC")

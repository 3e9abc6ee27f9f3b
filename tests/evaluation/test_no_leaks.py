"""Cohorts and `CycleEncoder` together: a row is embedded from its past, and seen subjects aren't tested."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr import CycleEncoder, InputError, build_cohort, evaluate, read_events, simulate_events

pytestmark = pytest.mark.filterwarnings("ignore:The test cases come from only")

QUICK = {"resamples": 20, "label_counts": [], "train_rows": 300}


@pytest.fixture(scope="module")
def events():
    return simulate_events(600)


@pytest.fixture(scope="module")
def report(events):
    encoder, cohort = CycleEncoder(dim=16, max_steps=5), build_cohort(events, "heart_failure")
    return evaluate(events, cohort, encoder, draws=2, fit_params={"progress": False}, **QUICK)


def test_subjects_alike_so_far_have_equal_embeddings_and_different_labels(report):
    times = pd.to_datetime(["2020-01-01", "2020-09-01"] * 2)
    twins = pd.DataFrame({"subject": list("aabb"), "time": times, "code": ["I10", "I509", "I10", "I10"]})
    twins["system"] = "icd10"
    cohort = build_cohort(twins, "heart_failure")
    assert cohort["label"].tolist() == [True, False]
    np.testing.assert_allclose(*report.encoder.transform(twins, at=cohort).to_numpy(), atol=1e-5)


def test_each_prediction_time_sees_its_own_past_and_nothing_after(report, events):
    at = build_cohort(events, "heart_failure").groupby("subject").filter(lambda rows: len(rows) > 3)[:2]
    both = report.encoder.transform(events, at=at).to_numpy()
    assert not np.allclose(both[0], both[1])
    for row, now in enumerate(at["prediction_time"]):
        changed = events.assign(code=events["code"].where(events["time"] <= now, "I10"))
        for other in (changed, events[events["time"] <= now]):
            np.testing.assert_allclose(report.encoder.transform(other, at=at.iloc[[row]]).iloc[0], both[row], atol=1e-4)


def test_a_stay_that_has_not_ended_is_not_input(report, tmp_path):
    (tmp_path / "hosp").mkdir()
    (tmp_path / "hosp/admissions.csv").write_text(
        "subject_id,hadm_id,admittime,dischtime\n"
        "1,10,2149-06-01 00:00:00,2149-06-02 00:00:00\n1,11,2150-01-01 00:00:00,2150-01-11 00:00:00\n"
    )
    (tmp_path / "hosp/diagnoses_icd.csv").write_text(
        "subject_id,hadm_id,seq_num,icd_code,icd_version\n1,10,1,I10,10\n1,11,1,I509,10\n"
    )
    stays = read_events(tmp_path)
    at = pd.DataFrame({"subject": 1, "prediction_time": ["2150-01-06", "2150-01-11"]})
    during, after = report.encoder.transform(stays, at=at).to_numpy()
    without = report.encoder.transform(stays[stays["code"] == "I10"], at=at).to_numpy()
    np.testing.assert_allclose(during, without[0], atol=1e-5)
    assert not np.allclose(after, without[1], atol=1e-3)


def test_a_saved_model_is_scored_only_if_it_kept_its_subjects(report, events, tmp_path):
    cohort = build_cohort(events, "heart_failure")
    report.encoder.save(tmp_path / "with", include_subjects=True)
    again = evaluate(events, cohort, CycleEncoder.load(tmp_path / "with"), **QUICK)
    assert set(again.predictions["subject"]) == set(report.predictions["subject"])
    assert not again.predictions["subject"].astype(str).isin(report.encoder.seen_).any()

    report.encoder.save(tmp_path / "without")
    with pytest.raises(InputError, match="no record of whom it was fitted on"):
        evaluate(events, cohort, CycleEncoder.load(tmp_path / "without"), **QUICK)


def test_test_subjects_labels_never_reach_the_class_head(report, events):
    cohort = build_cohort(events, "heart_failure")
    tested = ~cohort["subject"].astype(str).isin(report.encoder.seen_)

    def scores(labels):
        encoder, fit_params = CycleEncoder(dim=16, max_steps=5), {"labels": labels, "progress": False}
        return evaluate(events, cohort, encoder, fit_params=fit_params, **QUICK).predictions["score"]

    given = scores(cohort)
    assert given.equals(scores(cohort.assign(label=cohort["label"] ^ tested)))
    assert not given.equals(scores(cohort.assign(label=cohort["label"] ^ ~tested)))


def test_a_report_on_simulated_data_says_so(report):
    assert "The data is simulated" in " ".join(str(report).split())
    assert "The data is simulated" in report._repr_html_()

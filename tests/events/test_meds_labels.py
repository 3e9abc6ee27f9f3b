"""A simulated MEDS data set with subjects who have lab tests only, an empty shard of labels and an extra split."""

import numpy as np
import pandas as pd
import pytest

from cycle_repr import CodeCounts, CycleEncoder, HistoryLength, InputError, evaluate, read_events, simulate_events
from cycle_repr._cli.app import main
from cycle_repr._events.cohorts import read_labels, read_split

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LABS_ONLY = [1000, 1001, 1002, 1003]
PARTS = ["train", "held_out", "tuning", "external"]


@pytest.fixture(scope="module")
def meds(tmp_path_factory):
    root, events = tmp_path_factory.mktemp("meds"), simulate_events(120)
    rows = pd.DataFrame({"subject_id": events["subject"], "time": events["time"], "code": "ICD10CM/" + events["code"]})
    labs = pd.DataFrame({"subject_id": LABS_ONLY, "time": pd.Timestamp("2019-01-01"), "code": "HR"})
    subjects = np.r_[:120, LABS_ONLY]
    labels = pd.DataFrame({"subject_id": subjects, "prediction_time": pd.Timestamp("2030-01-01")})
    labels["boolean_value"] = subjects % 3 == 0
    splits = pd.DataFrame({"subject_id": subjects, "split": np.take(PARTS, subjects % 4)})
    files = {"data/a/0": labs, "data/b/0": rows, "labels/0": labels[:0], "labels/1": labels}
    for name, table in (files | {"metadata/subject_splits": splits}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_parquet(root / f"{name}.parquet")
    return root


@pytest.fixture(scope="module")
def events(meds):
    return read_events(meds)


@pytest.fixture(scope="module")
def encoder(meds, events):
    with pytest.warns(UserWarning, match="4 labels are of subjects without events"):
        return CycleEncoder(dim=8, max_steps=2).fit(events, labels=read_labels(meds / "labels"), progress=False)


def test_a_first_shard_without_meds_codes_does_not_hide_the_format(events):
    assert events.attrs["reading"]["format"] == "MEDS"
    assert events.attrs["reading"]["subjects_without_events"] == len(LABS_ONLY)


def test_evaluate_scores_subjects_without_diagnoses_and_leaves_out_other_parts(meds, events):
    with pytest.warns(UserWarning, match=r"31 subjects in the split's parts \['external'\] are neither"):
        report = evaluate(events, meds / "labels", CodeCounts(), split=meds, resamples=20, label_counts=[4])
    assert set(report.predictions["subject"]) == {*range(1, 120, 4), 1001}
    assert set(report.encoder.seen_.astype(int)) == set(range(0, 120, 2))
    assert report.record["sides"]["training"]["subjects"] == 62


@pytest.mark.parametrize("subjects", [[1000, 5, 1001], [1000]])
def test_a_subject_without_events_is_embedded_like_any_empty_past(events, encoder, subjects):
    at = pd.DataFrame({"subject": subjects, "prediction_time": "2030-01-01"})
    before_any_event = pd.DataFrame({"subject": [5], "prediction_time": "1900-01-01"})
    for model in (encoder, CodeCounts().fit(events), HistoryLength().fit(events)):
        with pytest.warns(UserWarning, match="rows have no past"):
            vectors = model.transform(events, at=at)
        assert vectors.index.get_level_values("subject").tolist() == subjects
        expected = model.transform(events, at=before_any_event).to_numpy()[0]
        np.testing.assert_allclose(vectors.to_numpy()[0], expected, atol=1e-5)


@pytest.mark.parametrize("subjects", [["5", "007"], ["5", "7.0"], [*LABS_ONLY, 2000]])
def test_misspelt_ids_and_too_many_strangers_are_still_refused(events, subjects):
    with pytest.raises(InputError, match="a subject that the events lack"):
        CodeCounts().fit(events).transform(
            events, at=pd.DataFrame({"subject": subjects, "prediction_time": "2030-01-01"})
        )


def test_labels_of_nobody_with_an_event_are_refused(events):
    labels = pd.DataFrame({"subject": LABS_ONLY, "prediction_time": "2030-01-01", "label": [0, 1, 0, 1]})
    with pytest.raises(InputError, match="None of the cohort's subjects has an event"):
        evaluate(events, labels, CodeCounts())


def test_only_empty_shards_of_labels(meds, tmp_path):
    (tmp_path / "0.parquet").write_bytes((meds / "labels/0.parquet").read_bytes())
    with pytest.raises(InputError, match="has no rows"):
        read_labels(tmp_path)


def test_a_single_further_part_is_tested_if_there_is_no_other_test_part():
    with pytest.warns(UserWarning, match="are the ones tested"):
        assert read_split({1: "train", 2: "dev", 3: "external"}).tolist() == ["train", "train", "test"]
    with pytest.raises(InputError, match="split isn't understood"):
        read_split({1: "train", 2: "site a", 3: "site b"})


def test_the_command_line(meds, events, encoder, tmp_path):
    encoder.save(tmp_path / "model")
    scoring = [
        "--allow-seen",
        "--cohort",
        meds / "labels",
        "--split",
        meds,
        "--model",
        tmp_path / "model",
        "--out",
        tmp_path / "report",
    ]
    embedding = [tmp_path / "model", meds, "--at", meds / "labels", "--out", tmp_path / "z.parquet"]
    for arguments in (["evaluate", meds, *scoring], ["embed", *embedding]):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(list(map(str, arguments)))
    written, expected = pd.read_parquet(tmp_path / "z.parquet"), encoder.transform(events, at=meds / "labels")
    assert written["subject"].tolist() == [*range(120), *LABS_ONLY]
    np.testing.assert_allclose(written.filter(like="z"), expected, atol=1e-5)


def test_a_splits_parts_are_known_however_they_are_typed():
    assert read_split({1: "Train.", 2: "ｔｒａｉｎ", 3: " test"}).tolist() == ["train", "train", "test"]

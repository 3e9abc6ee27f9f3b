"""What the studies read: tasks, panels and titles."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cycle_repr import InputError, simulate_events
from cycle_repr._datasets.public import (
    NeedsDownload,
    find_titles,
    load_text_model,
    read_rounds,
    read_titles,
    title_events,
)
from cycle_repr._studies.cycle_protocol import draw_case_control, meps_task, read_task, with_source
from cycle_repr._studies.harness import SCALES, fingerprint
from cycle_repr._studies.similarity import embed_texts


def test_mimic_is_split_by_subject_alike_for_every_outcome(mimic):
    task = with_source(read_task(mimic / "iv"), mimic / "iii")
    assert (task.name, set(task.events["system"]), set(task.source["system"])) == (
        "MIMIC-IV",
        {"icd9", "icd10"},
        {"icd9"},
    )
    rows = pd.concat(task.cohorts.values())
    assert (rows.groupby("subject")["part"].nunique() == 1).all()
    assert (rows["subject"].isin(task.pretrain["subject"]) == (rows["part"] == "train")).all()
    case_control = draw_case_control(task, replace(SCALES["cpu"], test_controls=30))
    for outcome, sampled in case_control.rows.items():
        whole = task.cohorts[outcome].groupby(["part", "label"]).size()
        np.testing.assert_allclose(sampled.groupby(["part", "label"])["weight"].sum(), whole)
        assert (
            case_control.at.iloc[sampled["position"]].to_numpy().tolist()
            == sampled[list(case_control.at)].to_numpy().tolist()
        )


def test_data_that_the_studies_cannot_use_is_refused(mimic, tmp_path):
    simulate_events(20).assign(time=1).to_csv(tmp_path / "undated.csv", index=False)
    with pytest.raises(InputError, match="need MEPS, or ICD diagnoses with dates"):
        read_task(tmp_path)
    task = read_task(mimic / "iv")
    with pytest.raises(InputError, match="Use a source of the same kind"):
        with_source(task, tmp_path)
    with pytest.raises(InputError, match="are test or tuning subjects"):
        with_source(task, mimic / "iv")


def test_meps_is_read_up_to_round_three_and_its_small_source_is_icd9_training_people(real_data):
    task = meps_task(read_rounds(real_data)[::50])
    assert task.events["time"].max() == 3
    assert set(task.source["system"]) == {"icd9"}
    assert task.source["subject"].isin(task.pretrain["subject"]).all()
    assert task.source["subject"].nunique() == task.pretrain["subject"].nunique() // 20
    rows = pd.concat(task.cohorts.values())
    assert (rows["subject"].isin(task.pretrain["subject"]) == (rows["part"] == "train")).all()


@pytest.mark.filterwarnings("ignore:.*Dropped")
def test_ahrqs_files_give_the_prepared_rounds(real_data, tmp_path):
    for year in (2015, 2016):
        shutil.copy(real_data / "meps" / "conditions" / f"conditions_{year}.csv.gz", tmp_path)
    rounds = read_rounds(real_data)
    theirs, ours = read_task(tmp_path), meps_task(rounds[rounds["subject"].str.startswith("20")])
    for table in ("pretrain", "events"):
        given = getattr(theirs, table)
        assert fingerprint(given[given["subject"].str.startswith("20")]) == fingerprint(getattr(ours, table))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,name\n042,a\n", "no column of titles"),
        ("id,title\n042,a\n", "no column of codes"),
        ("system,code,title\n9,042,\n", "'title' is empty"),
        ("code,title\n042,a\n", "ICD-9 or ICD-10"),
    ],
)
def test_unusable_titles_are_refused(text, message, tmp_path):
    (tmp_path / "titles.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_titles(tmp_path / "titles.csv")


def test_titles_come_from_the_named_file_then_mimic_then_the_packages(mimic, tmp_path):
    (tmp_path / "mine.csv").write_text("system,code,title\n9,428.0,Mine\n")
    events = pd.DataFrame({"system": ["icd9", "icd10"], "code": ["4280", "I50"]})
    assert title_events(events, find_titles(mimic / "iv", tmp_path / "mine.csv"))[0] == "Mine"
    assert title_events(events, find_titles(mimic / "iv")).tolist() == ["Made-up illness I50"] * 2
    pytest.importorskip("simple_icd_10_cm")
    assert title_events(events, find_titles(tmp_path)).str.lower().str.contains("heart failure").all()


def test_the_real_text_model_knows_synonyms_and_its_vectors_are_cached(tmp_path, monkeypatch):
    pytest.importorskip("sentence_transformers")
    with pytest.raises(NeedsDownload, match="isn't on this machine"):
        load_text_model("sentence-transformers/not-a-model", download=False)
    name, texts = (
        "sentence-transformers/all-MiniLM-L6-v2",
        ["Heart attack", "Myocardial infarction", "Broken ankle", "Heart attack"],
    )
    try:
        vectors = embed_texts(texts, name, tmp_path, download=True)
    except InputError as error:
        pytest.skip(str(error))
    assert vectors[0] @ vectors[3] > vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2
    monkeypatch.setattr("cycle_repr._studies.similarity.load_text_model", None)
    assert np.array_equal(embed_texts(texts, name, tmp_path), vectors)

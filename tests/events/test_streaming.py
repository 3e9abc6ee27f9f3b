"""`stream_events` gives what `read_events` gives, a few whole subjects at a time."""

import tempfile
import weakref

import numpy as np
import pandas as pd
import pytest

from cycle_repr._events.reading import in_batches, read_events, stream_events
from cycle_repr.errors import InputError


def simulated(n_rows, n_subjects=200):
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "subject_id": generator.integers(n_subjects, size=n_rows),
            "time": np.datetime64("2019-01-01") + generator.integers(50, size=n_rows),
            "code": generator.choice(["ICD10CM/I50.9", "ICD9CM/428.0", "ICD10CM/I10", "LAB//1"], size=n_rows),
        }
    )


def shard(table, folder, n_shards=3):
    folder.mkdir(exist_ok=True)
    for at, rows in enumerate(np.array_split(np.arange(len(table)), n_shards)):
        table.iloc[rows].to_parquet(folder / f"{at}.parquet")


def streamed(source, batch_rows, **options):
    parts = list(stream_events(source, batch_rows=batch_rows, **options))
    whole = read_events(source, **options)
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), whole)
    assert sum(part["subject"].nunique() for part in parts) == whole["subject"].nunique()
    assert parts[-1].attrs["reading"].items() <= whole.attrs["reading"].items()
    return parts


@pytest.mark.parametrize(("ids", "ordered"), [(int, True), (str, False), ("category", False)])
def test_subjects_that_span_shards(tmp_path, ids, ordered):
    table = simulated(30_000).astype({"subject_id": ids})
    shard(table.sort_values("subject_id") if ordered else table, tmp_path)
    parts = streamed(tmp_path, 6_000, code="code")
    assert max(map(len, parts)) < 6_500


@pytest.mark.filterwarnings("ignore:.*no ICD diagnosis")
def test_meds(tmp_path):
    shard(simulated(900), tmp_path / "data")
    simulated(0).to_parquet(tmp_path / "data/empty.parquet")
    parts = streamed(tmp_path, 200)
    assert len(parts) > 2
    assert set(pd.concat(parts)["code"]) == {"I509", "4280", "I10"}


def test_types_that_differ_between_batches(tmp_path):
    table = simulated(60, 6).assign(visit=pd.array([None, *range(59)]), rank=pd.array([*range(59), None]))
    shard(table.sort_values("subject_id"), tmp_path)
    assert len(streamed(tmp_path, 10, code="code")) > 2


def test_a_wide_partitioned_folder(tmp_path):
    wide = pd.DataFrame(
        {"mrn": list("abcabc"), "year": [2018] * 3 + [2019] * 3, "dx1": "I10", "dx2": ["J18", None] * 3}
    )
    wide.to_parquet(tmp_path, partition_cols=["year"])
    events = pd.concat(streamed(tmp_path, 3, system="icd10"))
    assert events["time"].value_counts().to_dict() == {2018: 5, 2019: 4}


def test_one_subject_larger_than_a_batch(tmp_path):
    shard(simulated(60, 1), tmp_path)
    assert len(streamed(tmp_path, 10, code="code")) == 1


def test_other_sources_come_whole(tmp_path):
    simulated(50).to_csv(tmp_path / "events.csv", index=False)
    assert len(streamed(tmp_path, 5, code="code")) == len(streamed(simulated(50), 5, code="code")) == 1


def test_pieces_are_not_kept_in_memory():
    alive = []

    def pieces():
        for _ in range(10):
            assert sum(piece() is not None for piece in alive) <= 1
            piece = simulated(100).rename(columns={"subject_id": "subject"})
            alive.append(weakref.ref(piece))
            yield piece

    assert sum(len(part) for parts in in_batches(pieces(), 200) for part in parts) == 1000


def test_faults_come_before_any_events_and_leave_no_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    shard(simulated(60), tmp_path / "events")
    parts = stream_events(tmp_path / "events", code="code", batch_rows=10)
    next(parts)
    assert len(list(tmp_path.iterdir())) == 2
    parts.close()
    simulated(9).astype({"subject_id": str}).to_parquet(tmp_path / "events/9.parquet")
    with pytest.raises(InputError, match="integers in some shards"):
        next(stream_events(tmp_path / "events", code="code"))
    assert list(tmp_path.iterdir()) == [tmp_path / "events"]


def test_nothing_to_stream(tmp_path):
    simulated(0).to_parquet(tmp_path / "0.parquet")
    with pytest.raises(InputError, match="no rows"):
        next(stream_events(tmp_path))
    with pytest.raises(InputError, match="batch_rows"):
        next(stream_events(tmp_path, batch_rows=0))


@pytest.mark.parametrize("source", ["events.csv", "events.parquet"])
def test_a_misspelt_option_is_named_with_the_real_ones(source):
    with pytest.raises(TypeError, match=r"^stream_events\(\) got .* 'subjet'. It takes batch_rows, subject, time"):
        stream_events(source, subjet="id")


@pytest.mark.filterwarnings("ignore:.*no ICD diagnosis")
def test_subjects_without_events_are_counted_across_batches(tmp_path):
    table = simulated(400, 150)
    shard(table, tmp_path)
    expected = table["subject_id"].nunique() - table["subject_id"][table["code"] != "LAB//1"].nunique()
    assert next(stream_events(tmp_path, batch_rows=10)).attrs["reading"]["subjects_without_events"] == expected > 0

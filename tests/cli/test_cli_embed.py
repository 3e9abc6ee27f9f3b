from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import pytest

from cycle_repr import build_cohort
from cycle_repr._cli import inputs

IDS = ["007", "7", "NA", "9007199254740993", "00013D2EFD8E45D1", "12E45", "-42", 'a,"b"', "Zoë"]


def read(name):
    if name.endswith(".parquet"):
        return pd.read_parquet(name)
    return pd.read_csv(name, dtype={"subject": str}, keep_default_na=False)


def assert_vectors(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_index_type=False, atol=1e-4)


def write_subjects(ids):
    rows = pd.DataFrame({"subject": ids, "time": "2020-01-31", "system": "icd10", "code": "I10"})
    rows.to_csv("ids.csv", index=False)


@pytest.fixture
def shards(workspace, simulated, monkeypatch):
    """A parquet folder that is streamed in several batches."""
    Path("shards").mkdir()
    for number, shard in simulated.groupby(simulated["subject"].astype(int) % 3):
        shard.to_parquet(f"shards/{number}.parquet", index=False)
    monkeypatch.setattr(inputs, "stream_events", partial(inputs.stream_events, batch_rows=5_000))


@pytest.mark.parametrize("name", ["z.parquet", "z.csv", "z.csv.gz", "new/folder/Z.CSV"])
def test_the_file_holds_what_transform_returns(run, simulated, trained, name):
    assert f"Wrote 600 vectors to {name}." in run(f"embed model events.csv --out {name}").err
    assert_vectors(read(name).set_index("subject"), trained.transform(simulated))


@pytest.mark.usefixtures("shards")
@pytest.mark.parametrize("name", ["z.parquet", "z.csv"])
def test_shards_are_written_a_batch_at_a_time(run, simulated, trained, name):
    run(f"embed model shards --out {name}")
    assert_vectors(read(name).set_index("subject").sort_index(), trained.transform(simulated))
    if name.endswith(".parquet"):
        assert pyarrow.parquet.ParquetFile(name).num_row_groups >= 3


@pytest.mark.parametrize("name", ["z.parquet", "z.csv"])
def test_ids_are_spelled_as_given(run, name):
    write_subjects(IDS)
    run(f"embed model ids.csv --out {name}")
    assert sorted(read(name)["subject"]) == sorted(IDS)


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-1+2", "@SUM(A1)"])
def test_an_id_that_is_a_formula_needs_parquet(run, refused, workspace, formula):
    write_subjects(["plain", formula])
    assert ".parquet" in refused("embed model ids.csv --out z.csv")
    assert not list(workspace.glob("*z.csv"))
    run("embed model ids.csv --out z.parquet")
    assert formula in set(read("z.parquet")["subject"])


@pytest.mark.usefixtures("shards")
@pytest.mark.parametrize("name", ["z.parquet", "z.csv"])
def test_a_cohort_keeps_its_order_across_batches(run, simulated, trained, monkeypatch, name):
    monkeypatch.setattr("cycle_repr._cli.prediction._EMBEDDED_ROWS", 40)
    cohort = build_cohort(simulated, "I50").sample(200, replace=True, random_state=0).drop(columns="label")
    cohort.to_csv("cohort.csv", index=False)
    run(f"embed model shards --at cohort.csv --out {name}")
    found = read(name)
    found["prediction_time"] = pd.to_datetime(found["prediction_time"])
    assert_vectors(found.set_index(["subject", "prediction_time"]), trained.transform(simulated, at=cohort))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0007,2020-01-31\n7,2020-01-31\n", "events lack in 1 of 2 rows"),
        ("7,2020-01-31\n", "events lack in 1 of 1 rows"),
        ("0007,3\n", "numbers"),
        ("", "no rows"),
    ],
)
def test_a_bad_cohort_leaves_the_old_file(refused, rows, cause):
    Path("cohort.csv").write_text(f"subject,prediction_time\n{rows}")
    Path("z.csv").write_text("old")
    assert cause in refused("embed model events.csv --at cohort.csv --out z.csv")
    assert Path("z.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("model absent.csv --out z.npy", ".parquet"),
        ("model absent.csv --out events.csv/z.csv", "Can't write"),
        ("model absent.csv --out z.csv --device abacus", "abacus"),
        ("nowhere absent.csv --out z.csv", "nowhere"),
        ("model events.csv --out ./events.csv", "also an input"),
    ],
)
def test_slips_are_caught_before_the_events_are_read(refused, line, cause):
    assert cause in refused(f"embed {line}")


def test_unknown_codes_give_a_plain_warning_and_a_finite_row(run):
    Path("odd.csv").write_text("subject,time,system,code\n1,2020-01-31,icd10,Q90\n")
    done = run("embed model odd.csv --out z.parquet")
    assert any(line.startswith("Warning: ") and "100" in line for line in done.err.splitlines())
    assert read("z.parquet").notna().all(axis=None)

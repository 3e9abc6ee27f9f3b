"""A report that is saved over another leaves the old one or the new one, whole."""

import errno
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cycle_repr import InputError
from cycle_repr._evaluation.reports import _save_report, as_record, check_report_folder

PREDICTION_FILES = ["scores.csv", "difference.csv", "curve.csv", "predictions.parquet"]


def save(folder, mark, names=PREDICTION_FILES):
    facts = {"sides": mark, "models": mark} if names is PREDICTION_FILES else {"rows": mark}
    return _save_report(folder, as_record(facts), dict.fromkeys(names, mark), mark)


def contents(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir() if path.suffix != ".lock"}


@pytest.mark.parametrize(("owner", "method"), [(os, "fsync"), (Path, "replace")])
@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left on device"), InputError)],
)
def test_a_failure_at_any_step_leaves_the_old_report(tmp_path, monkeypatch, owner, method, error, raised):
    save(tmp_path, "OLD")
    old, real = contents(tmp_path), getattr(owner, method)
    for failing in itertools.count():
        calls = itertools.count()

        def fail_after(*arguments, calls=calls, failing=failing):
            real(*arguments)
            check_report_folder(tmp_path, old)  # the next save would accept what is there now
            if (tmp_path / "report.html").exists():  # what a process that is killed here would leave
                marks = ["NEW" in (tmp_path / name).read_text(encoding="utf-8") for name in old]
                assert all(marks) or not any(marks)
            if next(calls) == failing:
                raise error

        monkeypatch.setattr(owner, method, fail_after)
        try:
            save(tmp_path, "NEW")
            break
        except raised as caught:
            assert raised is KeyboardInterrupt or "No space left on device" in str(caught)  # noqa: PT017
            assert contents(tmp_path) == old
    assert failing >= len(old)
    assert {name: "NEW" in text for name, text in contents(tmp_path).items()} == dict.fromkeys(old, True)


def test_saves_at_the_same_time_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: save(tmp_path, f"MARK{number}"), range(8)))
    files = contents(tmp_path)
    assert len(files) == 6
    assert all(files["scores.csv"] in text for text in files.values())


def test_another_kind_of_report_removes_the_old_ones_files_and_no_others(tmp_path):
    (tmp_path / "curve.csv").write_text("mine")
    save(tmp_path, "TABLE", ["scores.csv"])
    save(tmp_path, "TABLE", ["scores.csv"])
    assert contents(tmp_path)["curve.csv"] == "mine"

    (tmp_path / "curve.csv").rename(tmp_path / "notes.txt")
    save(tmp_path, "OLD")
    save(tmp_path, "TABLE", ["scores.csv"])
    assert set(contents(tmp_path)) == {"notes.txt", "scores.csv", "record.json", "report.html"}


@pytest.mark.parametrize("name", [*PREDICTION_FILES, "report.html", "record.json"])
@pytest.mark.parametrize("text", ["mine", '{"versions": {"my_tool": "1.0"}, "sides": 2}', "[1]"])
def test_a_file_that_belongs_to_no_report_is_never_overwritten(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"Won't overwrite .*{name}"):
        save(tmp_path, "NEW")
    assert contents(tmp_path) == {name: text}

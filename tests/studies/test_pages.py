"""A page computes its own figures, with the code that it shows."""

import shutil
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest

from cycle_repr import InputError, reproduce
from cycle_repr._studies.harness import SCALES, VERDICTS, NeedsData
from cycle_repr._studies.pages import Markdown, run_study

ROOT = Path(__file__).parents[2]


def tables_of(page, edit=("", "")):
    """Run a page's cells here, after replacing some of their text, and return its tables of results."""
    namespace, tables = {"__name__": "__main__"}, []
    for cell in nbformat.read(ROOT / "nbs" / "reproduce" / page, as_version=4).cells:
        if cell.cell_type == "code":
            source = cell.source.replace(*edit)
            try:
                code = compile(source, page, "eval")
            except SyntaxError:
                code = compile(source, page, "exec")
            tables.append(eval(code, namespace))
    plt.close("all")
    return [table.text for table in tables if isinstance(table, Markdown) and "*This run*" in table.text]


def columns(tables, label):
    """The cells under every heading that has `label`."""
    found = []
    for table in tables:
        header, _, *rows = (line.split("|") for line in table.split("<details>")[0].splitlines() if line[:1] == "|")
        found += [[row[i] for row in rows] for i, heading in enumerate(header) if label in heading.lower()]
    return found


def test_a_pages_own_column_ignores_the_recorded_files_and_follows_its_own_code(tmp_path, monkeypatch):
    recorded = shutil.copytree(ROOT / "results" / "cpu", tmp_path / "results" / "cpu")
    (tmp_path / "nbs" / "reproduce").mkdir(parents=True)
    (tmp_path / "nbs" / "reproduce" / "15_guidance.ipynb").touch()
    monkeypatch.chdir(tmp_path / "nbs" / "reproduce")
    monkeypatch.setenv("CYCLE_REPR_SCALE", "smoke")
    before = tables_of("15_guidance.ipynb")
    for file in recorded.glob("guidance*"):
        table = pd.read_csv(file)
        table.assign(**dict.fromkeys({"auroc", "difference"} & set(table), 0.777)).to_csv(file, index=False)
    after = tables_of("15_guidance.ipynb", ('steps", ["without cycle"]', 'steps", ["counts"]'))
    own, theirs = columns(before, "this run"), columns(after, "recorded run")
    assert len(before) == 4 < len(own)
    first, *others = columns(after, "this run")
    assert others == own[1:]
    assert first[:4] == own[0][:4]  # the claim that the reader left alone, on its four measures
    assert first[4:] != own[0][4:]
    assert "+77.7" in theirs[0][0]
    assert "77.7" in theirs[1][0]
    assert set(theirs[0][4:8]) == {" – "}  # the recorded run didn't make the reader's comparison
    assert not [cell for cell in first if any(verdict in cell for verdict in VERDICTS)]
    assert all("This run is on simulated data" in table for table in before)


def count_subjects(setup):
    return {"scores": pd.DataFrame({"subjects": [setup.task.pretrain["subject"].nunique()], "seed": 0})}


@pytest.fixture
def no_data(tmp_path, monkeypatch):
    monkeypatch.delenv("CYCLE_REPR_DATA", raising=False)
    monkeypatch.setenv("CYCLE_REPR_OFFLINE", "1")
    monkeypatch.setenv("CYCLE_REPR_DOWNLOADS", str(tmp_path / "downloads"))
    monkeypatch.setattr("cycle_repr._studies.pages._SIMULATED_SUBJECTS", 300)


def test_without_data_a_page_runs_on_simulated_subjects_and_the_command_refuses(no_data, tmp_path, caplog):
    runs = run_study("ablation", count_subjects, "quick", download=True, root=tmp_path)
    assert "*This run*: simulated, quick scale, 1 seed. **This run is on simulated data" in runs.note
    assert "This page runs on simulated subjects" in caplog.text
    assert [path.name for path in tmp_path.rglob("*.csv")] == ["ablation.csv"]
    assert (tmp_path / "reproduction" / "quick" / "ablation.csv").is_file()
    with pytest.raises(InputError, match="download=True"):
        reproduce("ablation", scale="quick", out=tmp_path)


def test_a_folder_that_the_study_cannot_use_is_never_replaced_by_simulated_subjects(mimic, tmp_path):
    def needs_more(setup):
        if setup.task.name != "simulated":
            raise NeedsData("It needs more.")
        return count_subjects(setup)

    with pytest.raises(NeedsData, match="It needs more"):
        run_study("ablation", needs_more, "quick", mimic / "iv", root=tmp_path)


def test_the_quick_scale_takes_its_years_of_meps_on_a_page_and_in_the_command(real_data, tmp_path, monkeypatch):
    def panels(setup):
        return {"scores": pd.DataFrame({"panel": setup.task.events["subject"].str[:2].unique(), "seed": 0})}

    monkeypatch.setitem(SCALES, "quick", replace(SCALES["quick"], years=(2017, 2018)))
    monkeypatch.setattr("cycle_repr._studies.ablation.run", panels)
    page = run_study("ablation", panels, "quick", root=tmp_path).this["scores"]
    command = reproduce("ablation", scale="quick", out=tmp_path)["ablation"]["scores"]
    assert page[["panel", "data", "scale"]].to_numpy().tolist() == [[22, "MEPS", "quick"]]
    assert command["fingerprint"].equals(page["fingerprint"])


@pytest.mark.parametrize("page", sorted(ROOT.glob("nbs/reproduce/*.ipynb")), ids=lambda page: page.stem)
def test_a_study_is_defined_between_the_headings_that_the_site_moves(page):
    text = "\n".join(cell.source for cell in nbformat.read(page, as_version=4).cells)
    if "run_study(" in text:
        marks = ["plot_answer(", "show_answer(", "show_command(", "CYCLE_REPR_SCALE", "## How the study is run"]
        marks += ["\ndef run(", "\n## Results\n", "run_study("]
        assert sorted(marks, key=text.index) == marks
    else:
        assert "\ndef run(" not in text

import multiprocessing
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

import kernel
import nbformat
import pytest
import yaml
from findings import FINDINGS
from jupyter_client import BlockingKernelClient

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(
    path.relative_to(ROOT) for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts
)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@contextmanager
def fresh_kernel(folder):
    """A new Jupyter kernel. It is forked from a process that has imported other libraries, but not ours."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(kernel.SLOW_IMPORTS)
    with tempfile.TemporaryDirectory() as sockets:
        client = BlockingKernelClient(connection_file=f"{sockets}/kernel.json", transport="ipc", ip=f"{sockets}/socket")
        client.write_connection_file()
        process = processes.Process(target=kernel.serve, args=(client.connection_file, folder))
        process.start()
        try:
            client.start_channels(hb=False)
            client.kernel_info(reply=True, timeout=120)
            client.wait_for_ready(timeout=120)
            yield client
        finally:
            client.stop_channels()
            process.kill()
            process.join()


def run_cells(sources, folder):
    with fresh_kernel(folder) as client:
        for source in sources:
            reply = client.execute_interactive(source, timeout=300, output_hook=lambda _: None)["content"]
            assert reply["status"] == "ok", "\n".join([source, *reply.get("traceback", [])])


def code_of(notebook):
    return [cell.source for cell in nbformat.read(notebook, as_version=4).cells if cell.cell_type == "code"]


def test_a_kernel_starts_empty_in_its_folder_and_a_failing_cell_is_noticed(tmp_path):
    run_cells(["import sys; left = open('left', 'w')", "assert 'cycle_repr' not in sys.modules"], tmp_path)
    assert (tmp_path / "left").exists()
    with pytest.raises(AssertionError, match="NameError"):
        run_cells(["left"], tmp_path)


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=Path.as_posix)
def test_runs_in_a_fresh_kernel_and_leaves_nothing_behind(notebook, checkout):
    before = contents(checkout)
    run_cells([*code_of(checkout / notebook), FINDINGS.get(notebook.as_posix(), "")], checkout / notebook.parent)
    after = contents(checkout)
    assert [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)] == []


def test_every_finding_is_of_a_notebook():
    assert set(FINDINGS) <= {notebook.as_posix() for notebook in NOTEBOOKS}


@pytest.mark.parametrize(
    ("paper", "settings"),
    [
        ("cycle", "STEPS = 300; PATIENT = 5; NOISE_LEVEL = 333"),
        ("cycle", "STEPS = 1; PATIENT = 6; NOISE_LEVEL = 999"),  # that patient has one visit
        ("codi", "STEPS = 300; ROW = 5; NOISE_LEVEL = 20"),
        ("codi", "STEPS = 10; ROW = 0; NOISE_LEVEL = 0"),
    ],
)
def test_a_tour_runs_through_with_other_settings_and_trains_again(paper, settings):
    first, *rest = code_of(ROOT / "nbs" / paper / "00_tour.ipynb")
    assert re.findall(r"(\w+) = ", first) == re.findall(r"(\w+) = ", settings)
    assert [source for source in rest if re.search(r"(?m)^\s*assert ", source)] == [], "Move it to findings.py"
    (training,) = (source for source in rest if "STEPS" in source)
    run_cells([settings, *rest, "STEPS = 2", training], ROOT / "nbs" / paper)


def sidebar():
    """The pages in the order of the Next links."""

    def walk(entry):
        if isinstance(entry, list):
            return [page for part in entry for page in walk(part)]
        if isinstance(entry, dict):
            return walk(entry.get("contents") or entry.get("auto") or entry["href"])
        pages = sorted((ROOT / "nbs").glob(entry))
        assert pages, f"No page matches {entry}"
        return [page.relative_to(ROOT) for page in pages]

    return walk(yaml.safe_load((ROOT / "_quarto.yml").read_text())["website"]["sidebar"]["contents"])


def test_every_page_is_in_the_sidebar_once():
    assert sorted(sidebar()) == sorted([*NOTEBOOKS, *(page.relative_to(ROOT) for page in ROOT.glob("nbs/**/*.md"))])


def test_the_next_links_lead_from_the_front_matter_through_one_paper_and_then_the_other():
    expected = [Path("nbs/index.ipynb"), Path("nbs/method.ipynb")]
    for paper in ("cycle", "codi"):
        chapters = [notebook for notebook in NOTEBOOKS if notebook.parent == Path("nbs", paper)]
        assert chapters[0].stem == "00_tour"
        expected += chapters
    assert sidebar()[: len(expected)] == expected

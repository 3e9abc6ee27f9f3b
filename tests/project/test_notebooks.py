import os
from pathlib import Path

import nbformat
import pytest
import yaml
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(
    path.relative_to(ROOT) for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts
)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=Path.as_posix)
def test_runs_in_a_fresh_kernel_and_leaves_nothing_behind(notebook, checkout):
    before = contents(checkout)
    client = NotebookClient(nbformat.read(checkout / notebook, as_version=4), kernel_name="python3", timeout=300)
    client.execute(cwd=checkout / notebook.parent, env={**os.environ, "TQDM_DISABLE": "1"})
    after = contents(checkout)
    assert [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)] == []


def test_every_notebook_is_in_the_sidebar():
    entries = yaml.safe_load((ROOT / "_quarto.yml").read_text())["website"]["sidebar"]["contents"]
    patterns = [entry if isinstance(entry, str) else entry["contents"] for entry in entries]
    listed = {path.relative_to(ROOT) for pattern in patterns for path in (ROOT / "nbs").glob(pattern)}
    assert sorted(listed) == NOTEBOOKS

"""What is generated from the notebooks matches them."""

import base64
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

ROOT = Path(__file__).parents[2]
BY_HAND = {"__init__.py", "__main__.py"}
render = runpy.run_path(str(ROOT / "tools/readme.py"))["render"]


def modules(package):
    return {path.relative_to(package).as_posix(): path.read_text(encoding="utf-8") for path in package.rglob("*.py")}


def test_exports_match_the_notebooks(checkout):
    package = checkout / "cycle_repr"
    committed = modules(package)
    for name in committed:  # export leaves a module whose notebook is gone
        if Path(name).name not in BY_HAND:
            (package / name).unlink()
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=checkout, check=True)
    exported = modules(package)
    assert committed.keys() - exported.keys() == set(), "No notebook exports these: delete them"
    assert [name for name in exported if exported[name] != committed.get(name)] == [], "Run `make export`"


def test_readme_matches_the_front_page():
    for name, content in render(ROOT / "nbs/index.ipynb").items():
        assert (ROOT / name).read_bytes() == content, "Run `make readme`"


def test_readme_links_work_in_a_clone():
    links = re.findall(r"\]\((?![a-z]+:|#)([^)#\s]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_readme_obeys_directives_and_moves_links(tmp_path):
    figure = new_output("display_data", {"image/png": base64.b64encode(b"picture").decode(), "text/plain": "<Figure>"})
    figure["metadata"] = {"image/png": {"width": 300}}
    cells = [
        new_markdown_cell("[a](library/a.ipynb#b) [c](../results/) [d](https://example.org/e) [f](#g)"),
        new_code_cell("#| hide\nsetup()", outputs=[new_output("stream", text="hidden")]),
        new_code_cell("print(1)", outputs=[new_output("stream", text="1\n")]),
        new_code_cell('#| echo: false\n#| fig-alt: "Two bars"\nplot()', outputs=[figure]),
        new_code_cell("#| output: false\nfit()", outputs=[new_output("stream", text="progress")]),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "index.ipynb")
    files = render(tmp_path / "index.ipynb")
    assert files["index_files/figure-1.png"] == b"picture"
    assert files["README.md"].decode().split("\n\n")[:-1] == [
        "[a](nbs/library/a.ipynb#b) [c](results) [d](https://example.org/e) [f](#g)",
        "```python\nprint(1)\n```",
        "    1",
        '<img src="index_files/figure-1.png" alt="Two bars" width="300">',
        "```python\nfit()\n```",
    ]

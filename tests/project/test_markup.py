"""Every page reads in JupyterLab as it does on the site. CONTRIBUTING.md gives the markup that both understand."""

import base64
import json
import re
import runpy
from functools import cache
from pathlib import Path

import pytest

from cycle_repr._io.writing import ReportFigure

ROOT = Path(__file__).parents[2]
NBS = ROOT / "nbs"
NOTEBOOKS = sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
PAGES = [*NOTEBOOKS, *sorted(NBS.glob("reference/api/*.md"))]
CHAPTERS = [path for path in NOTEBOOKS if path.parent in (NBS / "cycle", NBS / "codi", NBS / "diffusion")]
ONLY_FOR_QUARTO = {  # a pattern, and an example of what JupyterLab would show as it stands
    r"(?m)^[> ]*:::": '::: {.callout-note title="Mind"}',
    r"[\])]\{": '![A map](map.svg){fig-alt="Roads"}',
    r"(?m)^#+ .*\}$": "## Results {#results}",
    r"\{\{<": "{{< include other.md >}}",
    r"\[\^|\^\[": "A claim.[^1]",
    r"@(fig|tbl|sec|eq)-": "See @fig-losses.",
    r"(?m)^: ": ": The caption of a table",
    r"\[!(NOTE|TIP|WARNING|IMPORTANT|CAUTION)\]": "> [!NOTE]",
}


@cache
def tool(name):
    return runpy.run_path(str(ROOT / "tools" / name))


@cache
def stored(notebook):
    return json.loads(notebook.read_text(encoding="utf-8"))


@cache
def prose(page):
    """All the Markdown of a page, with that of its stored outputs."""
    if page.suffix == ".md":
        return page.read_text(encoding="utf-8")
    parts = []
    for cell in stored(page)["cells"]:
        if cell["cell_type"] != "code":
            parts.append(cell["source"])
        parts.extend(output.get("data", {}).get("text/markdown", "") for output in cell.get("outputs", []))
    return "\n\n".join("".join(part) for part in parts)


def without_code(markdown):
    return re.sub(r"(?ms)^```.*?^```|`[^`\n]*`|\$\$.*?\$\$|\$[^$\n]*\$", "x", markdown)


def quarto_markup(markdown):
    return [found[0] for pattern in ONLY_FOR_QUARTO for found in re.finditer(pattern, without_code(markdown))]


def lands(page, target):
    """Whether JupyterLab can follow a link from `page` to `target`."""
    file, _, anchor = target.partition("#")
    other = (page.parent / file).resolve() if file else page
    if not anchor or not other.is_file():
        return other.exists()
    return anchor in tool("reference.py")["sections"](prose(other)) or f'id="{anchor}"' in prose(other)


@pytest.mark.parametrize("example", ONLY_FOR_QUARTO.values())
def test_markup_for_quarto_is_noticed_in_prose_but_not_in_code(example):
    assert quarto_markup(example)
    assert not quarto_markup(f"`{example}`")


def test_no_page_has_markup_that_only_quarto_reads():
    assert [(page.name, found) for page in PAGES for found in quarto_markup(prose(page))] == []
    assert [page.name for page in NOTEBOOKS if "#| fig-cap" in page.read_text(encoding="utf-8")] == []


def test_a_section_is_named_as_jupyterlab_names_it():
    page = NBS / "cycle/04_navigation.ipynb"
    assert lands(page, "03_spelling.ipynb#The-spelling-loss")
    assert not lands(page, "03_spelling.ipynb#the-spelling-loss")
    assert not lands(page, "#The-spelling-loss")
    assert not lands(page, "nowhere.ipynb")


def test_every_link_lands():
    links = [(page, target) for page in PAGES for target in re.findall(r"\]\(([^)\s]+)", without_code(prose(page)))]
    local = [(page, target) for page, target in links if not target.startswith("https://")]
    assert len(local) > 500
    assert [(page.name, target) for page, target in local if not lands(page, target)] == []


def test_no_link_is_to_a_title_which_has_no_anchor_on_the_site():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^:)\s]*)#([^)\s]+)\)", prose(page))]
    assert len(links) > 100
    for page, file, anchor in links:
        title = re.search(r"(?m)^# .*$", prose(page.parent / file if file else page))
        assert title is None or [anchor] != tool("reference.py")["sections"](title[0]), page.name


def test_every_diagram_has_a_caption_below_it():
    assert [page.name for page in PAGES if re.search(r"(?m)^!\[.*\)$(?!\n\n\*.+\*$)", prose(page))] == []


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_chapter_has_something_to_look_at_and_ends_with_a_link(chapter):
    cells = stored(chapter)["cells"]
    plotted = any("image/png" in output.get("data", {}) for cell in cells for output in cell.get("outputs", []))
    assert plotted or "![" in prose(chapter) or "appendix" in chapter.stem
    assert cells[-1]["cell_type"] == "markdown"
    assert ".ipynb" in "".join(cells[-1]["source"]).split("\n\n")[-1]


def test_tidying_collapses_housekeeping_and_drops_progress_bars():
    sources = {
        "#| hide\nx = 1": True,
        "#| export\nimport os": True,
        "#| echo: false\nshow()": True,
        '#| code-fold: true\n#| fig-alt: "Bars"\nplot()': True,
        "#| exports\n#| code-fold: true\ndef f(): ...": True,
        "#| exports\ndef f(): ...": False,
        "#| code-fold: true\nSCALE = 'quick'": False,  # a reader is meant to change it
    }
    warning = {"name": "stderr", "text": ["3% of the rows have no date"]}
    bars = [{"name": "stderr", "text": [" 40%|####  |"]}, {"data": {"application/vnd.jupyter.widget-view+json": {}}}]
    cells = [{"cell_type": "code", "source": [text], "metadata": {}, "outputs": [*bars, warning]} for text in sources]
    tidy = tool("tidy.py")["tidied"]({"cells": cells, "metadata": {"widgets": {}}})
    assert ["jupyter" in cell["metadata"] for cell in tidy["cells"]] == list(sources.values())
    assert tidy["cells"][0]["outputs"] == [warning]
    assert tidy["metadata"] == {}


@pytest.mark.parametrize("dpi", [100, 200])
def test_a_plot_is_as_wide_at_any_resolution(dpi):
    png = base64.b64encode(ReportFigure(figsize=(3, 1)).png(dpi)).decode()
    assert tool("tidy.py")["display_width"](png) == 300


def test_every_notebook_is_stored_tidy():
    untidy = [page.name for page in NOTEBOOKS if tool("tidy.py")["tidied"](stored(page)) != stored(page)]
    assert untidy == [], "Run `make export`"

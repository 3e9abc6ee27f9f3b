"""The site's checker notices each fault, and the pages that list things are current."""

import json
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NBS = ROOT / "nbs"
FAULTS = {
    '<a href="nowhere.html">x</a>': "broken link",
    '<a href="index.html#nowhere">x</a>': "broken link",
    '<img src="nothing.png">': "missing image",
    '<img src="dot.svg">': "no alt text",
    '<main><img src="dot.svg" alt="A dot"></main>': "doesn't enlarge",
    "<pre>model: __main__.Model</pre>": "a notebook's module name",
    "<pre>def Model(\n    size:int\n)->None:</pre>": "a signature from show_doc",
    r"<p>where $\alpha$ is</p>": "unrendered maths",
    "<math><mover><mi>x</mi><mo>&#x302;</mo></mover></math>": "a hat that may not be drawn",
    "<script>console.error('oh')</script>": "console error",
    "<script>undefined.x</script>": "console error",
    "<pre>Traceback (most recent call last):</pre>": "traceback",
    "<pre>40%|####  | 4/10</pre>": "progress bar",
    '<script src="http://localhost:9/x.js"></script>': "needs the network",
    '<input type="range">': "a slider that does nothing",
    '<div style="width: 900px">x</div>': "wider than a narrow window",
}
# It has the elements of Quarto's search that the checker uses. A query finds the page of that name.
SOUND = """<h1 id="top">x</h1><a href="/#top">x</a><code>$HOME/$USER</code><img src="dot.svg" alt="A dot">
<code>if __name__ == "__main__": in __main__.py</code>
<input type="range" oninput="level.textContent = value"><p id="level"></p>
<button id="quarto-search">Search</button><p id="results"></p>
<input class="aa-Input" oninput="results.innerHTML = `<a class=search-result-link href='${value}.html?q=x#top'>x</a>`">
"""


def source(notebook):
    return "\n\n".join("".join(cell["source"]) for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"])


def test_the_checker_finds_each_fault_and_passes_a_sound_page(tmp_path):
    tool = runpy.run_path(str(ROOT / "tools/check_site.py"))
    if not (browser := tool["find_browser"]()):
        pytest.skip("needs Chromium")
    (tmp_path / "index.html").write_text(SOUND)
    (tmp_path / "dot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    for number, fault in enumerate(FAULTS):
        (tmp_path / f"{number}.html").write_text(f"<body>{fault}</body>")
    searches = {"a": "a.html", "b": "b.html#top", "c": "c.html#end", "d": "a.html"}
    found = tool["check"](tmp_path, browser, searches=searches)
    assert [problem.split("'")[1] for problem in found["index.html"]] == ["c", "d"]
    for number, message in enumerate(FAULTS.values()):
        assert any(problem.startswith(message) for problem in found[f"{number}.html"]), message


def test_the_search_leaves_out_the_internals(tmp_path):
    index = tmp_path / "search.json"
    index.write_text(json.dumps([{"href": "library/io/text.html#rules"}, {"href": "guides/library.html"}]))
    runpy.run_path(str(ROOT / "tools/finish_site.py"))["finish"](tmp_path)
    assert json.loads(index.read_text()) == [{"href": "guides/library.html"}]


def test_the_map_names_functions_and_tests_that_exist():
    page, tests = (
        source(NBS / "reference/03_map.ipynb"),
        "".join(p.read_text("utf-8") for p in ROOT.glob("tests/*/*.py")),
    )
    functions, named = re.findall(r"\[`(\w+)`\]\(([^)#]+)[)#]", page), re.findall(r"`(test_\w+)`", page)
    assert len(functions) > 20 < len(named)
    assert [f for f, at in functions if not re.search(rf"(def|class) {f}\b", source(NBS / "reference" / at))] == []
    assert [name for name in named if f"def {name}(" not in tests] == []


def test_the_page_of_departures_has_every_one():
    cells = json.loads((NBS / "reference/04_departures.ipynb").read_text(encoding="utf-8"))["cells"]
    shown = "".join("".join(out["data"]["text/markdown"]) for cell in cells for out in cell.get("outputs", []))
    notes = [
        note
        for path in set(NBS.rglob("*.ipynb")) - set(NBS.glob("reference/*"))
        for note in re.findall(r"(?m)^> \*\*Departure from the paper\*\*\n((?:>.*\n?)+)", source(path))
    ]

    def words(text):
        return " ".join(re.sub(r"(?m)^>|(?<=\])\([^)]*\)", "", text).split())

    assert len(notes) > 30
    assert [note for note in notes if words(note) not in words(shown)] == [], "Run that notebook again"


def test_every_figure_has_alt_text():
    bare = []
    for path in NBS.rglob("*.ipynb"):
        for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
            text = "".join(cell["source"])
            plotted = any("image/png" in output.get("data", {}) for output in cell.get("outputs", []))
            if plotted and not re.search(r"(?m)^#\| (fig-alt: \S|hide$)", text):
                bare.append((path.name, text[:60]))
            if cell["cell_type"] == "markdown" and "![](" in text:
                bare.append((path.name, text[:60]))
    assert bare == []


def test_no_page_repeats_the_reference_with_show_doc():
    assert [path.name for path in NBS.rglob("*.ipynb") if "show_doc" in source(path)] == []


def test_stored_outputs_have_no_error_progress_bar_or_local_path():
    for path in NBS.rglob("*.ipynb"):
        outputs = [out for cell in json.loads(path.read_text("utf-8"))["cells"] for out in cell.get("outputs", [])]
        text = json.dumps(
            [{**out, "data": {k: v for k, v in out.get("data", {}).items() if k != "image/png"}} for out in outputs]
        )
        assert not re.search(r'"output_type": "error"|widget-view|\d%\||/tmp/|/home/|site-packages', text), path

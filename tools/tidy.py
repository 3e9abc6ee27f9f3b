"""Make the notebooks open cleanly in JupyterLab: collapse their housekeeping cells, and drop stored progress bars.

JupyterLab doesn't read the `#|` directives that hide a cell on the site, so this copies them into the cell's metadata.
"""

import copy
import json
import re
from pathlib import Path
from typing import Any

NBS = Path(__file__).parents[1] / "nbs"
NOT_ON_THE_SITE = {"default_exp", "export", "hide"}
PROGRESS_BAR = re.compile(r"\d%\|")  # as tqdm draws one in text
WIDGET = "application/vnd.jupyter.widget-view+json"


def is_housekeeping(source: str) -> bool:
    """Whether the site leaves this code out, or folds it as a figure or a definition. Settings stay open."""
    directives = dict(re.findall(r"(?m)^#\| ([\w-]+):? *(.*)$", source))
    if NOT_ON_THE_SITE & directives.keys() or directives.get("echo") == "false":
        return True
    return "code-fold" in directives and ("fig-alt" in directives or "exports" in directives)


def is_progress_bar(output: dict[str, Any]) -> bool:
    """A stored bar says nothing, and one that was a widget reopens as an error."""
    if output.get("name") == "stderr":
        return PROGRESS_BAR.search("".join(output["text"])) is not None
    return WIDGET in output.get("data", {})


def tidied(notebook: dict[str, Any]) -> dict[str, Any]:
    """The notebook as it should be stored."""
    notebook = copy.deepcopy(notebook)
    notebook["metadata"].pop("widgets", None)
    for cell in notebook["cells"]:
        if cell["cell_type"] != "code":
            continue
        cell["metadata"].pop("jupyter", None)
        if is_housekeeping("".join(cell["source"])):
            cell["metadata"]["jupyter"] = {"source_hidden": True}
        cell["outputs"] = [output for output in cell["outputs"] if not is_progress_bar(output)]
    return notebook


if __name__ == "__main__":
    for path in NBS.rglob("*.ipynb"):
        stored = json.loads(path.read_text(encoding="utf-8"))
        tidy = tidied(stored)
        if tidy != stored:
            path.write_text(json.dumps(tidy, indent=1, sort_keys=True, ensure_ascii=False) + "\n", encoding="utf-8")

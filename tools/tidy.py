"""Make the notebooks open cleanly in JupyterLab: collapse housekeeping cells, size plots, drop progress and warnings.

JupyterLab doesn't read the `#|` directives that hide a cell on the site, so this copies them into the cell's metadata.
"""

import base64
import copy
import io
import json
import re
from pathlib import Path
from typing import Any

from PIL import Image

NBS = Path(__file__).parents[1] / "nbs"
NOT_ON_THE_SITE = {"default_exp", "export", "hide"}
PIXELS_PER_INCH = 100  # as matplotlib shows a figure; plots are stored sharper than that
PROGRESS_BAR = re.compile(r"\d%\|")  # as tqdm draws one in text
WARNING = re.compile(r":\d+: \w*Warning: ")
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


def is_warning(output: dict[str, Any]) -> bool:
    """A stored warning would name the files of the machine that ran the notebook."""
    return output.get("name") == "stderr" and WARNING.search("".join(output["text"])) is not None


def display_width(png: str) -> int:
    """How wide to show a plot, whatever resolution it was stored at."""
    image = Image.open(io.BytesIO(base64.b64decode(png)))
    stored, _ = image.info.get("dpi", (PIXELS_PER_INCH, PIXELS_PER_INCH))
    return round(image.width * PIXELS_PER_INCH / float(stored))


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
        cell["outputs"] = [output for output in cell["outputs"] if not (is_progress_bar(output) or is_warning(output))]
        for output in cell["outputs"]:
            if "image/png" in output.get("data", {}):
                output["metadata"] = {"image/png": {"width": display_width("".join(output["data"]["image/png"]))}}
    return notebook


if __name__ == "__main__":
    for path in NBS.rglob("*.ipynb"):
        stored = json.loads(path.read_text(encoding="utf-8"))
        tidy = tidied(stored)
        if tidy != stored:
            path.write_text(json.dumps(tidy, indent=1, sort_keys=True, ensure_ascii=False) + "\n", encoding="utf-8")

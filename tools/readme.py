"""Write README.md from nbs/index.ipynb and its stored outputs, with links that work in a clone."""

import base64
import html
import json
import posixpath
import re
import textwrap
from pathlib import Path
from typing import Any

FIGURES = "index_files"


def _from_root(markdown: str) -> str:
    """The notebook's relative links start in nbs/, and the README's at the top."""
    return re.sub(r"(?<=\]\()(?![a-z]+:|#)[^)\s]+", lambda link: posixpath.normpath(f"nbs/{link[0]}"), markdown)


def _output(output: dict[str, Any], figures: dict[str, bytes], alt: str) -> str:
    data = output.get("data", {})
    if "image/png" in data:
        name = f"{FIGURES}/figure-{len(figures) + 1}.png"
        figures[name] = base64.b64decode("".join(data["image/png"]))
        width = output["metadata"]["image/png"]["width"]  # Markdown would show a sharp figure at twice its size
        return f'<img src="{name}" alt="{html.escape(alt)}" width="{width}">'
    if "text/markdown" in data:
        return _from_root("".join(data["text/markdown"]))
    return textwrap.indent("".join(data.get("text/plain", output.get("text", ""))), "    ")


def render(notebook: Path) -> dict[str, bytes]:
    """The README and its figures, by path. Cells obey `#| hide`, `#| echo: false` and `#| output: false`."""
    blocks: list[str] = []
    figures: dict[str, bytes] = {}
    for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"]:
        lines = "".join(cell["source"]).splitlines()
        directives = {line[2:].replace(" ", "") for line in lines if line.startswith("#|")}
        kept = (line for line in lines if not line.startswith("#|"))
        source = re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip()
        if "hide" in directives or not source:
            continue
        if cell["cell_type"] == "markdown":
            blocks.append(_from_root(source))
        elif cell["cell_type"] == "code":
            if "echo:false" not in directives:
                if blocks and blocks[-1].startswith("```python"):  # imports need a cell of their own, but not a block
                    source = blocks.pop().removeprefix("```python\n").removesuffix("```") + f"\n{source}"
                blocks.append(f"```python\n{source}\n```")
            if "output:false" not in directives:
                alt = "".join(re.findall(r'(?m)^#\| fig-alt: "(.*)"$', "\n".join(lines)))
                blocks.extend(_output(output, figures, alt) for output in cell["outputs"])
    blocks.append("<!-- Generated from nbs/index.ipynb by `make readme`. -->\n")
    return {"README.md": "\n\n".join(block.rstrip("\n") for block in blocks).encode() + b"\n", **figures}


if __name__ == "__main__":
    for stale in Path(FIGURES).glob("figure-*.png"):
        stale.unlink()
    for name, content in render(Path("nbs/index.ipynb")).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)

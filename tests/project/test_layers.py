"""Imports go downward only, and never between two packages of one row."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "cycle_repr"
ROWS = [
    "errors",
    "_arguments",
    "_io",
    "_events _tables",
    "_datasets",
    "_training _sequences diffusion",
    "cycle codi",
    "_encoder _synthesizer",
    "_baselines _risk _generation",
    "_evaluation",
    "_studies",
    "_cli",
]
HEIGHT = {layer: height for height, row in enumerate(ROWS) for layer in row.split()}
UNLAYERED = {"__init__.py", "__main__.py", "_modidx.py"}


def imported(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def forbidden(source, layer, package):
    """The imports that break the order. The top package's re-exports count, since they hide their layer."""
    allowed = {layer, "__version__", *(name for name in HEIGHT if HEIGHT[name] < HEIGHT[layer])}
    names = (name.split(".") for name in imported(source, package))
    return [".".join(name) for name in names if name[0] == "cycle_repr" and len(name) > 1 and name[1] not in allowed]


def test_the_library_keeps_the_order():
    paths = [path for path in PACKAGE.rglob("*.py") if not (path.parent == PACKAGE and path.name in UNLAYERED)]
    found = {}
    for path in paths:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        found[f"{package}.{path.stem}"] = forbidden(path.read_text(encoding="utf-8"), layer, package)
    assert "cycle_repr._cli.app" in found
    assert {module: names for module, names in found.items() if names} == {}


def test_a_library_notebook_has_its_modules_name_and_there_are_at_most_a_hundred_modules():
    modules = [path for path in PACKAGE.rglob("*.py") if path.name not in UNLAYERED]
    assert len(modules) <= 100
    library = PACKAGE.parent / "nbs" / "library"
    for notebook in library.glob("**/*.ipynb"):
        if ".ipynb_checkpoints" not in notebook.parts:
            name = ".".join(notebook.relative_to(library).with_suffix("").parts)
            assert re.search(rf'#\| default_exp _?{name}"', notebook.read_text(encoding="utf-8")), notebook


def test_the_rivals_take_only_settings_and_single_parts_from_the_estimator():
    sources = [path.read_text(encoding="utf-8") for path in (PACKAGE / "_baselines").glob("*.py")]
    names = [name.split(".") for source in sources for name in imported(source, "cycle_repr._baselines")]
    assert {name[2] for name in names if name[:2] == ["cycle_repr", "_encoder"]} <= {"networks", "objective"}


@pytest.mark.parametrize(
    "source",
    [
        "from .._encoder.estimator import CycleEncoder",
        "from .. import diffusion",
        "import cycle_repr._cli.app",
        "def later():\n    from cycle_repr import evaluate",
    ],
)
def test_upward_and_sideways_imports_are_caught(source):
    assert forbidden(source, "_training", "cycle_repr._training")

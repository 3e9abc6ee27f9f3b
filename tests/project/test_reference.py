"""The reference is current, has an entry for every public name, and describes every parameter."""

import inspect
import pkgutil
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PUBLIC_MODULES = ["cycle_repr"] + [
    f"cycle_repr.{package}.{module.name}"
    for package in ("cycle", "codi", "diffusion")
    for module in pkgutil.iter_modules([ROOT / "cycle_repr" / package])
]
EXAMPLE = '''
from dataclasses import dataclass


def function(
    first: int,  # the first, "quoted"  # noqa: E501
    second: str = "a # b",
    *,
    third: tuple[
        int, int
    ] = (1, 2),  # on its last line
    fourth=None, fifth=None,  # of which?
) -> int:
    """Adds."""


@dataclass
class Base:
    inherited: int = 0  # from the base


@dataclass
class Model(Base):
    own: int = 1
    written: int = 2  # its own

    def fit(self):
        pass
'''


@pytest.fixture(scope="module")
def tool():
    return runpy.run_path(str(ROOT / "tools/reference.py"))


@pytest.fixture(scope="module")
def pages(tool):
    return tool["render"]()


def test_the_pages_match_the_source(tool, pages):
    committed = {f"{tool['FOLDER']}/{p.name}": p.read_text(encoding="utf-8") for p in (ROOT / tool["FOLDER"]).iterdir()}
    assert [name for name in pages | committed if pages.get(name) != committed.get(name)] == [], "Run `make export`"


def test_everything_public_is_described(tool, pages):
    assert tool["undescribed"](pages) == [], "Put each parameter on a line of its own, with a comment beside it"


def test_every_public_name_has_one_entry_with_its_parameters(pages):
    text = "\n".join(pages.values())
    for module in PUBLIC_MODULES:
        for name in import_module(module).__all__:
            anchor = f"{module}.{name}".removeprefix("cycle_repr.")
            assert text.count(f'id="{anchor}"') == 1, anchor
            entry = text.split(f'id="{anchor}"')[1].split("\n## ")[0]
            thing = getattr(import_module(module), name)
            for parameter in inspect.signature(thing).parameters if inspect.isfunction(thing) else []:
                assert re.search(rf"(?m)^- \*\*`\**{parameter}[=`]", entry), (anchor, parameter)


def test_comments_go_to_the_right_parameters_and_gaps_are_noticed(tool, tmp_path, monkeypatch):
    (tmp_path / "commented_example.py").write_text(EXAMPLE)
    monkeypatch.syspath_prepend(tmp_path)
    example = import_module("commented_example")
    assert tool["comments"](example.function) == {
        "first": 'the first, "quoted"',
        "second": "",
        "third": "on its last line",
    }
    assert tool["comments"](example.Model) == {"inherited": "from the base", "written": "its own"}

    monkeypatch.setitem(tool["_entry"].__globals__, "_source", lambda thing: "")  # the example has no notebook
    page = "\n\n".join([*tool["_entry"]("function", example.function), *tool["_entry"]("Model", example.Model)])
    assert tool["undescribed"]({"page": page}) == [
        *(f"function: {name}" for name in ("second", "fourth", "fifth")),
        "Model: its docstring",
        "Model: own",
        "Model.fit: its docstring",
    ]

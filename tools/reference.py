"""Write the reference of public names, nbs/reference/api/, from the library's docstrings and comments.

A parameter, attribute or setting is described by the comment beside it. Whatever lacks a description is printed.
"""

import ast
import inspect
import io
import json
import pkgutil
import re
import sys
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

import cycle_repr
from cycle_repr._arguments import SettingsSchema, allowed_values
from cycle_repr._cli.app import _build

ROOT = Path(__file__).parents[1]
FOLDER = "nbs/reference/api"
MISSING = "NOT DESCRIBED"

# Each page's title, subtitle and names. A name is one of `cycle_repr.__all__`, or a public package.
PAGES = {
    "01_data": (
        "Reading and simulating",
        "From files to events and tables, and made-up data to try things on",
        "read_events stream_events read_covariates read_table load_dataset simulate_events simulate_circles",
    ),
    "02_encoder": (
        "The encoder and the risk model",
        "From histories of codes to vectors, forecasts and risks",
        "CycleEncoder RiskModel CohortTransformer CohortClassifier SubjectKFold single_process",
    ),
    "03_synthesizer": (
        "The synthesizers and their settings",
        "From a table to synthetic rows, and from histories to synthetic subjects",
        "CoDi HistoryGenerator SyntheticHistories",
    ),
    "04_evaluation": (
        "Evaluation",
        "Scoring embeddings and synthetic data, and rerunning the papers' studies",
        "build_cohort evaluate Report evaluate_table TableReport without_near_copies evaluate_histories HistoryReport "
        "reproduce",
    ),
    "05_baselines": (
        "Baselines and rivals",
        "What an embedding is compared with",
        "CodeCounts HistoryLength TabularEncoder BertEncoder DiffusionAutoencoder DisentangledGuidance FixedVectors",
    ),
    "06_cycle": ("cycle_repr.cycle", "The parts of cycle conditioning, to use on their own", "cycle"),
    "07_codi": ("cycle_repr.codi", "The parts of CoDi, to use on their own", "codi"),
    "08_diffusion": ("cycle_repr.diffusion", "Noise schedules, and three kinds of noise", "diffusion"),
    "09_errors": (
        "Errors",
        "What the library raises on purpose. They are also in `cycle_repr.errors`",
        "InputError TrainingError CollapseError",
    ),
}
WITH_SETTINGS = ("CycleEncoder", "CoDi", "RiskModel", "HistoryGenerator")


@cache
def _parse(module: str) -> tuple[ast.Module, dict[int, str], dict[int, str]]:
    """A module's tree, and by line number its comments that follow code and those that stand alone."""
    source = inspect.getsource(sys.modules[module])
    beside: dict[int, str] = {}
    alone: dict[int, str] = {}
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            text = re.sub(r"# (type: ignore|noqa|fmt:)[^#]*", "", token.string).strip("# ")
            (alone if token.line.lstrip().startswith("#") else beside)[token.start[0]] = text
    return ast.parse(source), beside, alone


def _definition(thing: Any) -> Any:
    """The syntax tree of a function or class, or None if it has no source, like a dataclass's `__init__`."""
    node: Any = _parse(thing.__module__)[0]
    for name in thing.__qualname__.split("."):
        node = {getattr(child, "name", None): child for child in getattr(node, "body", [])}.get(name)
    return node


def _beside(module: str, nodes: Mapping[str, Any]) -> dict[str, str]:
    """Each node's comment. One on a line with several nodes describes none of them."""
    comments, starts = _parse(module)[1], [node.lineno for node in nodes.values()]
    return {
        name: " ".join(comments.get(line, "") for line in range(node.lineno, node.end_lineno + 1)).strip()
        for name, node in nodes.items()
        if starts.count(node.lineno) == 1
    }


def _ours(owner: type) -> list[type]:
    """A class and its bases in the same package, with the most basic first."""
    package = owner.__module__.split(".")[0]
    return [base for base in reversed(owner.__mro__) if base.__module__.split(".")[0] == package]


def _annotated(owner: type) -> dict[str, ast.AnnAssign]:
    return {ast.unparse(node.target): node for node in _definition(owner).body if isinstance(node, ast.AnnAssign)}


def comments(thing: Any) -> dict[str, str]:
    """The descriptions of a function's parameters, or of a class's attributes."""
    if inspect.isclass(thing):
        found = (item for base in _ours(thing) for item in _beside(base.__module__, _annotated(base)).items())
        return {name: text for name, text in found if text}
    thing = inspect.unwrap(thing)
    arguments = [node for node in ast.walk(_definition(thing).args) if isinstance(node, ast.arg)]
    return _beside(thing.__module__, {node.arg: node for node in arguments if node.arg not in ("self", "cls")})


def _prose(text: str | None) -> str:
    """Plain text as Markdown, in which only `code` and $maths$ are markup."""
    parts = re.split(r"(`[^`]+`|\$[^$\s](?:[^$]*[^$\s])?\$)", text or MISSING)
    return "".join(
        part if n % 2 else re.sub(r'[\\*<$|@\[\]^~"]|-(?=-)', r"\\\g<0>", part) for n, part in enumerate(parts)
    )


def _type(annotation: Any) -> str:
    """An annotation with its aliases expanded and without the names of modules."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\b(?:[A-Za-z_]\w*\.)+(?=[A-Za-z_])", "", text).replace("NoneType", "None")


def _typed(text: str) -> str:
    """A note after a name. These pages use HTML for such things, which JupyterLab shows as well as the site does."""
    return f' <span class="type">{_prose(text)}</span>'


def _anchored(markdown: str, anchor: str) -> str:
    return f'<span id="{anchor}">{markdown}</span>'


def _value(value: Any) -> str:
    if callable(value):
        return str(getattr(value, "__name__", type(value).__name__))
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _call(name: str, thing: Any, described: Mapping[str, str]) -> Iterator[str]:
    """How to call `thing`, what each parameter means, and what comes back."""
    signature = inspect.signature(thing)
    written: list[str] = []
    bullets = []
    for p in signature.parameters.values():
        if p.name == "self":
            continue
        if p.kind == p.KEYWORD_ONLY and not any(word.startswith("*") for word in written):
            written.append("*")
        label = "*" * (p.kind == p.VAR_POSITIONAL) + "**" * (p.kind == p.VAR_KEYWORD) + p.name
        written.append(label if p.default is p.empty else f"{label}={_value(p.default)}")
        kind = "" if p.annotation is p.empty else _typed(_type(p.annotation))
        bullets.append(f"- **`{written[-1]}`**{kind}\\\n  {_prose(described.get(p.name))}")
    line = f"{name}({', '.join(written)})"
    lines = line if len(line) <= 100 else "\n".join([f"{name}(", *(f"    {word}," for word in written), ")"])
    yield f"```python\n{lines}\n```"
    yield _prose(_doc(thing))
    yield "\n".join(bullets)
    if not inspect.isclass(thing) and signature.return_annotation not in (None, signature.empty):
        returned = _type(signature.return_annotation)
        yield "Returns an instance of this class." if returned == "Self" else f"Returns `{returned}`."


def _doc(thing: Any) -> str | None:
    """The docstring that was written for `thing`, and not one that Python or a base class supplied."""
    return ast.get_docstring(_definition(inspect.unwrap(thing)))


def _notebook(module: str) -> Path:
    path = Path(inspect.getfile(sys.modules[module]))
    (relative,) = re.findall(r"File to edit: (.*\.ipynb)", path.read_text(encoding="utf-8"))
    return (path.parent / str(relative)).resolve().relative_to(ROOT.resolve())


def _link(module: str) -> str:
    return f"../../{_notebook(module).relative_to('nbs').as_posix()}"


def sections(markdown: str) -> list[str]:
    """The anchors that JupyterLab gives to these headings: their text, with hyphens for spaces."""
    headings = re.findall(r"(?m)^#+ (.+)$", re.sub(r"(?ms)^```.*?^```", "", markdown))
    return [re.sub("[`*]", "", heading).replace(" ", "-") for heading in headings]


def _source(thing: Any) -> str:
    """A link to the section that defines `thing`. On the site, the link's title leads on to the definition itself."""
    thing = inspect.unwrap(thing)
    name = thing.__qualname__.split(".")[0]
    section = ""
    for cell in json.loads((ROOT / _notebook(thing.__module__)).read_text(encoding="utf-8"))["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            section = [section, *sections(source)][-1]
        elif re.match(rf"(?ms)#\| exports$.*^(def|class) {name}\b", source):
            return f'[Source and explanation]({_link(thing.__module__)}#{section} "{name}")'
    return f"[Source and explanation]({_link(thing.__module__)})"


def _class(path: str, owner: type) -> Iterator[str]:
    bases = _ours(owner)
    made_by_users = not is_dataclass(owner) or hasattr(owner, "fit") or "." in path
    parameters: Mapping[str, Any] = {}
    if issubclass(owner, Exception):
        yield f"{_prose(_doc(owner))} It is a `{owner.__mro__[1].__name__}`."
    elif made_by_users:
        constructor = inspect.getattr_static(owner, "__init__")
        written = any(vars(base).get("__init__") is constructor for base in bases) and _definition(constructor)
        parameters = inspect.signature(owner).parameters if hasattr(owner, "fit") else {}
        yield from _call(f"cycle_repr.{path}", owner, comments(constructor if written else owner))
    else:
        yield _prose(_doc(owner))
    yield _source(owner)

    described = comments(owner)
    kinds = {name: kind for base in bases for name, kind in inspect.get_annotations(base).items()}
    members = {name: member for base in bases for name, member in vars(base).items()}
    attributes, methods = [], {}
    for name, member in (dict.fromkeys(kinds) | members).items():
        if name.startswith("_") or name.endswith("_request") or name in parameters:  # the second are scikit-learn's
            continue
        if isinstance(member, property | cached_property):
            getter: Any = member.fget if isinstance(member, property) else member.func
            kinds[name], described[name] = inspect.signature(getter).return_annotation, _doc(getter) or ""
        elif name not in kinds and inspect.isroutine(getattr(owner, name)):
            methods[name] = getattr(owner, name)
            continue
        kind = _typed(_type(kinds.get(name, type(member))))
        label = _anchored(f"**`{name}`**", f"{path}.{name}")
        attributes.append(f"- {label}{kind}\\\n  {_prose(described.get(name))}")
    if attributes:
        yield "Attributes, which `fit` sets:" if hasattr(owner, "fit") else "Attributes:"
        yield "\n".join(attributes)
    for name, method in methods.items():
        yield _heading(f"{path}.{name}")
        yield from _call(f"{owner.__name__}.{name}", method, comments(method))


def _heading(path: str) -> str:
    """Every entry has a second-level heading, because those are what the site's search leads to."""
    return "## " + _anchored(path.split(".", 1)[1] if path.count(".") > 1 else path, path)


def _entry(path: str, thing: Any) -> Iterator[str]:
    yield _heading(path)
    if inspect.isclass(thing):
        yield from _class(path, thing)
    else:
        yield from _call(f"cycle_repr.{path}", thing, comments(thing))
        yield _source(thing)
    if path in WITH_SETTINGS:
        yield from _settings(path, thing._schema)


def _settings(owner: str, schema: SettingsSchema[Any]) -> Iterator[str]:
    """A table of the presets' values for each group of settings. A comment on a line of its own opens a group."""
    presets = schema.presets
    kinds = [type(preset) for preset in presets.values()]
    settings, described = kinds[0], {name: text for kind in kinds for name, text in comments(kind).items()}
    nodes = {name: node for kind in kinds for base in _ours(kind) for name, node in _annotated(base).items()}
    groups = _parse(settings.__module__)[2]
    names = " and ".join(_anchored(f"`{name}`", f"{owner}.preset.{name}") for name in presets)
    yield "## " + _anchored(f"{owner} settings", f"{owner}.settings")
    yield (
        f"A preset gives every setting a value. The presets are {names}, and the values in which they differ are bold. "
        f'To change a setting, write `{owner}(settings={{"NAME": VALUE}})`, or `--set NAME=VALUE` on the command line. '
        f"[Source and explanation]({_link(settings.__module__)})"
    )
    tables: dict[str, list[str]] = {}
    group = "Settings"
    for name, node in nodes.items():
        group = groups.get(node.lineno - 1, group)
        values = [f"`{_value(getattr(one, name))}`" if hasattr(one, name) else "" for one in presets.values()]
        values = [f"**{value}**" for value in values] if all(values) and len(set(values)) > 1 else values
        meaning = _prose(described.get(name)) + _typed(allowed_values(schema.annotations[name]))
        cells = [_anchored(f"`{name}`", f"{owner}.setting.{name}"), *values, meaning]
        tables.setdefault(group, []).append(f"| {' | '.join(cells)} |")
    header = [f"| Setting | {' | '.join(presets)} | Meaning |", "|---" * (len(presets) + 2) + "|"]
    for group, rows in tables.items():
        yield f"**{_prose(group)}**"
        yield "\n".join([*header, *rows])


def _package(package: str) -> Iterator[str]:
    found = pkgutil.iter_modules([str(Path(cycle_repr.__file__).with_name(package))])
    modules = [import_module(f"cycle_repr.{package}.{module.name}") for module in found if module.name[0] != "_"]
    modules.sort(key=lambda module: _notebook(module.__name__))
    yield "\n".join(f"- [`{m.__name__}`]({_link(m.__name__)}): {_prose(m.__doc__)}" for m in modules)
    for module in modules:
        for name in sorted(module.__all__, key=lambda name: _definition(inspect.unwrap(getattr(module, name))).lineno):
            yield from _entry(f"{module.__name__.removeprefix('cycle_repr.')}.{name}", getattr(module, name))


def _flag(command: str, parameter: Any) -> str:
    first = parameter.opts[0]
    written = [*parameter.opts] if first.startswith("-") else [parameter.metavar or first.upper()]
    written[-1] += f" {parameter.metavar}" if first.startswith("-") and parameter.metavar else ""
    names = [
        _anchored(f"**`{text}`**", f"cycle-repr.{command}.{name.lstrip('-')}")
        for text, name in zip(written, parameter.opts, strict=True)
    ]
    default = None if parameter.default is False else parameter.default
    note = "required" if parameter.required else "" if default is None else f"default: {default}"
    note = note and _typed(note)
    return f"- {' or '.join(names)}{note}\\\n  {_prose(parameter.help)}"


def _commands() -> Iterator[str]:
    app: Any = typer.main.get_command(_build())
    yield "`cycle-repr COMMAND --help` prints what is on this page, and `cycle-repr --version` prints the version."
    for name, command in app.commands.items():
        yield "## " + _anchored(f"cycle-repr {name}", f"cycle-repr.{name}")
        yield _prose(command.help)
        examples = [line for line in (command.epilog or "").splitlines() if line and line != "Examples:"]
        yield "\n".join(["```sh", *examples, "```"]) if examples else ""
        panels: dict[str, list[str]] = {}
        for parameter in command.params:
            panels.setdefault(parameter.rich_help_panel or "Arguments", []).append(_flag(name, parameter))
        for panel, flags in panels.items():
            yield f"**{panel}**"
            yield "\n".join(flags)


def _page(title: str, subtitle: str, blocks: list[str], searched: bool = True) -> str:
    options = {"title": title, "body-classes": "api", "search": searched}
    front = "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in options.items()), "---"])
    note = "<!-- Generated from docstrings and comments by `make export`. -->"
    return "\n\n".join([front, note, f"{subtitle}.", *filter(None, blocks)]) + "\n"


def _index(pages: Mapping[str, str]) -> Iterator[str]:
    """Links to every entry. nbs/site.lua reads them, to link names wherever prose mentions them."""
    for file, text in pages.items():
        yield f"## {re.findall(r'(?m)^title: .(.*).$', text)[0]}"
        entries = re.findall(r'(?m)^## <span id="(.*)">([\w.]+|cycle-repr [\w-]+)</span>$', text)
        yield ",\n".join(f"[`{name}`]({file}#{anchor})" for anchor, name in entries)


def render() -> dict[str, str]:
    """The pages, by their paths in the project."""
    pages = {}
    for file, (title, subtitle, names) in PAGES.items():
        parts = (_entry(n, getattr(cycle_repr, n)) if n in cycle_repr.__all__ else _package(n) for n in names.split())
        pages[f"{file}.md"] = _page(title, subtitle, [block for part in parts for block in part])
    pages["10_commands.md"] = _page("The command line", "Every command and flag", list(_commands()))
    index = _page("Index of names", "Every public function, class, method and command", list(_index(pages)), False)
    return {f"{FOLDER}/{file}": text for file, text in {"00_index.md": index, **pages}.items()}


def undescribed(pages: Mapping[str, str]) -> list[str]:
    """Each entry, parameter, attribute, setting or flag that has no description."""
    found = []
    for text in pages.values():
        for anchor, entry in re.findall(r'(?ms)^## <span id="([^"]*)"(.*?)(?=^## |\Z)', text):
            for line in entry.replace("\\\n", "").splitlines():
                if MISSING in line:
                    name = re.match(r"[-|] [^`]*`\W*(\w[\w-]*)", line)
                    found.append(f"{anchor}: {name[1] if name else 'its docstring'}")
    return found


if __name__ == "__main__":
    written = render()
    (ROOT / FOLDER).mkdir(exist_ok=True)
    for stale in (ROOT / FOLDER).glob("*.md"):
        stale.unlink()
    for path, content in written.items():
        (ROOT / path).write_text(content, encoding="utf-8")
    for gap in undescribed(written):
        print(f"Not described: {gap}")

import shutil
from pathlib import Path

import pytest

SOURCES = "nbs cycle_repr results benchmarks pyproject.toml settings.ini setup.py MANIFEST.in README.md LICENSE"


@pytest.fixture
def checkout(pytestconfig: pytest.Config, tmp_path: Path) -> Path:
    """A copy of the project that a test may change."""
    copy = tmp_path / "checkout"
    copy.mkdir()
    for name in SOURCES.split():
        source = pytestconfig.rootpath / name
        if source.is_dir():
            shutil.copytree(source, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        elif source.exists():
            shutil.copy(source, copy / name)
    return copy

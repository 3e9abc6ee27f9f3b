"""Hand the version, requirements and scripts in settings.ini to setuptools."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import setup

parser = ConfigParser()
parser.read(Path(__file__).with_name("settings.ini"), encoding="utf-8")
settings = parser["DEFAULT"]

SUFFIX = "_requirements"
extras = {key.removesuffix(SUFFIX): value.split() for key, value in settings.items() if key.endswith(SUFFIX)}
extras["dev"] = sorted({requirement for extra in extras.values() for requirement in extra})

setup(
    version=settings["version"],
    install_requires=settings["requirements"].split(),
    extras_require=extras,
    entry_points={"console_scripts": settings["console_scripts"].split()},
)

"""One vector per subject from histories of codes, and synthetic tables, both by diffusion.

The names here, `cycle`, `codi`, `diffusion` and `errors` are public, and keep working in later releases. Whatever has a
leading underscore anywhere in its path may change.
"""

from importlib import import_module

import lazy_loader

# Names load on first use, so that the command line's help doesn't wait for torch. `__init__.pyi` lists them.
_public_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":  # on demand too, so that a clone that isn't installed can be imported
        return import_module("importlib.metadata").version(__name__)
    return _public_name(name)

"""One vector per subject from histories of codes, by cycle-conditioned diffusion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cycle_repr.cycle.estimator import CycleEncoder
    from cycle_repr.data.cohorts import build_cohort
    from cycle_repr.data.reading import read_events
    from cycle_repr.data.simulation import simulate_events
    from cycle_repr.errors import CollapseError, InputError, TrainingError
    from cycle_repr.evaluation.protocol import evaluate

__all__ = [
    "CollapseError",
    "CycleEncoder",
    "InputError",
    "TrainingError",
    "build_cohort",
    "evaluate",
    "read_events",
    "simulate_events",
]

# Names load on first use, so that the command line's help doesn't wait for torch.
_MODULES = {
    "CollapseError": "errors",
    "CycleEncoder": "cycle.estimator",
    "InputError": "errors",
    "TrainingError": "errors",
    "build_cohort": "data.cohorts",
    "evaluate": "evaluation.protocol",
    "read_events": "data.reading",
    "simulate_events": "data.simulation",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

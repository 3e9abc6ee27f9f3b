"""Clocks and memory gauges for the benchmarks. Needs Linux or macOS."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


def _wait_for_gpu() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The mean time of `work`, including whatever it left for a GPU to finish."""
    _wait_for_gpu()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    _wait_for_gpu()
    return (time.perf_counter() - start) / repeats


def peak_gb() -> float:
    """The most memory that this process has held so far."""
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e9


def in_fresh_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """Run one call apart. A child starts from its parent's peak memory, so the parent must do no work itself."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()

"""Timing, memory and tables, for every benchmark."""

import ctypes
import multiprocessing
import os
import platform
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

THREADS = len(os.sched_getaffinity(0))


class Timed(NamedTuple):
    seconds: float
    result: Any


def settle() -> None:
    """Waits until this process is idle. OpenMP threads spin after their work, which slows whoever runs next."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def timed(work: Callable[[], Any]) -> Timed:
    settle()
    start = time.perf_counter()
    result = work()
    return Timed(time.perf_counter() - start, result)


def processor_timed(work: Callable[[], Any]) -> Timed:
    """The processor time of all threads together."""
    start = time.process_time()
    result = work()
    return Timed(time.process_time() - start, result)


def race(entrants: Mapping[str, Callable[[], Any]], rounds: int = 5, budget: float = 1.0) -> dict[str, Timed]:
    """Each entrant's best time. They run in turn, and each stops early once it has taken `budget` seconds."""
    best: dict[str, Timed] = {}
    spent = dict.fromkeys(entrants, 0.0)
    for _ in range(rounds):
        for name, work in entrants.items():
            if spent[name] < budget:
                run = timed(work)
                spent[name] += run.seconds
                if name not in best or run.seconds < best[name].seconds:
                    best[name] = run
    return best


def in_new_process(work: Callable[..., Any], *arguments: Any, environment: Mapping[str, str] | None = None) -> Any:
    """Calls a module-level function in a new interpreter, which has its own memory and reads `environment`."""
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment or {}), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(work, *arguments).result()


class Memory(NamedTuple):
    kept: int
    peak: int
    result: Any


def memory(work: Callable[[], Any]) -> Memory:
    """How many bytes `work` added to this process's resident memory, at its end and at its peak."""

    def status(field: str) -> int:
        return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    # Freed memory that the allocator still holds would hide new memory before the work, and pass for it afterwards.
    trim = ctypes.CDLL(None).malloc_trim
    trim(0)
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    result = work()
    trim(0)
    return Memory(status("VmRSS") - before, status("VmHWM") - before, result)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def against(ratio: float, target: float) -> tuple[str, str]:
    """The cells for a speed ratio and its target."""
    return f"{ratio:.1f}×", f"{target:g}×" if ratio >= target else f"{target:g}×, **missed**"


def hardware() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{THREADS} cores of {names[0] if names else platform.machine()}"


def print_header(*titles: str) -> None:
    """Starts a Markdown table."""
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)

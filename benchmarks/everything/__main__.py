"""python -m benchmarks.everything [WORD ...]      the parts, or the rows, whose names contain a word; or all

It needs `cargo build --release`. The ratios are the other call's time over nearkin's.
"""

import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import timing
from benchmarks.everything import clusters, commands, estimators, images, indexes, models
from benchmarks.everything.inputs import SIZES, Case, Inputs


def warm(call: Callable[[], Any]) -> Callable[[], float]:
    """Gives the call's time. A short one is repeated, because its first run after a pause is mostly cache misses."""

    def run() -> float:
        times: list[float] = []
        while len(times) < 3 and sum(times) < 0.02:
            times.append(timeit.timeit(call, number=1))
        return min(times)

    return run


def measure(case: Case, data: Inputs, compare: bool) -> tuple[str, str]:
    """The time, and the ratio to the other call."""
    entrants = {"ours": case.ours(data)}
    if compare and case.theirs:
        entrants["theirs"] = case.theirs(data)
    ours, *theirs = (
        run.result for run in timing.race({name: warm(call) for name, call in entrants.items()}, budget=0.5).values()
    )
    return timing.duration(ours), "".join(f"{float(f'{seconds / ours:.2g}'):g}×" for seconds in theirs)


def main(words: list[str]) -> None:
    print(timing.hardware())
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Inputs(*size, Path(tempfile.mkdtemp(dir=folder))) for size in SIZES.values()]
        for part in models, indexes, estimators, commands, images, clusters:
            cases = [case for case in part.cases() if any(word in part.__name__ + case.name for word in words or [""])]
            if cases:
                timing.print_header("Call", *SIZES, "Beside", "Ratio, tiny", "Ratio, large")
            for case in cases:
                times, ratios = zip(*(measure(case, data, data is not inputs[-1]) for data in inputs), strict=True)
                timing.print_row(case.name, *times, case.beside, *ratios[:-1])


if __name__ == "__main__":
    main(sys.argv[1:])

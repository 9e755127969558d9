"""The time of each main call at three sizes, beside the fastest of its peers.

It needs `cargo build --release`. The ratios are the other call's time over nearkin's. Peers are not run at 10×.
"""

import argparse
import tempfile
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import timing
from benchmarks.everything import clusters, collection, commands, estimators, images, indexes, models, tables
from benchmarks.everything.inputs import SIZES, Case, Inputs

PARTS = {
    part.__name__.rpartition(".")[2]: part
    for part in (models, indexes, collection, estimators, tables, commands, images, clusters)
}
COMPARED = ("tiny", "large")


class Measured(NamedTuple):
    time: str
    fastest_peer: str = ""
    ratio: str = ""


def warm(call: Callable[[], Any]) -> Callable[[], float]:
    """Gives the call's time. A short one is repeated, because its first run after a pause is mostly cache misses."""

    def run() -> float:
        times: list[float] = []
        while len(times) < 3 and sum(times) < 0.02:
            times.append(timeit.timeit(call, number=1))
        return min(times)

    return run


def measure(case: Case, data: Inputs, compare: bool) -> Measured:
    entrants = {"": case.ours} | (case.peers if compare else {})
    runs = timing.race({name: warm(prepare(data)) for name, prepare in entrants.items()}, budget=0.5)
    ours = runs.pop("").result
    if not runs:
        return Measured(timing.duration(ours))
    peer = min(runs, key=lambda name: runs[name].result)
    return Measured(timing.duration(ours), peer, f"{float(f'{runs[peer].result / ours:.2g}'):g}×")


def main(words: list[str], sizes: list[str]) -> None:
    print(timing.hardware())
    warnings.simplefilter("ignore")
    compared = [size for size in sizes if size in COMPARED]
    with tempfile.TemporaryDirectory() as folder:
        inputs = {size: Inputs(*SIZES[size], Path(tempfile.mkdtemp(dir=folder))) for size in sizes}
        in_names = [word for word in words if word not in PARTS]
        for name, part in PARTS.items():
            is_whole = name in words or not words
            cases = [case for case in part.cases() if is_whole or any(word in case.name for word in in_names)]
            if cases:
                print(f"\n## {name}")
                timing.print_header("Call", *sizes, "Beside", *(f"Ratio, {size}" for size in compared))
            for case in cases:
                found = {size: measure(case, data, size in compared) for size, data in inputs.items()}
                peers = ", then ".join(dict.fromkeys(found[size].fastest_peer for size in compared))
                ratios = (found[size].ratio for size in compared)
                timing.print_row(case.name, *(one.time for one in found.values()), peers, *ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.everything", description=__doc__)
    parser.add_argument("words", nargs="*", help=f"the parts {', '.join(PARTS)}; or words in the names of calls")
    parser.add_argument("--sizes", nargs="+", default=list(SIZES), choices=SIZES)
    arguments = parser.parse_args()
    main(arguments.words, arguments.sizes)

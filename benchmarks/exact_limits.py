"""The memory of exact search, and how time and memory grow with the rows and the queries."""

from collections.abc import Callable
from functools import partial

import numpy as np

import nearkin
from benchmarks import data
from benchmarks.timing import in_new_process, memory, print_header, print_row, race

Load = Callable[[], np.ndarray]


def footprint(load: Load, queries: int) -> tuple[int, int, int, int]:
    """The bytes of the rows as f32, of a used index (counted and resident), and of a search beyond its result."""
    stored, asked = data.split(load(), queries)

    def used_index() -> nearkin.Index:
        index = nearkin.Index(stored)
        for _ in range(3):
            index.search(asked[:3000])
        return index

    index = memory(used_index)
    search = memory(partial(index.result.search, asked))
    beyond = search.peak - sum(array.nbytes for array in search.result)
    return 4 * stored.size, index.result.info["bytes"], index.kept, max(beyond, 0)


def cost(law: Callable[..., np.ndarray], rows: int, columns: int, queries: int) -> np.ndarray:
    """The seconds and the peak bytes of building and searching."""
    stored, asked = data.split(law(rows + queries, columns), queries)

    def work() -> None:
        nearkin.Index(stored).search(asked)

    peak = memory(work).peak
    return np.array([race({"": work}, budget=0.5)[""].seconds, peak])


def print_footprints() -> None:
    print_header("Memory", "Rows in f32", "Index", "Growth of the process", "Search, beyond its result")
    for name, load, queries in (
        ("MiniLM", data.minilm, 10_000),
        ("word vectors", data.words, 3000),
        ("gaussian 500,000 × 32", partial(data.gaussian, 520_000, 32), 20_000),
        ("uniform f64, 1,000,000 × 3", partial(data.uniform, 4_000_000, 3), 3_000_000),
    ):
        rows, counted, resident, beyond = in_new_process(footprint, load, queries)
        print_row(
            name, f"{rows / 1e6:.0f} MB", f"{counted / rows:.2f}×", f"{resident / rows:.2f}×", f"{beyond / 1e6:.0f} MB"
        )


def print_growth() -> None:
    print_header("Build and search", "10× the rows: time", "Memory", "10× the queries: time", "Memory")
    for law, rows, columns, queries in ((data.gaussian, 50_000, 128, 1000), (data.uniform, 500_000, 3, 200_000)):
        sizes = ((rows, queries), (10 * rows, queries), (rows, 10 * queries))
        base, *larger = (in_new_process(cost, law, rows, columns, queries) for rows, queries in sizes)
        growth = (f"{factor:.1f}×" for costs in larger for factor in costs / base)
        print_row(f"{law.__name__} {rows:,} × {columns}, {queries:,} queries", *growth)


def main() -> None:
    print_footprints()
    print_growth()


if __name__ == "__main__":
    main()

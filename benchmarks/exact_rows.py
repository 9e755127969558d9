"""The rows of the exact search benchmark."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from benchmarks import data


@dataclass(frozen=True)
class Row:
    group: str
    source: str
    load: Callable[[], np.ndarray]
    # How many rows are held out as queries.
    queries: int
    target: float
    metric: str = "euclidean"
    k: int = 10
    work: Literal["batch", "one at a time", "radius", "all against all", "build", "fit and search"] = "batch"
    # If so, a peer whose distances are wrong does not count.
    is_hard: bool = False
    # What everyone is held to, as `NEARKIN_ISA` names it.
    isa: str | None = None
    # Whether every query is a zero vector.
    are_zeros: bool = False

    @property
    def name(self) -> str:
        details = (self.metric, f"k = {self.k}", self.work, "zero queries" * self.are_zeros)
        details = [detail for detail in details if detail not in ("euclidean", "k = 10", "batch", "")]
        return f"{self.group}: " + ", ".join([self.source, *details]).replace("minkowski", "p = 3")


FASHION = ("Fashion-MNIST", data.fashion)
MINILM = ("MiniLM", data.minilm)
WORDS = ("word vectors", data.words)
SIFT = ("SIFT", data.sift)
PATCHES = ("patches", data.patches)
TOPICS = ("topics", data.topics)
PLACES = ("places", data.places)
BUILDING = ("building", data.building)
COMPONENTS = ("Fashion-MNIST components", data.fashion_components)


def made(law: Callable[..., np.ndarray], rows: int, columns: int) -> tuple[str, Callable[[], np.ndarray]]:
    return f"{law.__name__.replace('_', '-')} {rows:,} × {columns}", partial(law, rows, columns)


def first_rows(load: Callable[[], np.ndarray], count: int) -> np.ndarray:
    return load()[:count]


def rows() -> Iterator[Row]:
    wide = ((FASHION, 1500), (MINILM, 1500), (WORDS, 1000), (SIFT, 1000))
    for source, queries in wide:
        for metric in ("euclidean", "cosine"):
            yield Row("Wide", *source, queries, 4, metric)
    for source in (PATCHES, TOPICS):
        yield Row("Untuned", *source, 1000, 4)

    yield Row("Medium", "letter", data.letter, 5000, 3)
    yield Row("Medium", "satellite", data.satellite, 2000, 3)
    yield Row("Medium", *COMPONENTS, 3000, 3)
    for columns in (16, 32, 64):
        yield Row("Medium", *made(data.gaussian, 100_000, columns), 3000, 3)

    yield Row("Narrow", "diamonds", data.diamonds, 15_000, 3)
    yield Row("Narrow", "shuttle", data.shuttle, 15_000, 3)
    for columns, queries in ((5, 30_000), (8, 10_000), (11, 5000), (15, 5000)):
        yield Row("Narrow", *made(data.gaussian, 200_000, columns), queries, 3)

    cube = made(data.uniform, 1_500_000, 3)
    spatial = ((PLACES, 100_000), (BUILDING, 30_000), (made(data.uniform, 1_500_000, 2), 500_000), (cube, 500_000))
    for source, queries in (*spatial, (made(data.uniform, 10_500_000, 3), 500_000)):
        yield Row("Spatial", *source, queries, 3)
        yield Row("Spatial", *source, queries, 1.5, work="build")

    yield Row("Metric", *FASHION, 200, 8, "manhattan")
    yield Row("Metric", *FASHION, 200, 2, "chebyshev")
    yield Row("Metric", *COMPONENTS, 100, 2, "minkowski")
    yield Row("Metric", "Fashion-MNIST as bits", lambda: data.fashion() > 127, 2000, 2, "hamming")
    for metric in ("manhattan", "chebyshev", "minkowski"):
        yield Row("Metric", *BUILDING, 30_000, 2, metric)

    for source in (FASHION, MINILM, WORDS, SIFT, PATCHES, TOPICS):
        yield Row("Single", *source, 30, 3, work="one at a time")

    for k in (1, 100, 1000):
        yield Row("Other", *MINILM, 1000, 3, k=k)
        yield Row("Other", *BUILDING, min(30_000, 3_000_000 // k), 2, k=k)
    for source in (PATCHES, TOPICS):
        yield Row("Other", *source, 500, 3, k=1000)
    yield Row("Other", *MINILM, 1000, 2, work="radius")
    yield Row("Other", *BUILDING, 30_000, 2, work="radius")
    for source, count in ((MINILM, 12_000), (MINILM, 40_000), (PATCHES, 30_000), (TOPICS, 30_000)):
        yield Row(
            "Pairs", f"{count:,} of {source[0]}", partial(first_rows, source[1], count), 0, 12, work="all against all"
        )
    yield Row("Other", *BUILDING, 0, 2, work="all against all")
    yield Row("Other", "gaussian f64", lambda: data.gaussian(100_000, 128, np.float64), 2000, 2)

    for source in (FASHION, MINILM, SIFT, PATCHES, TOPICS):
        yield Row("Cold", *source, 1000, 5, work="fit and search")
    for source in (COMPONENTS, made(data.gaussian, 200_000, 8), PLACES):
        yield Row("Cold", *source, 1000, 2, work="fit and search")

    for law in (data.duplicated, data.heavy_tailed, data.lopsided):
        for columns, queries in ((3, 3000), (64, 1000)):
            yield Row("Hard", *made(law, 100_000, columns), queries, 1, is_hard=True)

    for rows, columns, queries in ((4200, 5000, 200), (2200, 20_000, 200), (1100, 50_000, 100)):
        yield Row("Very wide", *made(data.gaussian, rows, columns), queries, 1)

    yield Row("Ties", "10 columns of 50 levels, one-hot", partial(data.one_hot, 50_500, 500), 500, 1)
    yield Row("Ties", "a level for each row, one-hot", partial(np.eye, 3000, dtype=np.float32), 500, 1)
    for metric in ("euclidean", "cosine"):
        yield Row("Ties", *made(data.unit_vectors, 50_200, 128), 200, 1, metric, are_zeros=True)
    for columns in (20, 64):
        yield Row("Ties", *made(data.binary, 20_200, columns), 200, 1, "chebyshev")

    for isa in ("avx2", "avx-vnni"):
        for source in (FASHION, MINILM, WORDS, SIFT, PATCHES, TOPICS):
            yield Row(isa.upper(), *source, 500, 4, isa=isa)

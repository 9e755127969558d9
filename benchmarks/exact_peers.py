"""The libraries that exact search is compared with, each behind the same two calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import faiss
import napf
import numpy as np
import pykdtree.kdtree
import scipy.spatial
import sklearn.neighbors
import sklearnex.neighbors

from benchmarks.timing import THREADS

EXPONENTS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf, "minkowski": 3}


@dataclass(frozen=True)
class Built:
    # The distances of each query's k nearest rows, raised to `power`.
    nearest: Callable[[np.ndarray, int], np.ndarray]
    # Each query's rows within a radius, as a list or as FAISS's offsets.
    within: Callable[[np.ndarray, float], Any] | None = None
    power: int = 1


@dataclass(frozen=True)
class Peer:
    name: str
    build: Callable[[np.ndarray, str], Built]
    metrics: tuple[str, ...] = tuple(EXPONENTS)
    is_tree: bool = False
    # Turns rows into what the peer takes. This is not timed.
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray


def scikit(module: Any, algorithm: str) -> Callable[[np.ndarray, str], Built]:
    def build(rows: np.ndarray, metric: str) -> Built:
        options = {"p": EXPONENTS[metric]} if metric == "minkowski" else {}
        index = module.NearestNeighbors(algorithm=algorithm, metric=metric, n_jobs=THREADS, **options).fit(rows)
        return Built(lambda queries, k: index.kneighbors(queries, k)[0], lambda *ask: index.radius_neighbors(*ask)[1])

    return build


def faiss_flat(rows: np.ndarray, metric: str) -> Built:
    kinds = {"euclidean": "L2", "manhattan": "L1", "chebyshev": "Linf", "minkowski": "Lp"}
    index = faiss.IndexFlat(rows.shape[1], getattr(faiss, f"METRIC_{kinds[metric]}"))
    index.metric_arg = EXPONENTS["minkowski"]
    index.add(rows)
    power = 1 if metric == "chebyshev" else EXPONENTS[metric]
    return Built(lambda *ask: index.search(*ask)[0], lambda rows, r: index.range_search(rows, r**power)[0], power)


def panorama(levels: int) -> Callable[[np.ndarray, str], Built]:
    def build(rows: np.ndarray, _: str) -> Built:
        columns = rows.shape[1]
        rotation = faiss.PCAMatrix(columns, columns)
        rotation.train(rows[:: max(1, len(rows) // 20_000)])
        index = faiss.IndexPreTransform(rotation, faiss.IndexFlatL2Panorama(columns, levels, 512))
        index.add(rows)
        return Built(lambda *ask: index.search(*ask)[0], power=2)

    return build


def as_f32(rows: np.ndarray) -> np.ndarray:
    return rows.astype(np.float32, copy=False)


def faiss_bits(rows: np.ndarray, _: str) -> Built:
    index = faiss.IndexBinaryFlat(8 * rows.shape[1])
    index.add(rows)
    return Built(lambda queries, k: index.search(queries, k)[0] / index.d)


def scipy_tree(rows: np.ndarray, metric: str) -> Built:
    # The sliding midpoint builds faster than the default median, and searches at least as fast.
    tree, options = scipy.spatial.KDTree(rows, 16, balanced_tree=False), {"p": EXPONENTS[metric], "workers": THREADS}
    return Built(lambda *ask: tree.query(*ask, **options)[0], lambda *ask: tree.query_ball_point(*ask, **options))


def pykd_tree(rows: np.ndarray, _: str) -> Built:
    tree = pykdtree.kdtree.KDTree(rows)
    return Built(lambda queries, k: tree.query(queries, k, sqr_dists=True)[0], power=2)


def nanoflann(rows: np.ndarray, metric: str) -> Built:
    power = EXPONENTS[metric]
    tree = napf.KDT(rows, metric=power, nthread=THREADS)
    return Built(
        lambda *ask: tree.knn_search(*ask)[0], lambda rows, r: tree.radius_search(rows, r**power, True)[0], power
    )


PEERS = (
    Peer("pykdtree", pykd_tree, ("euclidean",), is_tree=True),
    Peer("nanoflann", nanoflann, ("euclidean", "manhattan"), is_tree=True),
    Peer("SciPy", scipy_tree, is_tree=True),
    Peer("sklearnex", scikit(sklearnex.neighbors, "brute")),
    Peer("FAISS", faiss_flat, prepare=as_f32),
    Peer("FAISS binary", faiss_bits, ("hamming",), prepare=lambda rows: np.packbits(rows != 0, axis=1)),
    Peer("scikit-learn", scikit(sklearn.neighbors, "brute"), (*EXPONENTS, "hamming")),
    Peer("sklearnex tree", scikit(sklearnex.neighbors, "kd_tree"), ("euclidean",), is_tree=True),
    Peer("scikit-learn tree", scikit(sklearn.neighbors, "kd_tree"), is_tree=True),
)
# FAISS's scan that stops early, after PCA. It takes queries one by one, so it runs in the rows of single queries.
PANORAMAS = tuple(Peer(f"Panorama, {levels} levels", panorama(levels), prepare=as_f32) for levels in (4, 8, 16))

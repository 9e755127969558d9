"""Exact search on shapes that have a way of their own: counts, sets, tiny indexes, ties, and the first query.

python -m benchmarks.exact_shapes [PART ...]      counts, sets, tiny, ties, first; or all

The ties need apt-get to fetch r-cran-kernlab, which is unpacked and not installed.
"""

import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import joblib
import numpy as np
import scipy.spatial
import sklearn.neighbors
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.model_selection import GridSearchCV

import nearkin
from benchmarks import data
from benchmarks.everything.inputs import SIZES, Inputs
from benchmarks.timing import THREADS, against, duration, hardware, print_header, print_row, race, timed
from nearkin import neighbors

Work = Callable[[], Any]


def compare(name: str, target: float, ours: Work, peers: dict[str, Work], calls: int = 1) -> tuple[Any, Any]:
    """Prints a row against the fastest peer, and returns both results."""
    times = race({"nearkin": ours} | peers, rounds=9, budget=0.4)
    own, peer = times.pop("nearkin"), min(times, key=lambda peer: times[peer].seconds)
    cells = duration(own.seconds / calls), peer, duration(times[peer].seconds / calls)
    print_row(name, *cells, *against(times[peer].seconds / own.seconds, target))
    return own.result, times[peer].result


def pairs_on_threads(tree: Any, queries: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """SciPy walks two trees together, on one thread. So each thread gets a slab of the queries."""
    slabs = np.array_split(queries[np.argsort(queries[:, 0])], THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return sum(pool.map(lambda slab: scipy.spatial.KDTree(slab).count_neighbors(tree, radii), slabs))


def counts() -> None:
    for name, rows in ("places", data.places()), ("building", data.building()), ("diamonds", data.diamonds()):
        rows, queries = data.split(rows.astype(np.float64), 10_000)
        ours, theirs = neighbors.KDTree(rows), scipy.spatial.KDTree(rows)
        # Off the distances themselves, where SciPy's rounding differs.
        radii = np.median(ours.query(queries[:99], len(rows) // 10)[0], axis=0) * (1 + 1e-7)
        for about in 10, 1000, len(radii):
            found = compare(
                f"{name}, counts of about {about:,}",
                3,
                partial(ours.query_radius, queries, radii[about - 1], count_only=True),
                {
                    "SciPy": partial(
                        theirs.query_ball_point, queries, radii[about - 1], workers=THREADS, return_length=True
                    )
                },
            )
            np.testing.assert_array_equal(*found)
        radii = np.geomspace(radii[9], radii[-1], 10)
        found = compare(
            f"{name}, pairs within 10 radii",
            3,
            partial(ours.two_point_correlation, queries, radii),
            {"SciPy": partial(pairs_on_threads, theirs, queries, radii)},
        )
        np.testing.assert_array_equal(*found)


@data.cached
def fingerprints() -> np.ndarray:
    """The triples of letters in WordNet's definitions, hashed to 2,048 bits as a molecule's fragments are. Packed."""
    hasher = HashingVectorizer(analyzer="char", ngram_range=(3, 3), n_features=2048, binary=True, norm=None)
    return np.packbits(hasher.transform(data.glosses()).astype(bool).toarray(), axis=1)


def sets() -> None:
    """FAISS gets packed bits, and has only the Hamming distance for them."""
    for name, rows in (
        ("fingerprints", np.unpackbits(fingerprints(), axis=1) > 0),
        ("Fashion-MNIST", data.fashion() > 127),
    ):
        rows, queries = data.split(rows, 1000)
        theirs = faiss.IndexBinaryFlat(rows.shape[1])
        theirs.add(np.packbits(rows, axis=1))
        for metric in "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule":
            ours = neighbors.NearestNeighbors(n_neighbors=10, metric=metric).fit(rows)
            (distances, _), _ = compare(
                f"{name}, {len(rows):,} × {rows.shape[1]:,}, {metric}",
                1,
                partial(ours.kneighbors, queries),
                {"FAISS, Hamming": partial(theirs.search, np.packbits(queries, axis=1), 10)},
            )
            np.testing.assert_allclose(distances[0], np.sort(cdist(queries[:1], rows, metric)[0])[:10], atol=1e-12)


def tiny() -> None:
    def by_nearkin(rows: np.ndarray) -> Callable[[np.ndarray], Any]:
        return partial(nearkin.Index(rows).search, k=10)

    def by_faiss(rows: np.ndarray) -> Callable[[np.ndarray], Any]:
        index = faiss.IndexFlatL2(rows.shape[1])
        index.add(rows)
        return partial(index.search, k=10)

    def by_scikit(rows: np.ndarray) -> Callable[[np.ndarray], Any]:
        return sklearn.neighbors.NearestNeighbors(n_neighbors=10).fit(rows).kneighbors

    def repeated(build: Any, rows: np.ndarray, queries: np.ndarray, is_fresh: bool) -> Work:
        call = (lambda: build(rows)(queries)) if is_fresh else partial(build(rows), queries)
        return partial(timeit.timeit, call, number=calls)

    for columns in 4, 16, 96, 768:
        for count, is_fresh in (1, False), (20, False), (1000, False), (20, True):
            rows, queries = data.split(data.gaussian(200 + count, columns), count)
            calls = 100 if count < 1000 else 3
            ours, *theirs = (repeated(build, rows, queries, is_fresh) for build in (by_nearkin, by_faiss, by_scikit))
            name = f"200 × {columns}, {'build and ' * is_fresh}{count:,} {'query' if count == 1 else 'queries'}"
            compare(name, 1, ours, dict(zip(("FAISS", "scikit-learn"), theirs, strict=True)), calls)


@data.cached
def spambase() -> np.ndarray:
    """The UCI table, with the class in the last column. Most of its cells are 0, and many rows repeat."""
    import rdata

    with data.unpacked("r-cran-kernlab") as files:
        table = rdata.read_rda(next(files.glob("**/spam.rda")), default_encoding="ascii")["spam"]
    return table.assign(type=table.type.cat.codes).to_numpy(float)


def ties() -> None:
    X, y = np.ascontiguousarray(spambase()[:, :-1]), spambase()[:, -1].astype(int)
    grid = {"n_neighbors": list(range(1, 16)), "weights": ["uniform", "distance"]}
    for name, rows in ("as it is", X), ("z-scored", data.z_scored(X)):
        ours, theirs = compare(
            f"`KNeighborsClassifierCV`, spambase {name}, 4,601 × 57",
            50,
            partial(neighbors.KNeighborsClassifierCV(**grid, cv=5).fit, rows, y),
            {
                "`GridSearchCV`": partial(
                    GridSearchCV(sklearn.neighbors.KNeighborsClassifier(), grid, cv=5).fit, rows, y
                )
            },
        )
        # scikit-learn breaks ties by row order.
        np.testing.assert_allclose(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)), atol=0.01)


def first() -> None:
    """Loading a model, and what its first prediction and an index's first queries take with and without `prepare`."""
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(*SIZES["large"], Path(folder))
        ours = partial(nearkin.load, inputs.nk("model"))
        theirs = partial(joblib.load, inputs.saved("joblib", partial(joblib.dump, inputs.sklearn_model)))
        row = inputs.new[:1].drop(columns="late")
        compare("`load`, a model of 32,000 rows", 1, ours, {"joblib": theirs})
        compare(
            "The same, and a first prediction",
            1,
            lambda: ours().predict(row),
            {"joblib": lambda: theirs().predict(row)},
        )

    print_header("300 queries, one at a time", "`prepare`", "Slowest query", "All")
    rows, queries = data.split(data.fashion(), 300)
    for is_prepared in False, True:
        index = nearkin.Index(rows)
        preparing = duration(timed(index.prepare).seconds) if is_prepared else "Not called"
        times = [timeit.timeit(partial(index.search, query), number=1) for query in queries]
        print_row("Fashion-MNIST", preparing, duration(max(times)), duration(sum(times)))


PARTS = {part.__name__: part for part in (counts, sets, tiny, ties, first)}

if __name__ == "__main__":
    print(hardware())
    for wanted in sys.argv[1:] or PARTS:
        print_header("Work", "nearkin", "Fastest peer", "Its time", "Ratio", "Target")
        PARTS[wanted]()

"""`nearkin.neighbors` against `sklearn.neighbors`, changing only the import.

python -m benchmarks.estimators [WORD ...]      the rows whose names contain a word, or all
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn.impute
import sklearn.neighbors
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import minmax_scale

import nearkin.neighbors
from benchmarks import data, timing


class Row(NamedTuple):
    name: str
    target: float
    # Takes either module, and returns the call to time.
    prepare: Callable[[ModuleType], Callable[[], Any]]
    # The results are numbers that must agree this closely.
    tolerance: float = 1e-6
    calls: int = 1


@cache
def tf_idf(stop_words: str | None) -> tuple[Any, Any]:
    rows = TfidfVectorizer(stop_words=stop_words).fit_transform(data.glosses())
    order = np.random.default_rng(0).permutation(rows.shape[0])
    return rows[np.sort(order[1000:])], rows[order[:1000]]


def text_search(metric: str, stop_words: str | None = None) -> Callable[[ModuleType], Callable[[], Any]]:
    def prepare(module: ModuleType) -> Callable[[], Any]:
        rows, queries = tf_idf(stop_words)
        # scikit-learn's sparse cosine search uses more than one core only when asked.
        search = module.NearestNeighbors(n_neighbors=10, metric=metric, n_jobs=timing.THREADS).fit(rows)
        return lambda: search.kneighbors(queries)[0]

    return prepare


def one_row(as_frame: bool) -> Callable[[ModuleType], Callable[[], Any]]:
    def prepare(module: ModuleType) -> Callable[[], Any]:
        X, y = load_wine(return_X_y=True, as_frame=as_frame)
        classifier, rows = module.KNeighborsClassifier().fit(X, y), [X[row : row + 1] for row in range(len(X))]
        return lambda: [classifier.predict(row) for row in rows]

    return prepare


@data.cached
def labelled_letters() -> np.ndarray:
    """The UCI letter table, with the letter's number in the first column."""
    import rdata

    with data.unpacked("r-cran-mlbench") as files:
        table = rdata.read_rda(next(files.glob("**/LetterRecognition.rda")), default_encoding="ascii")
    return table["LetterRecognition"].assign(lettr=lambda letters: letters.lettr.cat.codes).to_numpy(float)


def choosing_k(module: ModuleType) -> Callable[[], Any]:
    X, y = labelled_letters()[:, 1:], labelled_letters()[:, 0].astype(int)
    grid = {"n_neighbors": list(range(1, 16)), "weights": ["uniform", "distance"]}
    if module is nearkin.neighbors:
        search = module.KNeighborsClassifierCV(**grid, cv=5)
    else:
        search = GridSearchCV(module.KNeighborsClassifier(), grid, cv=5)
    return lambda: search.fit(X, y).cv_results_["mean_test_score"]


def on_gaussian(work: Callable[[ModuleType, Any, Any], Any], rows: int, columns: int) -> Callable[..., Any]:
    def prepare(module: ModuleType) -> Callable[[], Any]:
        X = data.gaussian(rows, columns, np.float64)
        return lambda: work(module, X, (X[:, 0] > 0).astype(int) + (X[:, 1] > 0))

    return prepare


def imputing(module: ModuleType) -> Callable[[], Any]:
    X = data.gaussian(20_000, 20, np.float64)
    X = np.where(np.random.default_rng(1).random(X.shape) < 0.15, np.nan, X)
    return lambda: getattr(module, "KNNImputer", sklearn.impute.KNNImputer)().fit_transform(X)


def density(columns: int, **options: Any) -> Callable[[ModuleType], Callable[[], Any]]:
    def prepare(module: ModuleType) -> Callable[[], Any]:
        X = data.gaussian(10_000, columns, np.float64)
        return lambda: module.KernelDensity(**options).fit(X).score_samples(X)

    return prepare


def mixed_search(module: ModuleType) -> Callable[[], Any]:
    """Twelve numbers and eight categories. scikit-learn gets them scaled and one-hot, where Manhattan is Gower."""
    random = np.random.default_rng(0)
    numbers = minmax_scale(random.lognormal(0, 0.5, (100_000, 12)))
    categories = {f"kind {levels}": random.choice(list("abcdefghij")[:levels], 100_000) for levels in range(2, 10)}
    table = pd.DataFrame(numbers).add_prefix("number ").assign(**categories)
    if module is nearkin.neighbors:
        return lambda: module.NearestNeighbors(n_neighbors=10, metric="gower").fit(table).kneighbors(table[:2000])[0]
    X = np.ascontiguousarray(np.hstack([numbers, pd.get_dummies(table[list(categories)]) / 2]) / 20)
    return lambda: module.NearestNeighbors(n_neighbors=10, metric="manhattan").fit(X).kneighbors(X[:2000])[0]


def rows() -> Iterator[Row]:
    yield Row("TF-IDF, cosine, 1,000 queries", 10, text_search("cosine"))
    yield Row("TF-IDF without stop words, cosine", 10, text_search("cosine", "english"))
    yield Row("TF-IDF, Euclidean", 2, text_search("euclidean"))
    yield Row("`predict` of one row, 178-row array", 10, one_row(False), calls=178)
    yield Row("`predict` of one row, 178-row frame", 10, one_row(True), calls=178)
    # The letters are small integers, so many rows tie, and scikit-learn breaks ties by row order.
    yield Row("`KNeighborsClassifierCV` against `GridSearchCV`, letter", 50, choosing_k, tolerance=0.01)
    yield Row("`KNNImputer`, 20,000 × 20, 15% missing", 20, imputing)
    for columns in 1, 3, 10:
        yield Row(f"`KernelDensity`, 10,000 × {columns}", 20, density(columns))
    yield Row(
        "`KernelDensity`, 10,000 × 2, Epanechnikov, h = 0.3", 20, density(2, kernel="epanechnikov", bandwidth=0.3)
    )
    yield Row("Gower, 100,000 × 20, 2,000 queries", 10, mixed_search)
    for name, size, work in [
        ("Fit and `predict_proba`", (20_000, 32), lambda m, X, y: m.KNeighborsClassifier().fit(X, y).predict_proba(X)),
        ("Fit and regress", (200_000, 3), lambda m, X, y: m.KNeighborsRegressor().fit(X, y).predict(X)),
        ("`LocalOutlierFactor`", (20_000, 8), lambda m, X, y: m.LocalOutlierFactor().fit(X).negative_outlier_factor_),
        ("`radius_neighbors_graph`", (100_000, 3), lambda m, X, y: m.radius_neighbors_graph(X, 0.1).indices.sum()),
        ("`NearestCentroid`", (100_000, 64), lambda m, X, y: m.NearestCentroid().fit(X, y).predict(X)),
        (
            "Jaccard graph",
            (3_000, 256),
            lambda m, X, y: m.kneighbors_graph(X > 1, 5, metric="jaccard", mode="distance").data,
        ),
    ]:
        yield Row(f"{name}, {size[0]:,} × {size[1]}", 2, on_gaussian(work, *size))


def main(words: list[str]) -> None:
    print(timing.hardware())
    timing.print_header("Work", "scikit-learn", "nearkin", "Ratio", "Target")
    for row in rows():
        if words and not any(word.lower() in row.name.lower() for word in words):
            continue
        entrants = {"theirs": row.prepare(sklearn.neighbors), "ours": row.prepare(nearkin.neighbors)}
        theirs, ours = timing.race(entrants).values()
        np.testing.assert_allclose(ours.result, theirs.result, rtol=0, atol=row.tolerance)
        times = (timing.duration(run.seconds / row.calls) for run in (theirs, ours))
        timing.print_row(row.name, *times, *timing.against(theirs.seconds / ours.seconds, row.target))


if __name__ == "__main__":
    main(sys.argv[1:])

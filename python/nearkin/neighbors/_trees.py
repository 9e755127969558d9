"""The neighbour queries of scikit-learn's `KDTree` and `BallTree`."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from nearkin._arrays import Floats, Matrix, Positions, as_matrix, check_count
from nearkin.neighbors._metrics import VALID_METRICS, MetricLike, resolve_metric
from nearkin.neighbors._space import Space, as_radii, ragged


class Tree:
    valid_metrics: ClassVar[list[str]] = [name for name in VALID_METRICS["brute"] if name != "precomputed"]

    def __init__(self, X: ArrayLike, leaf_size: int = 40, metric: MetricLike = "minkowski", **kwargs: Any) -> None:
        check_count(leaf_size, "leaf_size")
        if metric == "precomputed":
            raise ValueError(f"{type(self).__name__} needs rows. For precomputed distances, use NearestNeighbors.")
        self._space = Space(check_array(X, ensure_all_finite=False), resolve_metric(metric, None, kwargs))

    @property
    def data(self) -> Floats:
        """A copy of the rows."""
        return np.array(self._space.rows, dtype=np.float64)

    def query(
        self,
        X: ArrayLike,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """The distances and positions of each query's k nearest rows, always sorted. The last three are hints."""
        distances, positions = self._space.nearest(_as_queries(X), check_count(k, "k"))
        return (distances, positions) if return_distance else positions

    def query_radius(
        self,
        X: ArrayLike,
        r: ArrayLike,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """The positions, and then the distances, of the rows at `r` or less: a number, or one for each query.

        They are always sorted by distance. With `count_only`, just how many there are.
        """
        if count_only and return_distance:
            raise ValueError("count_only and return_distance cannot both be True.")
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        if count_only and np.size(r) == 1:
            return self._space.count_within(_as_queries(X), as_radii(r).ravel())[:, 0]
        graph = self._space.within(_as_queries(X), r)
        if count_only:
            return np.diff(graph.indptr).astype(np.intp, copy=False)
        positions = ragged(graph.indices.astype(np.intp, copy=False), graph.indptr)
        return (positions, ragged(graph.data, graph.indptr)) if return_distance else positions

    def two_point_correlation(self, X: ArrayLike, r: ArrayLike, dualtree: bool = False) -> Positions:
        """For each radius, the number of pairs of a query and a row that are no farther apart."""
        radii, places = np.unique(np.atleast_1d(np.asarray(r, dtype=np.float64)), return_inverse=True)
        pairs: Positions = self._space.count_within(_as_queries(X), radii).sum(axis=0)[places]
        return pairs


def _as_queries(X: ArrayLike) -> Matrix:
    return as_matrix(X, vector_is_row=True)


class KDTree(Tree):
    """An index with the queries of scikit-learn's `KDTree`. It picks its own structure, and takes every metric."""


class BallTree(Tree):
    """An index with the queries of scikit-learn's `BallTree`. It picks its own structure, and takes every metric."""

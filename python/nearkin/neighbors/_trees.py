"""The queries of scikit-learn's `KDTree` and `BallTree`."""

from functools import cached_property
from math import exp
from typing import Any, ClassVar

import numpy as np
import sklearn.neighbors
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from nearkin import _core
from nearkin._arrays import Floats, Matrix, Positions, aligned, as_matrix, check_count
from nearkin.neighbors._boundary import Smoothing
from nearkin.neighbors._engines import DenseRows
from nearkin.neighbors._inputs import check_sample_weight
from nearkin.neighbors._kernels import KERNELS, log_volume
from nearkin.neighbors._metrics import VALID_METRICS, MetricLike, resolve_metric
from nearkin.neighbors._space import Space, as_radii, ragged


class Tree:
    valid_metrics: ClassVar[list[str]] = [name for name in VALID_METRICS["brute"] if name != "precomputed"]

    # They describe the nodes of scikit-learn's own trees.
    get_arrays = get_n_calls = get_tree_stats = reset_n_calls = idx_array = node_bounds = node_data = property()

    def __init__(
        self,
        X: ArrayLike,
        leaf_size: int = 40,
        metric: MetricLike = "minkowski",
        sample_weight: ArrayLike | None = None,
        **kwargs: Any,
    ) -> None:
        check_count(leaf_size, "leaf_size")
        if metric == "precomputed":
            raise ValueError(f"{type(self).__name__} needs rows. For precomputed distances, use NearestNeighbors.")
        self._space = Space(check_array(X, ensure_all_finite=False), resolve_metric(metric, None, kwargs))
        self._weights = None if sample_weight is None else check_sample_weight(sample_weight, self._space.size)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unbuilt, (type(self),), {name: value for name, value in vars(self).items() if name != "_density"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @property
    def sample_weight(self) -> Floats | None:
        """What each row counts for in `kernel_density`."""
        return self._weights

    @property
    def sum_weight(self) -> float:
        """The rows' total weight."""
        return float(self._space.size if self._weights is None else self._weights.sum())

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
        pairs = _core.count_pairs(self._space.query(_as_queries(X)), radii.tolist())
        return np.array(pairs, dtype=np.int64)[places]

    def kernel_density(
        self,
        X: ArrayLike,
        h: float,
        kernel: str = "gaussian",
        atol: float = 0,
        rtol: float = 1e-8,
        breadth_first: bool = True,
        return_log: bool = False,
    ) -> Floats:
        """For each query, the sum over the rows of a normalised kernel of bandwidth `h`, within `atol` plus `rtol`."""
        if kernel not in KERNELS:
            raise ValueError(f"kernel = '{kernel}' not recognized. Use one of: {', '.join(KERNELS)}.")
        if not 0 < h < np.inf:
            raise ValueError(f"The bandwidth h must be a number above 0. Got {h!r} instead.")
        queries = _as_queries(X)
        volume = log_volume(kernel, h, queries.shape[1])
        smoothing = Smoothing(kernel, h, atol * exp(min(volume, 700)), rtol)
        query, weights = self._space.query(queries), None if self._weights is None else aligned(self._weights)
        if self._density is None:
            sums = _core.log_kernel_sums(query, weights, smoothing)
        else:
            sums = self._density.log_sums(query.queries, smoothing)
        return np.asarray(sums - volume if return_log else np.exp(sums - volume))

    @cached_property
    def _density(self) -> _core.DensityTree | None:
        engine = self._space.engine
        if not isinstance(engine, DenseRows) or self._space.metric.name == "sqeuclidean":
            return None
        return _core.DensityTree.of(engine.index, None if self._weights is None else aligned(self._weights))


def _unbuilt(kind: type[Tree]) -> Tree:
    return kind.__new__(kind)


def _as_queries(X: ArrayLike) -> Matrix:
    return as_matrix(X, vector_is_row=True)


class KDTree(Tree, sklearn.neighbors.KDTree):
    """An index with the queries of scikit-learn's `KDTree`. It picks its own structure, and takes every metric."""


class BallTree(Tree, sklearn.neighbors.BallTree):
    """An index with the queries of scikit-learn's `BallTree`. It picks its own structure, and takes every metric."""

"""The searches that a fitted estimator offers."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config

from nearkin._arrays import Floats, Positions, check_count
from nearkin.neighbors._base import NeighborsBase
from nearkin.neighbors._boundary import Rule
from nearkin.neighbors._space import ragged


class KNeighborsMixin(NeighborsBase):
    n_neighbors: Any

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and positions of each query's nearest training rows, ordered by distance and then position.

        With `X=None` every training row is a query, and leaves itself out.
        """
        distances, positions = self._nearest(X, n_neighbors)
        return (distances, positions) if return_distance else positions

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """`kneighbors` as a CSR matrix of ones or, with `mode="distance"`, of distances."""
        self._check_fitted()
        _check_mode(mode)
        return self._graph(*self._nearest(X, n_neighbors), mode)

    def _graph_of_rows(self, n_neighbors: int, mode: str) -> Any:
        """`kneighbors_graph` of the training rows, each of which may find itself."""
        self._check_fitted()
        _check_mode(mode)
        k = self._count(np.empty((self.n_samples_fit_, 0)), n_neighbors)
        return self._graph(*self._space.nearest_to_rows(k, self._threads), mode)

    def _graph(self, distances: Floats, positions: Positions, mode: str) -> Any:
        queries, k = positions.shape
        arrays = distances.ravel(), positions.ravel(), np.arange(queries + 1) * k
        return _as_graph(arrays, (queries, self.n_samples_fit_), mode)

    def _nearest(self, X: Any, n_neighbors: int | None) -> tuple[Floats, Positions]:
        X = self._check_queries(X)
        return self._space.nearest(X, self._count(X, n_neighbors), self._threads)

    def _default_count(self) -> Any:
        return self.n_neighbors

    def _rule(self, X: Any) -> Rule:
        return Rule(k=self._count(X))

    def _count(self, X: Any, n_neighbors: int | None = None) -> int:
        k = check_count(self._default_count() if n_neighbors is None else n_neighbors, "n_neighbors")
        rows = self._space.findable
        if k + (X is None) > rows:
            relation, queries = ("<", rows) if X is None else ("<=", X.shape[0])
            raise ValueError(
                f"Expected n_neighbors {relation} n_samples_fit, "
                f"but n_neighbors = {k}, n_samples_fit = {rows}, n_samples = {queries}"
            )
        return k


class RadiusNeighborsMixin(NeighborsBase):
    radius: float

    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """The distances and positions of the training rows at `radius` or less, as one array for each query.

        They are in order of position, or of distance with `sort_results`. `radius` is a number, or one for each query.
        With `X=None` every training row is a query, and leaves itself out.
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        graph = self._within(X, radius, sort_results)
        positions = ragged(graph.indices.astype(np.intp, copy=False), graph.indptr)
        return (ragged(graph.data, graph.indptr), positions) if return_distance else positions

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """`radius_neighbors` as a CSR matrix of ones or, with `mode="distance"`, of distances."""
        self._check_fitted()
        _check_mode(mode)
        graph = self._within(X, radius, sort_results and mode == "distance")
        return _as_graph((graph.data, graph.indices, graph.indptr), graph.shape, mode)

    def _within(self, X: Any, radius: Any, by_distance: bool) -> Any:
        X = self._check_queries(X)
        graph = self._space.within(X, self.radius if radius is None else radius, self._threads)
        if not by_distance:
            graph.sort_indices()
        return graph


def _check_mode(mode: str) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" instead')


def _as_graph(arrays: tuple[Floats, Positions, Positions], shape: tuple[int, int], mode: str) -> Any:
    # The matrix class narrows the indices to 32 bits where they fit, which SciPy's graph routines need.
    graph = sparse.csr_matrix(arrays, shape=shape)
    if mode == "connectivity":
        graph.data.fill(1)
    return sparse.csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph

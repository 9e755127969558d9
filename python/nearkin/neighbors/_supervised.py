"""What the classifiers and regressors have in common: targets, and weighing the neighbours' votes."""

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils.validation import validate_data

from nearkin import _core
from nearkin._arrays import Floats
from nearkin.neighbors._base import NeighborsBase
from nearkin.neighbors._engines import Query
from nearkin.neighbors._inputs import ROW_FORMAT
from nearkin.neighbors._space import ragged
from nearkin.neighbors._training import Fitted

Weights: TypeAlias = str | Callable[[Any], Any] | None
# An integer is a number of neighbours, and a float is a radius.
Reach: TypeAlias = int | float


def weighting_name(weights: Any) -> str:
    """The extension's name for one of scikit-learn's."""
    return "uniform" if weights is None else "inverse" if weights == "distance" else str(weights)


def tally(fitted: Fitted, X: Any, kind: str, reach: Reach, weights: Weights, threads: int | None) -> NDArray[Any]:
    """The result of the voters' method `kind`. With a function as `weights`, the kind must be "scores"."""

    def by_name(query: Query) -> list[Any]:
        return [getattr(fitted.voters, kind)(query, [(reach, weighting_name(weights))])]

    def by_function(query: Query) -> list[Any]:
        ballots = _core.Ballots(query, reach)
        return [fitted.voters.weighted_scores(ballots, _call_weights(weights, ballots, reach))]

    result: NDArray[Any] = fitted.space.map(X, by_function if callable(weights) else by_name, threads)[0]
    return result


def _call_weights(function: Any, ballots: _core.Ballots, reach: Reach) -> Floats:
    """The function sees what `kneighbors` or `radius_neighbors` would return."""
    distances, offsets = ballots.distances()
    if isinstance(reach, int):
        given = distances.reshape(-1, reach)
        weights = np.asarray(function(given), dtype=np.float64)
        matches = weights.shape == given.shape
    else:
        parts = [np.atleast_1d(part) for part in function(ragged(distances, offsets))]
        matches = list(map(len, parts)) == np.diff(offsets).tolist()
        weights = np.concatenate(parts).astype(np.float64)
    if not matches:
        raise ValueError("The weights function must return one weight for each distance, in the same shape.")
    return weights.ravel()


class SupervisedBase(NeighborsBase):
    weights: Any

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Indexes a copy of the rows. A row's weight multiplies its vote, and zero removes the row."""
        self._fit(X, y, sample_weight)
        return self

    def _check_data(self, X: Any, y: Any, reset: bool) -> tuple[Any, Any]:
        X, y = validate_data(self, X, y, reset=reset, multi_output=True, ensure_all_finite=False, **ROW_FORMAT)
        y = self._check_targets(y.toarray() if sparse.issparse(y) else y)
        if reset:
            self._target_shape = y.shape[1:]
        elif y.shape[1:] != self._target_shape:
            raise ValueError(f"y has shape {y.shape}, which does not match the outputs of the earlier batches.")
        return X, y.reshape(len(y), -1).copy()

    def _check_targets(self, y: NDArray[Any]) -> NDArray[Any]:
        return y

    def _weighting(self) -> Weights:
        weights: Weights = self.weights
        return weights

    def _reach(self, X: Any) -> Reach:
        raise NotImplementedError

    def _tally(self, X: Any, kind: str) -> NDArray[Any]:
        """X has been checked."""
        return tally(self._training.fitted(), X, kind, self._reach(X), self._weighting(), self._threads)

    def _no_votes(self) -> ValueError:
        return ValueError(
            "All neighbors of some sample is getting zero weights. "
            "Please modify 'weights' to avoid this case if you are using a user-defined function."
        )

"""What the classifiers and regressors have in common: targets, and weighing the neighbours' votes."""

from collections.abc import Callable
from inspect import signature
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils.validation import validate_data

from nearkin import _core
from nearkin._arrays import Floats
from nearkin.neighbors._base import NeighborsBase
from nearkin.neighbors._boundary import Query, Rule
from nearkin.neighbors._inputs import ROW_FORMAT
from nearkin.neighbors._space import ragged
from nearkin.neighbors._training import Fitted

Weights: TypeAlias = str | Callable[[Any], Any] | None
Fit = TypeVar("Fit", bound=Callable[..., Any])


def weighted(rule: Rule, weights: Any) -> Rule:
    """The rule under one of scikit-learn's names for a weighting."""
    return Rule(rule.k, rule.radius, "uniform" if weights is None else "inverse" if weights == "distance" else weights)


def tally(fitted: Fitted, X: Any, kind: str, rule: Rule, weights: Weights, threads: int | None) -> NDArray[Any]:
    """`kind` is "predictions" or "scores". With a function as `weights`, it must be "scores"."""

    def by_name(query: Query) -> list[Any]:
        return [getattr(fitted.indexed_targets, kind)(query, [weighted(rule, weights)])]

    def by_function(query: Query) -> list[Any]:
        found = _core.Neighborhoods(query, rule)
        return [fitted.indexed_targets.weighted_scores(found, _call_weights(weights, found, rule))]

    result: NDArray[Any] = fitted.space.map(X, by_function if callable(weights) else by_name, threads)[0]
    return result


def _call_weights(function: Any, found: _core.Neighborhoods, rule: Rule) -> Floats:
    """The function sees what `kneighbors` or `radius_neighbors` would return."""
    if rule.k is not None:
        given = found.distances().reshape(-1, rule.k)
        returned = function(given)
        weights = np.ones(given.shape) if returned is None else np.asarray(returned, dtype=np.float64)
        matches = weights.shape == given.shape
    else:
        sizes = found.sizes()
        parts = [np.atleast_1d(part) for part in function(ragged(found.distances(), np.r_[0, sizes.cumsum()]))]
        matches = list(map(len, parts)) == sizes.tolist()
        weights = np.concatenate(parts).astype(np.float64)
    if not matches:
        raise ValueError("The weights function must return one weight for each distance, in the same shape.")
    return weights.ravel()


def _unannounced_weights(fit: Fit) -> Fit:
    """Bagging draws its rows by `sample_weight` if it finds that in the signature, and takes a weight for so many
    copies. Here a weight multiplies a vote, so it must draw them by position, as it does for scikit-learn's classes.
    """
    whole = signature(fit)
    shown = [parameter for parameter in whole.parameters.values() if parameter.name != "sample_weight"]
    vars(fit)["__signature__"] = whole.replace(parameters=shown)
    return fit


class SupervisedBase(NeighborsBase):
    weights: Any
    # Routed weights are meant for the scorer, unless `set_fit_request` asks for them.
    __metadata_request__fit: ClassVar = {"sample_weight": False}

    @_unannounced_weights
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

    def _rule(self, X: Any) -> Rule:
        raise NotImplementedError

    def _tally(self, X: Any, kind: str) -> NDArray[Any]:
        """X has been checked."""
        return tally(self._training.fitted(), X, kind, self._rule(X), self._weighting(), self._threads)

    def _no_votes(self) -> ValueError:
        return ValueError(
            "All neighbors of some sample is getting zero weights. "
            "Please modify 'weights' to avoid this case if you are using a user-defined function."
        )

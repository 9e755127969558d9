"""Transformers that learn a distance from labels. Euclidean distance after them is the learned one."""

import time
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import sklearn.neighbors
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin import _core
from nearkin._arrays import Floats
from nearkin.neighbors._boundary import Learned, Run, Start
from nearkin.neighbors._parameters import CALLABLE, COUNT, FLAG, NOT_NEGATIVE, Rule, check_parameters, number, one_of

Targets = NDArray[np.uint32] | Floats

RULES = {
    "callback": CALLABLE.or_none(),
    "init": one_of("auto", "pca", "lda", "identity", "random") | Rule("an array", lambda v: isinstance(v, np.ndarray)),
    "max_iter": COUNT,
    "n_components": COUNT.or_none(),
    "n_neighbors": COUNT,
    "push": number("in (0, 1]", lambda value: 0 < value <= 1),
    "sparsity": NOT_NEGATIVE,
    "task": one_of("auto", "classify", "regress"),
    "tol": NOT_NEGATIVE,
    "verbose": NOT_NEGATIVE,
    "warm_start": FLAG,
}


class _Learner(TransformerMixin, BaseEstimator):
    max_iter: int
    tol: float
    random_state: Any

    def _rows_and_targets(self, X: Any, y: ArrayLike, task: str) -> tuple[NDArray[Any], Targets]:
        check_parameters(self, **RULES)
        X, labels = validate_data(self, X, y, ensure_min_samples=2, dtype=[np.float64, np.float32, np.uint8], order="C")
        if task == "regress" or (task == "auto" and type_of_target(labels) == "continuous"):
            return X, np.ascontiguousarray(labels, np.float64)
        check_classification_targets(labels)
        return X, np.unique(labels, return_inverse=True)[1].astype(np.uint32)

    def _run(self, observer: Callable[[int, float, Floats], None] | None = None) -> Run:
        # As in scikit-learn, only an integer makes a difference to a result that does not start at random.
        seed = int(self.random_state) if isinstance(self.random_state, int | np.integer) else 0
        return Run(int(self.max_iter), float(self.tol), seed, observer)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class FeatureWeights(OneToOneFeatureMixin, _Learner):
    """Learns one factor for each feature, under which rows predict their neighbours' labels.

    The features need no scaling first. `sparsity` is the strength of a penalty that takes the factors of useless
    features to zero. `task` is "classify", "regress", or "auto", under which a target with fractions is a regression.
    `weights_` holds the factors, and `feature_importances_` each feature's share of the mean squared distance.
    """

    def __init__(
        self,
        *,
        sparsity: float = 1.0,
        task: str = "auto",
        max_iter: int = 50,
        tol: float = 1e-5,
        random_state: Any = None,
    ) -> None:
        self.sparsity = sparsity
        self.task = task
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learns the factors."""
        X, targets = self._rows_and_targets(X, y, self.task)
        learned = _core.feature_weights(X, targets, self._run(), self.sparsity)
        self.weights_, self.n_iter_ = learned["weights"], learned["iterations"]
        variances = np.var(X[:: len(X) // 10_000 + 1] * self.weights_, axis=0)
        self.feature_importances_ = variances / (variances.sum() or 1)
        return self

    def transform(self, X: Any) -> Floats:
        """Multiplies each feature by its factor."""
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) * self.weights_)


class _LinearLearner(ClassNamePrefixFeaturesOutMixin, _Learner):
    """What NCA and LMNN share. The messages are those that scikit-learn's users already match on."""

    n_components: int | None
    init: str | Floats
    warm_start: bool
    callback: Callable[[Floats, int], None] | None
    verbose: int
    components_: Floats

    def _fit(self, X: NDArray[Any], targets: Targets, short_name: str, learn: Callable[[Run, Start], Learned]) -> Self:
        self.random_state_ = check_random_state(self.random_state)
        started = previous = time.perf_counter()
        start = self._start(X, targets)
        header = f"{'Iteration':>10} {'Objective Value':>20} {'Time(s)':>10}"
        self._say("", f" {header}", f" {'-' * len(header)}")

        def observe(iteration: int, loss: float, weights: Floats) -> None:
            nonlocal previous
            self._say(f" {iteration:>10} {abs(loss):>20.6e} {time.perf_counter() - previous:>10.2f}")
            previous = time.perf_counter()
            if self.callback:
                self.callback(weights, iteration)

        learned = learn(self._run(observe if self.verbose or self.callback else None), start)
        self.components_, self.n_iter_ = learned["weights"].reshape(-1, X.shape[1]), max(learned["iterations"], 1)
        if self.verbose and not learned["converged"]:
            message = f"[{type(self).__name__}] {short_name} did not converge in {self.max_iter} iterations"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self._say(f" Training took {time.perf_counter() - started:8.2f}s.")
        return self

    def _say(self, *lines: str) -> None:
        for line in lines if self.verbose else ():
            print(f"[{type(self).__name__}]{line}", flush=True)

    def _start(self, X: NDArray[Any], targets: Targets) -> Start:
        rows, features = X.shape
        wanted = f"The preferred dimensionality of the projected space `n_components` ({self.n_components})"
        if self.n_components and self.n_components > features:
            raise ValueError(f"{wanted} cannot be greater than the given data dimensionality ({features})!")
        if self.warm_start and hasattr(self, "components_"):
            if self.components_.shape[1] != features:
                raise ValueError(
                    f"The new inputs dimensionality ({features}) does not match the input dimensionality of the "
                    f"previously learned transformation ({self.components_.shape[1]})."
                )
            return Start(len(self.components_), self.components_, resume=True)
        if not isinstance(self.init, str):
            return Start(len(self.init), _checked_start(self.init, features, self.n_components, wanted))

        components, init = int(self.n_components or features), self.init
        if init == "auto":
            discriminants = min(features, int(targets.max())) if targets.dtype == np.uint32 else 0
            init = "lda" if components <= discriminants else "pca" if components < min(features, rows) else "identity"
        if init == "identity":
            return Start(components, np.eye(components, features))
        if init == "random":
            return Start(components, self.random_state_.standard_normal((components, features)))
        started = time.perf_counter()
        axes = (_principal_axes if init == "pca" else _discriminant_axes)(X, targets, components)
        if self.verbose:
            kind = "principal" if init == "pca" else "most discriminative"
            print(f"Finding {kind} components... done in {time.perf_counter() - started:5.2f}s")
        return axes

    def transform(self, X: Any) -> Floats:
        """Applies the learned map."""
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) @ self.components_.T)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


def _principal_axes(X: NDArray[Any], targets: Targets, components: int) -> Start:
    """The library finds them itself."""
    return Start(components)


def _discriminant_axes(X: NDArray[Any], targets: Targets, components: int) -> Start:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    if targets.dtype != np.uint32:
        raise ValueError('init="lda" needs classes, but the target is a quantity.')
    axes = LinearDiscriminantAnalysis(n_components=components).fit(X, targets).scalings_.T[:components]
    # Classes whose means lie in fewer dimensions give fewer axes.
    return Start(components, np.ascontiguousarray(axes, np.float64) if len(axes) == components else None)


def _checked_start(init: Floats, features: int, components: int | None, wanted: str) -> Floats:
    start: Floats = check_array(init, dtype=np.float64, order="C")
    (outputs, inputs), given = start.shape, "the given linear transformation `init`"
    if inputs != features:
        raise ValueError(
            f"The input dimensionality ({inputs}) of {given} must match the dimensionality of the given inputs `X` "
            f"({features})."
        )
    if outputs > inputs:
        raise ValueError(
            f"The output dimensionality ({outputs}) of {given} cannot be greater than its input dimensionality "
            f"({inputs})."
        )
    if components not in (None, outputs):
        raise ValueError(f"{wanted} does not match the output dimensionality of {given} ({outputs})!")
    return start


class NeighborhoodComponentsAnalysis(_LinearLearner, sklearn.neighbors.NeighborhoodComponentsAnalysis):
    """Learns a linear map under which rows predict their neighbours' labels (Goldberger et al., 2004).

    The parameters are scikit-learn's. An iteration is a pass of minibatch descent over up to 3,072 rows, so time and
    memory do not grow with the square of the rows. `task` is as in `FeatureWeights`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        init: str | Floats = "auto",
        warm_start: bool = False,
        max_iter: int = 50,
        tol: float = 1e-5,
        callback: Callable[[Floats, int], None] | None = None,
        verbose: int = 0,
        random_state: Any = None,
        task: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.warm_start = warm_start
        self.max_iter = max_iter
        self.tol = tol
        self.callback = callback
        self.verbose = verbose
        self.random_state = random_state
        self.task = task

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learns the map, `components_`."""
        X, targets = self._rows_and_targets(X, y, self.task)
        return self._fit(X, targets, "NCA", lambda run, start: _core.nca(X, targets, run, start))


class LargeMarginNearestNeighbor(_LinearLearner):
    """Learns a linear map that puts a margin between each row's nearest classmates and the other classes.

    This is the method of Weinberger and Saul (2009). `n_neighbors` classmates are kept near, or all those of a smaller
    class. `push` weighs the margin against pulling them in. The other parameters are those of
    `NeighborhoodComponentsAnalysis`.
    """

    def __init__(
        self,
        n_neighbors: int = 3,
        n_components: int | None = None,
        *,
        push: float = 0.5,
        init: str | Floats = "auto",
        warm_start: bool = False,
        max_iter: int = 50,
        tol: float = 1e-5,
        callback: Callable[[Floats, int], None] | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.push = push
        self.init = init
        self.warm_start = warm_start
        self.max_iter = max_iter
        self.tol = tol
        self.callback = callback
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learns the map, `components_`."""
        X, targets = self._rows_and_targets(X, y, "classify")
        neighbors, push = int(self.n_neighbors), float(self.push)
        return self._fit(X, targets, "LMNN", lambda run, start: _core.lmnn(X, targets, run, start, neighbors, push))

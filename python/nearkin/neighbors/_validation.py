"""Estimators that choose their number of neighbours and their weighting by cross-validation."""

from collections.abc import Sequence
from copy import copy
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv

from nearkin._arrays import Floats, aligned
from nearkin.neighbors._boundary import Rule
from nearkin.neighbors._classification import ClassifierBase
from nearkin.neighbors._labels import codes_of
from nearkin.neighbors._metrics import MetricLike
from nearkin.neighbors._parameters import COUNT, RULES, check_parameters, list_of, listed
from nearkin.neighbors._queries import KNeighborsMixin
from nearkin.neighbors._regression import RegressorBase
from nearkin.neighbors._scores import accuracy, r2
from nearkin.neighbors._supervised import SupervisedBase, Weights, tally, weighted
from nearkin.neighbors._training import Batch, Fitted, weigh_classes

Candidate = tuple[int, Weights]
DEFAULT_COUNTS = (1, 3, 5, 7, 9, 11, 15, 21, 31, 51)


class Fold:
    """Every candidate on the held-out rows. Those with a named weighting share one search."""

    def __init__(self, fitted: Fitted, X: Any, candidates: Sequence[Candidate], threads: int | None) -> None:
        self._fitted, self._X, self._threads = fitted, X, threads
        self.named: list[Candidate] = [(k, weights) for k, weights in candidates if not callable(weights)]
        self._rules = [weighted(Rule(k), weights) for k, weights in self.named]
        self._results: dict[str, dict[Candidate, NDArray[Any]]] = {}

    def losses(self, truth: NDArray[Any], importance: Floats | None) -> Floats:
        """A row for each of the named candidates."""
        query = self._fitted.space.query(self._X, self._threads)
        losses: Floats = self._fitted.indexed_targets.losses(query, self._rules, aligned(truth), importance)
        return losses

    def tally(self, kind: str, candidate: Candidate) -> NDArray[Any]:
        k, weights = candidate
        if callable(weights):
            return tally(self._fitted, self._X, kind, Rule(k), weights, self._threads)
        if kind not in self._results:
            count = getattr(self._fitted.indexed_targets, kind)
            results = self._fitted.space.map(self._X, lambda query: [count(query, self._rules)], self._threads)[0]
            self._results[kind] = dict(zip(self.named, np.split(results, len(self.named), axis=1), strict=True))
        return self._results[kind][candidate]


class _CrossValidated(KNeighborsMixin, SupervisedBase):
    cv: Any
    scoring: Any
    weights_: Weights

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Scores every pair of `n_neighbors` and `weights`, and keeps the best. `groups` goes to the splitter."""
        self._fit(X, y, sample_weight)
        try:
            self._choose(groups)
        except BaseException:
            del self._training
            raise
        return self

    def _check_parameters(self) -> None:
        check_parameters(self, n_neighbors=list_of(COUNT), weights=list_of(RULES["weights"]))

    def _choose(self, groups: ArrayLike | None) -> None:
        whole = self._training.fitted()
        assert whole.targets is not None
        data = Batch(whole.rows, whole.targets, whole.weights)
        y = whole.targets.reshape(-1, *self._target_shape)
        splits = check_cv(self.cv, y, classifier=is_classifier(self)).split(data.rows, y, groups)
        candidates = [(int(k), weights) for k, weights in product(listed(self.n_neighbors), listed(self.weights))]
        scores = np.array([self._score_fold(data, train, test, candidates) for train, test in splits])
        means = scores.mean(axis=0)
        if np.isnan(means).all():
            raise ValueError(
                f"No candidate could be scored on every fold of the {self.n_samples_fit_} samples. "
                "Use fewer folds or a smaller n_neighbors."
            )
        ranks = rankdata(-np.nan_to_num(means, nan=-np.inf), method="min").astype(np.int32)
        self.cv_results_ = {
            "params": [{"n_neighbors": k, "weights": weights} for k, weights in candidates],
            "param_n_neighbors": np.array([k for k, _ in candidates]),
            "param_weights": np.array([weights for _, weights in candidates], dtype=object),
            **{f"split{fold}_test_score": fold_scores for fold, fold_scores in enumerate(scores)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=0),
            "rank_test_score": ranks,
        }
        self.best_index_ = int(ranks.argmin())
        self.best_score_ = float(means[self.best_index_])
        self.n_neighbors_, self.weights_ = candidates[self.best_index_]
        self.best_params_ = {"n_neighbors": self.n_neighbors_, "weights": self.weights_}

    def _score_fold(self, data: Batch, train: Any, test: Any, candidates: Sequence[Candidate]) -> list[float]:
        """NaN for a candidate with more neighbours than there are training rows."""
        seen, held_out = (self._part(data, rows, train) for rows in (train, test))
        fitted = Fitted(seen, self._training.settings)
        possible = [candidate for candidate in candidates if candidate[0] <= fitted.space.findable]
        fold = Fold(fitted, held_out.rows, possible, self._threads)
        assert held_out.targets is not None
        y = held_out.targets.reshape(-1, *self._target_shape)
        importance, class_weight = held_out.weights, fitted.settings.class_weight
        if class_weight is not None and self.scoring is None:
            # Plain accuracy would pick the candidate on which the class weights have the least effect.
            importance = weigh_classes(held_out, class_weight)
        scores = {}
        if self.scoring is None and fold.named:
            scores = dict(zip(fold.named, self._default_scores(fold, held_out.targets, importance), strict=True))
        scorer = get_scorer(self.scoring or ("accuracy" if is_classifier(self) else "r2"))
        options = {} if importance is None else {"sample_weight": importance}
        for candidate in possible:
            if candidate not in scores:
                scores[candidate] = scorer(self._replay(fold, candidate), held_out.rows, y, **options)
        return [float(scores.get(candidate, np.nan)) for candidate in candidates]

    def _part(self, data: Batch, rows: Any, train: Any) -> Batch:
        X, targets, weights = (None if values is None else values[rows] for values in data)
        return Batch(X[:, train] if self.metric == "precomputed" and X is not None else X, targets, weights)

    def _replay(self, fold: Fold, candidate: Candidate) -> Any:
        """This estimator as one candidate on one fold, which answers for the held-out rows whatever it is asked."""
        replay: Any = copy(self)
        replay.weights_ = candidate[1]
        replay._check_queries = lambda X: X
        replay._tally = lambda X, kind: fold.tally(kind, candidate)
        return replay

    def _default_scores(self, fold: Fold, targets: NDArray[Any], importance: Floats | None) -> Floats:
        raise NotImplementedError

    def _default_count(self) -> int:
        return self.n_neighbors_

    def _weighting(self) -> Weights:
        return self.weights_


class KNeighborsClassifierCV(_CrossValidated, ClassifierBase, ClassifierMixin, MultiOutputMixin, BaseEstimator):
    """A `KNeighborsClassifier` that picks from lists of `n_neighbors` and `weights`, with one search for each fold.

    `cv` and `scoring` are as in `GridSearchCV`, and so are `best_params_`, `best_score_`, `best_index_` and
    `cv_results_`. The choice is also in `n_neighbors_` and `weights_`. The default score is the accuracy, with each
    row weighted as its vote is.
    """

    def __init__(
        self,
        n_neighbors: Sequence[int] | int = DEFAULT_COUNTS,
        *,
        weights: Sequence[Weights] | Weights = ("uniform", "distance"),
        cv: Any = None,
        scoring: Any = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: MetricLike = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Any = None,
        recall: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, recall)
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.cv = cv
        self.scoring = scoring
        self.class_weight = class_weight

    def _default_scores(self, fold: Fold, targets: NDArray[Any], importance: Floats | None) -> Floats:
        codes = np.column_stack([codes_of(y, classes) for y, classes in zip(targets.T, self._classes, strict=True)])
        total = len(targets) if importance is None else importance.sum()
        return accuracy(fold.losses(codes.astype(np.uint32), importance), total)


class KNeighborsRegressorCV(_CrossValidated, RegressorBase, RegressorMixin, MultiOutputMixin, BaseEstimator):
    """A `KNeighborsRegressor` that picks from lists of `n_neighbors` and `weights`, like `KNeighborsClassifierCV`."""

    def __init__(
        self,
        n_neighbors: Sequence[int] | int = DEFAULT_COUNTS,
        *,
        weights: Sequence[Weights] | Weights = ("uniform", "distance"),
        cv: Any = None,
        scoring: Any = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: MetricLike = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, recall)
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.cv = cv
        self.scoring = scoring

    def _default_scores(self, fold: Fold, targets: NDArray[Any], importance: Floats | None) -> Floats:
        if len(targets) < 2:
            return np.full(len(fold.named), np.nan)
        values, weights = targets.astype(np.float64), np.ones(len(targets)) if importance is None else importance
        return r2(fold.losses(values, importance), weights @ (values - np.average(values, 0, weights)) ** 2)

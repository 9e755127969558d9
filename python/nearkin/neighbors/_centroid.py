"""The nearest-centroid classifier, with the shrinkage of Tibshirani, Hastie, Narasimhan and Chu (2002)."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.neighbors
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import log_softmax
from sklearn.preprocessing import normalize
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin._arrays import Floats
from nearkin.neighbors._centres import class_centres
from nearkin.neighbors._inputs import ROW_FORMAT, check_queries, check_sample_weight
from nearkin.neighbors._labels import check_labels, classes_of, codes_of
from nearkin.neighbors._metrics import resolve_metric
from nearkin.neighbors._parameters import check_parameters, one_of
from nearkin.neighbors._space import Space


def _has_probabilities(estimator: "NearestCentroid") -> bool:
    return estimator.metric != "manhattan"


class NearestCentroid(sklearn.neighbors.NearestCentroid):
    """Gives each row the class whose centre is nearest.

    The centre is the mean under "euclidean", the median under "manhattan", and the mean of the rows scaled to unit
    length under "cosine". `shrink_threshold` pulls the centres towards the overall mean, feature by feature.
    `priors` is "uniform", "empirical" or one number a class.
    """

    # Routed weights are meant for the scorer, unless `set_fit_request` asks for them.
    __metadata_request__fit: ClassVar = {"sample_weight": False}

    def __init__(
        self, metric: str = "euclidean", *, shrink_threshold: float | None = None, priors: str | ArrayLike = "uniform"
    ) -> None:
        self.metric = metric
        self.shrink_threshold = shrink_threshold
        self.priors = priors

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the centres. A row of weight w counts as w copies."""
        check_parameters(self, metric=one_of("euclidean", "manhattan", "cosine"))
        X, labels = validate_data(self, X, y, ensure_all_finite=sparse.issparse(X), **ROW_FORMAT)
        check_labels(labels)
        weights = check_sample_weight(sample_weight, len(labels))
        if not weights.all():
            X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
        self.classes_ = classes_of(labels)
        codes = codes_of(labels, self.classes_)
        if len(self.classes_) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        if not (X[:1] != X[-1:]).sum() and not (X.max(axis=0) != X.min(axis=0)).sum():
            raise ValueError("All features have zero variance, so the classes cannot be told apart.")

        X = normalize(X) if self.metric == "cosine" else X
        found = class_centres(X, codes, weights, medians=self.metric == "manhattan")
        self.centroids_: NDArray[Any] = found["centres"]
        sizes = np.bincount(codes, weights).astype(np.float64)
        self.class_prior_ = self._priors(sizes)
        # With one row a class there is no spread to estimate, and the sum of squares is zero.
        freedom = sizes.sum() - len(sizes) if sizes.sum() > len(sizes) else sizes.sum()
        self.within_class_std_dev_ = np.sqrt(found["scatter"] / freedom)
        self._shrink(found["sums"] / sizes.sum(), sizes)
        self._space = _space_of(self.centroids_, self.metric, like=X)
        return self

    def _priors(self, sizes: Floats) -> Floats:
        if isinstance(self.priors, str):
            check_parameters(self, priors=one_of("uniform", "empirical"))
            priors = sizes if self.priors == "empirical" else np.ones(len(sizes))
        else:
            priors = np.asarray(self.priors, dtype=np.float64)
            if priors.shape != sizes.shape:
                raise ValueError(f"priors has {priors.size} values, but there are {len(sizes)} classes")
            if not ((priors >= 0).all() and 0 < priors.sum() < np.inf):
                raise ValueError("priors must be non-negative and finite, and not all zero")
            if not np.isclose(priors.sum(), 1):
                warnings.warn("The priors do not sum to 1. Normalizing such that it sums to one.", stacklevel=3)
        return priors / float(priors.sum())

    def _shrink(self, overall: Floats, sizes: Floats) -> None:
        spread = self.within_class_std_dev_ + np.median(self.within_class_std_dev_)
        errors = np.outer(np.sqrt(1 / sizes - 1 / sizes.sum()), spread)
        self.deviations_ = np.divide(self.centroids_ - overall, errors, out=np.zeros_like(errors), where=errors > 0)
        if self.shrink_threshold:
            self.deviations_ -= np.clip(self.deviations_, -self.shrink_threshold, self.shrink_threshold)
            self.centroids_ = np.where(errors > 0, overall + errors * self.deviations_, self.centroids_)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of the nearest centre or, with unequal priors, the most probable class."""
        check_is_fitted(self)
        if np.allclose(self.class_prior_, self.class_prior_[0]):
            winners = self._space.nearest(check_queries(self, X), 1)[1][:, 0]
        else:
            winners = self._scores(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[winners]
        return labels

    @available_if(_has_probabilities)
    def decision_function(self, X: Any) -> Floats:
        """Each class's discriminant score. With two classes, the second one's lead."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.asarray(log_softmax(self._scores(X), axis=1))

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """The softmax of the discriminant scores, one column for each of `classes_`."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def _scores(self, X: Any) -> Floats:
        """2 log(prior) − D², with D in units of the spread within classes."""
        check_is_fitted(self)
        X = check_queries(self, X)
        spread = self.within_class_std_dev_
        if self.metric == "cosine":
            # One spread for all features keeps the order of the angles. On unit vectors, D² is twice the distance.
            squares = self._space.distances(X) / (float(np.mean(spread**2)) or 1)
        else:
            scale = 1 / np.where(spread > 0, spread, 1)
            scaled = X @ sparse.diags_array(scale) if sparse.issparse(X) else X * scale
            squares = _space_of(self.centroids_ * scale, self.metric, like=X).distances(scaled) ** 2
        with np.errstate(divide="ignore"):
            return np.asarray(2 * np.log(self.class_prior_) - squares)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _space_of(centres: NDArray[Any], metric: str, like: Any) -> Space:
    return Space(sparse.csr_array(centres) if sparse.issparse(like) else centres, resolve_metric(metric))

"""Classifiers that let the neighbours vote."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import sklearn.neighbors
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from nearkin._arrays import Floats
from nearkin.neighbors._base import can_add_rows
from nearkin.neighbors._boundary import Rule
from nearkin.neighbors._labels import check_labels, classes_of, codes_of
from nearkin.neighbors._metrics import MetricLike
from nearkin.neighbors._queries import KNeighborsMixin, RadiusNeighborsMixin
from nearkin.neighbors._supervised import SupervisedBase, Weights
from nearkin.neighbors._training import Batch, Settings

_NO_CLASS = np.iinfo(np.uint32).max


class ClassifierBase(SupervisedBase):
    class_weight: Any = None

    def _check_targets(self, y: NDArray[Any]) -> NDArray[Any]:
        y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
        check_labels(y)
        return y

    def _settings_for(self, batch: Batch, settings: Settings) -> Settings:
        assert batch.targets is not None
        return replace(
            settings, classes=_with_labels(settings.classes, batch.targets.T), class_weight=self.class_weight
        )

    @property
    def _classes(self) -> Any:
        return self._training.settings.classes

    @property
    def classes_(self) -> Any:
        """The sorted labels, or a list of them for each output."""
        return self._classes if self.outputs_2d_ else self._classes[0]

    @property
    def outputs_2d_(self) -> bool:
        """Whether there are several outputs."""
        return bool(self._target_shape)

    def predict(self, X: Any) -> NDArray[Any]:
        """The first most probable class of each row. With `X=None`, each training row is predicted without itself."""
        X = self._check_queries(X)
        if callable(self._weighting()):
            winners = [np.where(p.any(axis=1), p.argmax(axis=1), _NO_CLASS) for p in self._probabilities(X)]
            return self._labels(np.column_stack(winners))
        return self._labels(self._tally(X, "predictions"))

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote, in the order of `classes_`. A list of such arrays for several outputs."""
        outputs = self._probabilities(self._check_queries(X))
        unanswered = outputs[0].sum(axis=1) == 0
        if unanswered.any():
            for probabilities, classes, label in zip(outputs, self._classes, self._fallback(unanswered), strict=True):
                probabilities[unanswered] = classes == label
        return outputs if self.outputs_2d_ else outputs[0]

    def _probabilities(self, X: Any) -> list[Floats]:
        scores = self._tally(X, "scores")
        if not self.outputs_2d_:
            return [scores]
        return np.split(scores, np.cumsum([len(classes) for classes in self._classes])[:-1], axis=1)

    def _labels(self, winners: NDArray[Any]) -> NDArray[Any]:
        outputs = [classes.take(winners[:, at], mode="clip") for at, classes in enumerate(self._classes)]
        unanswered = winners[:, 0] == _NO_CLASS
        if np.count_nonzero(unanswered):
            fallbacks = zip(outputs, self._fallback(unanswered), strict=True)
            outputs = [np.where(unanswered, label, labels) for labels, label in fallbacks]
        return np.column_stack(outputs) if self.outputs_2d_ else outputs[0]

    def _fallback(self, unanswered: NDArray[np.bool_]) -> Any:
        """The label of each output for queries that no row voted on."""
        raise self._no_votes()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _with_labels(known: Any, outputs: Any) -> list[NDArray[Any]]:
    found = [classes_of(np.asarray(labels)) for labels in outputs]
    if known is None:
        return found
    for old, new in zip(known, found, strict=True):
        if isinstance(old[0], str) != isinstance(new[0], str):
            raise ValueError(f"Labels such as {new[0]!r} cannot be mixed with earlier ones such as {old[0]!r}.")
    return [np.union1d(old, new) for old, new in zip(known, found, strict=True)]


class _GrowingClassifier(ClassifierBase):
    @available_if(can_add_rows)
    def partial_fit(self, X: Any, y: ArrayLike, classes: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Adds rows after those already fitted. New classes may come at any time; `classes` announces them early."""
        self._fit(X, y, sample_weight, append=True)
        if classes is not None:
            announced = _with_labels(self._classes, classes if self.outputs_2d_ else [classes])
            if list(map(len, announced)) != list(map(len, self._classes)):
                self._training.settings = replace(self._training.settings, classes=announced)
        return self


class KNeighborsClassifier(KNeighborsMixin, _GrowingClassifier, sklearn.neighbors.KNeighborsClassifier):
    """Predicts by a vote of the nearest training rows. Rows tied with the last of them share its vote.

    `weights` is "uniform", "distance" (1/D), "inverse-square", "gaussian" or a function of the distances.
    `class_weight` is "balanced" or a dict, and multiplies each class's votes. The other parameters are those of
    `NearestNeighbors`.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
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
        self.class_weight = class_weight


class RadiusNeighborsClassifier(RadiusNeighborsMixin, _GrowingClassifier, sklearn.neighbors.RadiusNeighborsClassifier):
    """Predicts by a vote of the training rows within a radius.

    `outlier_label` is the prediction where there are none: a label, one for each output, "most_frequent", or None to
    raise an error. The other parameters are those of `KNeighborsClassifier`.
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: MetricLike = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, None)
        self.radius = radius
        self.weights = weights
        self.outlier_label = outlier_label

    def _settings_for(self, batch: Batch, settings: Settings) -> Settings:
        settings = super()._settings_for(batch, settings)
        self._given_outlier_labels(settings.classes)
        return settings

    def _given_outlier_labels(self, outputs: Any) -> list[Any] | None:
        given = self.outlier_label
        if given is None or (isinstance(given, str) and given == "most_frequent"):
            return None
        labels = list(given) if np.ndim(given) else [given] * len(outputs)
        if len(labels) != len(outputs):
            raise ValueError(f"outlier_label has {len(labels)} labels, but there are {len(outputs)} outputs.")
        for label, classes in zip(labels, outputs, strict=True):
            if np.ndim(label):
                raise TypeError(f"Each outlier_label must be a single label, not {label!r}.")
            if isinstance(label, str) != isinstance(classes[0], str) and classes.dtype != object:
                raise TypeError(f"The outlier_label {label!r} is not of the same type as the classes {classes}.")
        return labels

    @property
    def outlier_label_(self) -> list[Any] | None:
        """The prediction of each output for a query that has no neighbour."""
        given, fitted = self._given_outlier_labels(self._classes), self._training.fitted()
        if given is not None or self.outlier_label is None:
            return given
        assert fitted.targets is not None
        outputs = zip(self._classes, fitted.targets.T, strict=True)
        return [classes[np.bincount(codes_of(y, classes), fitted.weights).argmax()] for classes, y in outputs]

    def _rule(self, X: Any) -> Rule:
        return Rule(radius=self.radius)

    def _fallback(self, unanswered: NDArray[np.bool_]) -> Any:
        labels = self.outlier_label_
        if labels is None:
            is_thinned = self._space.findable < self._space.size
            raise ValueError(
                f"No neighbors found for test samples {np.flatnonzero(unanswered)}, so there is no class to predict. "
                "Use a larger radius, or set outlier_label."
                + " Rows whose sample_weight is 0 are left out."
                * is_thinned
            )
        for label, classes in zip(labels, self._classes, strict=True):
            if label not in classes:
                message = f"Outlier label {label} is not in training classes, so outliers have all probabilities 0."
                warnings.warn(message, stacklevel=3)
        return labels

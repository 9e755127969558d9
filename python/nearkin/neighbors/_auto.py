"""`nearkin.fit` as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin._arrays import Floats
from nearkin._model import fit
from nearkin.neighbors._base import threads_for

# In so small a matrix, which rows are held out together decides much. So its order is not left to the caller, and a
# whole weight counts as that many rows.
_FEW_ROWS = 100


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _in_own_order(X: NDArray[Any], y: NDArray[Any], weights: Floats | None) -> tuple[Any, Any, Floats | None]:
    if weights is not None and np.all((weights >= 0) & (weights % 1 == 0)) and 0 < weights.sum() <= _FEW_ROWS:
        X, y, weights = X.repeat(weights.astype(int), axis=0), y.repeat(weights.astype(int)), None
    order = np.lexsort((np.unique(y, return_inverse=True)[1], *X.T))
    return X[order], y[order], None if weights is None else weights[order]


class _Auto(BaseEstimator):
    n_neighbors: int | None
    learn: str | None
    categorical: Sequence[str]
    drop: Sequence[str]
    random_state: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: Any, reset: bool) -> Any:
        if _is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")

    def _labels(self, y: ArrayLike | None, dtype: Any) -> NDArray[Any]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return np.asarray(column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True))

    def _fit(self, X: Any, y: NDArray[Any], sample_weight: ArrayLike | None, **options: Any) -> Self:
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        if weights is not None and weights.shape != y.shape:
            raise ValueError(f"sample_weight has the shape {weights.shape}, but y has {y.shape}")
        check_consistent_length(X, y)
        if not _is_frame(X) and len(X) <= _FEW_ROWS:
            X, y, weights = _in_own_order(X, y, weights)
        seed = 0 if self.random_state is None else self.random_state
        options |= {
            "k": self.n_neighbors,
            "learn": self.learn,
            "categorical": self.categorical,
            "drop": self.drop,
            "seed": seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31),
        }
        self.model_ = fit(self._named(X), y, sample_weight=weights, threads=threads_for(self.n_jobs), **options)
        return self

    def _named(self, X: Any) -> Any:
        """A matrix has no roles, so one whose columns are given some goes column by column."""
        has_roles = len(self.categorical) + len(self.drop) > 0
        return dict(enumerate(X.T)) if has_roles and not _is_frame(X) else X

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._named(self._rows(X, reset=False))


class AutoKNeighborsClassifier(ClassifierMixin, _Auto):
    """Nearest neighbours that choose their own distance, k and weighting, and calibrate their probabilities.

    `X` may be a frame with categories, dates, text and missing values. `n_neighbors`, `learn`, `categorical`, `drop`
    and `class_weight` are the options of `nearkin.fit`, whose model is `model_`. The seed is 0 by default.
    """

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        learn: str | None = None,
        categorical: Sequence[str] = (),
        drop: Sequence[str] = (),
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.learn = learn
        self.categorical = categorical
        self.drop = drop
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Chooses every setting by validation."""
        X, labels = self._rows(X, reset=True), self._labels(y, None)
        check_classification_targets(labels)
        # The model sees codes, since it would take "NA" for a missing label, and "a" for "A".
        self.classes_, codes = np.unique(labels, return_inverse=True)
        weights: Any = self.class_weight
        if isinstance(weights, Mapping):
            known = {label: code for code, label in enumerate(self.classes_.tolist())}
            if weights.keys() - known.keys() and known.keys() - weights.keys():
                raise ValueError(f"class_weight names {list(weights)}, but the classes are {list(known)}")
            weights = {code: weights[label] for label, code in known.items() if label in weights}
        return self._fit(X, codes, sample_weight, task="classify", class_weight=weights)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        probabilities = self.predict_proba(X)
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`. A class whose rows all had the weight 0 has none."""
        rows = self._queries(X)
        found = self.model_.predict_proba(rows)
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self.model_.classes] = found
        return probabilities


class AutoKNeighborsRegressor(RegressorMixin, _Auto):
    """Nearest neighbours that choose their own distance, k and weighting. See `AutoKNeighborsClassifier`."""

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        learn: str | None = None,
        categorical: Sequence[str] = (),
        drop: Sequence[str] = (),
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.learn = learn
        self.categorical = categorical
        self.drop = drop
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Chooses every setting by validation."""
        return self._fit(self._rows(X, reset=True), self._labels(y, np.float64), sample_weight, task="regress")

    def predict(self, X: Any) -> Floats:
        """The value of each row."""
        rows = self._queries(X)
        return np.asarray(self.model_.predict(rows))

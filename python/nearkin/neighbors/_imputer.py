"""Filling missing numbers with the mean of the nearest rows that have them."""

from math import ceil, sqrt
from numbers import Real
from typing import Any, Self

import numpy as np
import sklearn.impute
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin import _core
from nearkin._arrays import Floats, Matrix, as_matrix
from nearkin.neighbors._boundary import Rule
from nearkin.neighbors._metrics import Metric
from nearkin.neighbors._parameters import CALLABLE, COUNT, FLAG, check_parameters, one_of
from nearkin.neighbors._space import Space
from nearkin.neighbors._supervised import tally, weighted
from nearkin.neighbors._training import Batch, Fitted, Settings

_RULES = {
    "add_indicator": FLAG,
    "copy": FLAG,
    "keep_empty_features": FLAG,
    "metric": one_of("nan_euclidean") | CALLABLE,
    "n_neighbors": COUNT,
}
# A column that fewer rows have gets a search of its own, instead of widening the one that all columns share.
_LEAST_SHARE = 0.2
# A function's distances are held this many at a time.
_HELD_DISTANCES = 1 << 22


class KNNImputer(sklearn.impute.KNNImputer):
    """Fills each missing cell with the mean of the `n_neighbors` nearest rows that have it, as scikit-learn's does.

    Rows tied with the last of them share its weight. The columns are not scaled; `nearkin.impute` learns a distance
    for each column instead, and takes categories too.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Indexes a copy of the rows."""
        check_parameters(self, **_RULES)
        X, missing = self._checked(X, reset=True)
        self._space = Space(np.where(missing, np.nan, X), Metric("nan_euclidean"))
        self._shares = 1 - missing.mean(axis=0)
        self.indicator_ = None
        if self.add_indicator:
            self.indicator_ = sklearn.impute.MissingIndicator(missing_values=self.missing_values, error_on_new=False)
            self.indicator_.set_output(transform="default").fit(X)
        return self

    def transform(self, X: Any) -> Any:
        """The rows, filled in. A column that had no value in `fit` is dropped, or with `keep_empty_features` is 0."""
        check_is_fitted(self)
        X, missing = self._checked(X, reset=False, copy=self.copy, force_writeable=True)
        indicators = [] if self.indicator_ is None else [self.indicator_.transform(X)]
        has_values = self._shares > 0
        incomplete = np.flatnonzero((missing & has_values).any(axis=1))
        if len(incomplete):
            X[incomplete] = self._filled(as_matrix(np.where(missing[incomplete], np.nan, X[incomplete])))
        if self.keep_empty_features:
            X[:, ~has_values] = 0
        elif not has_values.all():
            X = X[:, has_values]
        return np.hstack([X, *indicators]) if indicators else X

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` returns."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        marks = [] if self.indicator_ is None else [self.indicator_.get_feature_names_out(names)]
        return np.concatenate([names[(self._shares > 0) | self.keep_empty_features], *marks])

    def _checked(self, X: Any, **options: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The rows, and which of their cells are missing."""
        marker = self.missing_values
        is_nan = not isinstance(marker, Real) or marker != marker
        finite = "allow-nan" if is_nan else True
        X = validate_data(self, X, dtype=[np.float64, np.float32, np.float16], ensure_all_finite=finite, **options)
        return X, np.isnan(X) if is_nan else marker == X

    def _filled(self, queries: Matrix) -> Floats:
        rows = self._space.rows
        if callable(self.metric):
            step = max(1, _HELD_DISTANCES // len(rows))
            return np.vstack([self._fill_cells(rows, queries[at : at + step]) for at in range(0, len(queries), step)])
        return self._fill_cells(rows, queries)

    def _fill_cells(self, rows: Matrix, queries: Matrix) -> Floats:
        k, gaps = int(self.n_neighbors), np.isnan(queries) & (self._shares > 0)
        distances = self._distances(rows, queries) if callable(self.metric) else None
        filled: Floats = queries.astype(np.float64)
        shares = self._shares[gaps.any(axis=0) & (self._shares >= _LEAST_SHARE)]
        if distances is None and not callable(self.weights) and len(shares):
            # Nearly always enough rows to hold k donors of each column.
            width = min(len(rows), ceil((k + 2.5 * sqrt(k) + 2) / shares.min()))
            rule = weighted(Rule(min(k, len(rows))), self.weights)
            filled = _core.fill_from_donors(self._space.query(queries), rows, queries, rule, width)
        for column in np.flatnonzero((gaps & np.isnan(filled)).any(axis=0)):
            donors, left = ~np.isnan(rows[:, column]), np.flatnonzero(np.isnan(filled[:, column]))
            values = rows[donors, column]
            if distances is None:
                metric, given, asked = self._space.metric, rows[donors], queries[left]
            else:
                # Only the number of donors matters in the distances between them.
                metric, given, asked = (
                    Metric("precomputed"),
                    sparse.csr_array((len(values),) * 2),
                    distances[left][:, donors],
                )
            fitted = Fitted(Batch(given, values[:, None], None), Settings(metric, None, None))
            means = tally(fitted, asked, "scores", Rule(min(k, len(values))), self.weights, None)[:, 0]
            filled[left, column] = np.where(np.isnan(means), values.mean(dtype=np.float64), means)
        return filled

    def _distances(self, rows: Matrix, queries: Matrix) -> Floats:
        """By the user's function, which sees missing cells as they were given. NaN is infinitely far."""
        marker = self.missing_values
        rows, queries = (
            np.where(np.isnan(X), float(marker), X.astype(np.float64)) if isinstance(marker, Real) else X
            for X in (rows, queries)
        )
        distances = np.array([[self.metric(query, row, missing_values=marker) for row in rows] for query in queries])
        return np.where(np.isnan(distances), np.inf, distances).astype(np.float64)

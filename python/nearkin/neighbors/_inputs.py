"""Checks on the data that an estimator is given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from nearkin._arrays import Floats

ROW_FORMAT: dict[str, Any] = {"accept_sparse": "csr", "dtype": "numeric"}


def check_queries(estimator: Any, X: Any) -> Any:
    """X as rows of the fitted features. The extension reports NaN and infinity, with their row and column."""
    # scikit-learn's checks cost many times a small search, so plainly valid input goes round them.
    rows = _plain_rows(X, getattr(estimator, "feature_names_in_", None))
    if rows is not None and rows.shape[1:] == (estimator.n_features_in_,) and len(rows) and rows.dtype.kind in "biuf":
        return rows
    return validate_data(estimator, X, reset=False, ensure_all_finite=False, **ROW_FORMAT)


def _plain_rows(X: Any, names: Any) -> Any:
    if names is None:
        return np.asarray(X) if type(X) in (np.ndarray, list) else None
    if hasattr(X, "to_numpy") and list(getattr(X, "columns", ())) == names.tolist():
        return X.to_numpy()
    return None


def check_graph_format(X: Any) -> None:
    if X.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(f"Sparse matrix in {X.format!r} format is not supported due to its handling of explicit zeros")


def check_distances(X: Any) -> Any:
    """X as a dense matrix of distances, or a sparse graph in which a stored zero is a neighbour."""
    if sparse.issparse(X):
        check_graph_format(X)
    name = "precomputed distance matrix" if sparse.issparse(X) else "X"
    return check_array(X, ensure_non_negative=True, input_name=name, **ROW_FORMAT)


def check_sample_weight(sample_weight: ArrayLike | None, rows: int, *, may_vanish: bool = False) -> Floats:
    """One weight a row, as a new array."""
    weights = np.array(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {rows} rows")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    if not (may_vanish or weights.any()):
        raise ValueError("Every sample weight is zero, which removes all the rows")
    return weights

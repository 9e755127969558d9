"""The arguments of a fit, for the extension."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearkin._arrays import Floats, Matrix, as_matrix, check_count
from nearkin._pictures import are_pictures, is_path
from nearkin._tables import Data, Reading, as_data, names


class FitOptions(Reading, total=False):
    """The options of `nearkin fit`. Validation chooses the settings that are left out or None."""

    target: str | None
    task: Literal["classify", "regress"] | None
    plain: bool
    method: Literal["knn", "centroid"] | None
    k: int | None
    weights: Literal["uniform", "inverse", "inverse-square", "gaussian", "exponential"] | None
    scale: str | None
    metric: str | None
    p: float | None
    matrix: ArrayLike | None
    learn: Literal["none", "weights", "nca", "lmnn", "network"] | None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None
    sample_weight: str | ArrayLike | None
    id: str | None
    columns: Sequence[str]
    drop: Sequence[str]
    keep: Sequence[str]
    categorical: Sequence[str]
    validation: Any
    group: str | None
    time: str | None
    recall: float | None
    seed: int


class Request(NamedTuple):
    data: Data
    # The `FitOptions` that are plain values.
    options: dict[str, Any]
    matrix: Matrix | None
    validation: Data | None
    # Unless they are a column.
    sample_weight: Floats | None


_OF_THE_FIT = FitOptions.__optional_keys__ - Reading.__optional_keys__


def as_request(X: Any, y: Any, given: Mapping[str, Any], needs_labels: bool = True) -> Request:
    options = {name: value for name, value in given.items() if name in _OF_THE_FIT and value is not None}
    reading = {name: value for name, value in given.items() if name not in _OF_THE_FIT}
    matrix, validation = options.pop("matrix", None), options.pop("validation", None)
    if needs_labels and (y is None) != ("target" in options) and not are_pictures(X):
        raise TypeError("give either the name of the target column as target=, or the labels as y")
    if isinstance(y, str) and not os.path.exists(y):
        raise TypeError(f"y is the labels or a file of them. To name a column, use target={y!r}")
    if "target" not in options:
        options["target"] = _target_name(X, y)
    weights = None if isinstance(options.get("sample_weight", ""), str) else _weights(options.pop("sample_weight"))
    options = _tidied(options)
    needed = {options.get(name, "").strip().casefold() for name in ("target", "group", "time", "sample_weight")}
    unused = {name for name in options.get("drop", ()) if name.strip().casefold() not in needed}
    data, held_out = as_data(X, reading, y, options["target"], unused), None
    if validation is not None:
        rows, labels = validation if isinstance(validation, tuple) else (validation, None)
        held_out = as_data(rows, reading if is_path(rows) == is_path(X) else {}, labels, options["target"], unused)
    return Request(data, options, None if matrix is None else as_matrix(matrix, "matrix"), held_out, weights)


def _weights(given: ArrayLike) -> Floats:
    weights = np.asarray(given, dtype=np.float64)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be one number for each row, but its shape is {weights.shape}")
    return np.ascontiguousarray(weights)


def _tidied(options: dict[str, Any]) -> dict[str, Any]:
    """A column may be named by a number, and a list of one by its item."""
    if options.get("p") == np.inf and options.get("metric", "minkowski") == "minkowski":
        options["metric"] = "chebyshev"
        del options["p"]
    elif not np.isfinite(options.get("p", 1)):
        raise ValueError(f"p is {options['p']}, but it must be a number of at least 1")
    options |= {name: str(options[name]) for name in options.keys() & {"target", "id", "group", "time"}}
    options |= {name: names(options[name]) for name in options.keys() & {"columns", "drop", "keep", "categorical"}}
    if isinstance(weights := options.get("class_weight"), Mapping):
        options["class_weight"] = {str(label): weight for label, weight in weights.items()}
    if "k" in options:
        options["k"] = check_count(options["k"], "k")
    return options


def _target_name(X: Any, y: Any) -> str:
    """A series keeps its name, and so takes the place of its own column in X. A column with other values stays."""
    name = getattr(y, "name", None) if not is_path(y) else None
    X = X.lazy().collect() if hasattr(X, "collect_schema") else X
    columns = getattr(X, "column_names", None) or getattr(X, "columns", X if isinstance(X, Mapping) else ())
    taken = {str(column).strip(): column for column in columns}
    if not isinstance(name, str) or not name.strip():
        name = "target"
    elif name.strip() not in taken or _are_same(X[taken[name.strip()]], y):
        return name
    while name.strip() in taken:
        name += "_"
    return name


def _are_same(column: Any, labels: Any) -> bool:
    """Whether the labels are the column, perhaps as another type, with rows left blank, or with its values renamed."""
    own, given = (np.asarray(values) for values in (column, labels))
    if own.shape != given.shape:
        return own.ndim == 0
    if own.dtype.kind in "biuf" and given.dtype.kind in "biuf" and np.all((own == given) | np.isnan(given)):
        return True
    codes = [np.unique(values.astype(str), return_inverse=True)[1] for values in (own, given)]
    distinct = codes[0].max(initial=0) + 1
    # Values that hardly repeat match up with any others.
    is_renaming = 4 * distinct <= len(own) and len(np.unique(codes[0] + distinct * codes[1])) == distinct
    return bool(is_renaming or np.array_equal(own.astype(str), given.astype(str)))

"""The arguments of a fit, for the extension."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearkin._arrays import Matrix, as_matrix, check_count
from nearkin._pictures import are_pictures, is_path
from nearkin._tables import Data, Reading, as_data, names


class FitOptions(Reading, total=False):
    """The options of `nearkin fit`. Validation chooses the settings that are left out or None."""

    target: str | None
    task: Literal["classify", "regress"] | None
    plain: bool
    method: Literal["knn", "centroid"] | None
    k: int | None
    weights: Literal["uniform", "inverse", "inverse-square", "gaussian"] | None
    scale: str | None
    metric: str | None
    p: float | None
    matrix: ArrayLike | None
    learn: Literal["none", "weights", "nca", "lmnn", "network"] | None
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
    options = _tidied(options)
    data, held_out = as_data(X, reading, y, options["target"]), None
    if validation is not None:
        rows, labels = validation if isinstance(validation, tuple) else (validation, None)
        held_out = as_data(rows, reading if is_path(rows) == is_path(X) else {}, labels, options["target"])
    return Request(data, options, None if matrix is None else as_matrix(matrix, "matrix"), held_out)


def _tidied(options: dict[str, Any]) -> dict[str, Any]:
    """A column may be named by a number, and a list of one by its item."""
    if options.get("p") == np.inf and options.get("metric", "minkowski") == "minkowski":
        options["metric"] = "chebyshev"
        del options["p"]
    elif not np.isfinite(options.get("p", 1)):
        raise ValueError(f"p is {options['p']}, but it must be a number of at least 1")
    options |= {name: str(options[name]) for name in options.keys() & {"target", "id", "group", "time"}}
    options |= {name: names(options[name]) for name in options.keys() & {"columns", "drop", "keep", "categorical"}}
    if "k" in options:
        options["k"] = check_count(options["k"], "k")
    return options


def _target_name(X: Any, y: Any) -> str:
    """A series keeps its name, so that the same column in X is never used to predict it."""
    name = getattr(y, "name", None) if not is_path(y) else None
    if isinstance(name, str) and name.strip():
        return name
    name, taken = "target", {str(column).strip() for column in getattr(X, "columns", ())}
    while name in taken:
        name += "_"
    return name

"""Fitting a model to a table, and using it."""

import json
import os
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin import _core
from nearkin._arrays import Floats, as_matrix, check_count, check_threads
from nearkin._tables import Data, Reading, Request, are_pictures, as_data, is_path, names, to_json, warn_of

# The note that holds the labels whose spaces or accents the reader has tidied, as the user spelled them.
_SPELLINGS = "label-spellings"
_SINGLE_COLUMNS = ("target", "id", "group", "time")
_COLUMN_LISTS = ("columns", "drop", "keep", "categorical")
_SETTINGS = ("task", "plain", "method", "k", "weights", "scale", "metric", "p", "matrix", "learn", "recall", "seed")
_OPTIONS = (*_SINGLE_COLUMNS, *_COLUMN_LISTS, *_SETTINGS, "validation")


def fit(
    X: Any,
    y: Any = None,
    *,
    target: str | None = None,
    task: Literal["classify", "regress"] | None = None,
    plain: bool = False,
    method: Literal["knn", "centroid"] | None = None,
    k: int | None = None,
    weights: Literal["uniform", "inverse", "inverse-square", "gaussian"] | None = None,
    scale: str | None = None,
    metric: str | None = None,
    p: float | None = None,
    matrix: ArrayLike | None = None,
    learn: Literal["none", "weights", "nca", "lmnn", "network"] | None = None,
    id: str | None = None,
    columns: Sequence[str] = (),
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    validation: Any = None,
    group: str | None = None,
    time: str | None = None,
    recall: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> "Model":
    """Fits a model, choosing by validation every setting that is left out.

    `X` is a path, a pandas or polars frame, a matrix, or rows as lists or dicts. Name its `target` column, or give the
    labels as `y`. A folder of pictures with a sub-folder for each class needs neither. `validation` is data of the same
    kind, or a pair `(X, y)`. The other options are those of `nearkin fit`.
    """
    arguments = locals()
    request = as_request(X, y, {option: arguments[option] for option in _OPTIONS} | dict(reading))
    core, warnings = _core.fit(request, check_threads(threads))
    warn_of(warnings)
    _note_spellings(core, request.data, json.loads(request.options)["target"])
    return Model(core, threads)


def as_request(X: Any, y: Any, given: Mapping[str, Any], needs_labels: bool = True) -> Request:
    """The arguments of `fit` for the extension. `given` holds any of its options but `threads`."""
    options = {option: given[option] for option in _OPTIONS if given.get(option) is not None}
    reading = {option: value for option, value in given.items() if option not in _OPTIONS}
    matrix, validation = options.pop("matrix", None), options.pop("validation", None)
    if needs_labels and (y is None) != ("target" in options) and not are_pictures(X):
        raise TypeError("give either the name of the target column as target=, or the labels as y")
    if isinstance(y, str) and not os.path.exists(y):
        raise TypeError(f"y is the labels or a file of them. To name a column, use target={y!r}")
    if "target" not in options:
        options["target"] = _target_name(X, y)
    if options.get("p") == np.inf and options.get("metric", "minkowski") == "minkowski":
        options |= {"metric": "chebyshev", "p": None}
    elif not np.isfinite(options.get("p", 1)):
        raise ValueError(f"p is {options['p']}, but it must be a number of at least 1")
    options |= {option: str(options[option]) for option in _SINGLE_COLUMNS if option in options}
    options |= {option: names(options[option]) for option in _COLUMN_LISTS if option in options}
    if "k" in options:
        options["k"] = check_count(options["k"], "k")
    data, held_out = as_data(X, reading, y, options["target"]), None
    if validation is not None:
        rows, labels = validation if isinstance(validation, tuple) else (validation, None)
        held_out = as_data(rows, reading if is_path(rows) == is_path(X) else {}, labels, options["target"])
    return Request(data, to_json(options), None if matrix is None else as_matrix(matrix, "matrix"), held_out)


def _target_name(X: Any, y: Any) -> str:
    """A series keeps its name, so that the same column in X is never used to predict it."""
    name = getattr(y, "name", None) if not is_path(y) else None
    if isinstance(name, str) and name.strip():
        return name
    name, taken = "target", {str(column).strip() for column in getattr(X, "columns", ())}
    while name in taken:
        name += "_"
    return name


def _note_spellings(core: _core.Model, data: Data, target: str) -> None:
    source = data.source if data.labels is None else data.labels[1]
    for name, kind, values in source[0] if isinstance(source, tuple) else ():
        if kind == "text" and name.strip().casefold() == target.strip().casefold():
            first = {unicodedata.normalize("NFC", label.strip()): label for label in reversed(values[1])}
            if changed := {tidy: label for tidy, label in first.items() if tidy != label}:
                core.set_note(_SPELLINGS, json.dumps(changed | (core.note(_SPELLINGS) or {})))


class Model:
    """A fitted model, from `nearkin.fit` or `nearkin.load`. Any number of threads may use it at once.

    Its methods take whatever `fit` takes, and also one row as a dict or a vector. Columns are matched by name where
    both sides have names. Given a Dask collection, `predict` and `predict_proba` return a lazy one.
    """

    def __init__(self, core: _core.Model, threads: int | None = None) -> None:
        self._core = core
        self.threads = threads
        self._target: str = self.summary["target"]
        self._read_classes()

    def _read_classes(self) -> None:
        spellings = self._core.note(_SPELLINGS)
        self._spellings = spellings if isinstance(spellings, dict) else {}
        self._classes = np.array([self._spelled(label) for label in self._core.classes()])

    def _spelled(self, label: Any) -> Any:
        return self._spellings.get(label, label)

    @property
    def classes(self) -> NDArray[Any] | None:
        """The sorted labels, which are the columns of `predict_proba`. None for a regression."""
        return self._classes.copy() if len(self._classes) else None

    @property
    def summary(self) -> dict[str, Any]:
        """What the fit chose and found, as `nearkin fit --json` gives it."""
        return self._core.summary()

    def _answers(self, rows: Any, reading: Reading, proba: bool = False, coverage: float | None = None) -> Any:
        answers, warnings = self._core.predict(as_data(rows, reading), proba, coverage, self.threads)
        warn_of(warnings, stacklevel=4)
        return answers

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Any:
        """An array with the class or the value of each row."""
        if hasattr(rows, "__dask_graph__"):
            return self._on_dask("predict", rows, reading)
        values = self._answers(rows, reading)["values"]
        return self._classes[values] if len(self._classes) else values

    def predict_proba(self, rows: Any, **reading: Unpack[Reading]) -> Any:
        """An array with each row's probability of each of `classes`."""
        if hasattr(rows, "__dask_graph__"):
            return self._on_dask("predict_proba", rows, reading)
        return self._answers(rows, reading, proba=True)["probabilities"]

    def _on_dask(self, method: str, rows: Any, reading: Reading) -> Any:
        from nearkin.dask._models import map_rows

        return map_rows(self, method, rows, reading)

    def predict_set(self, rows: Any, coverage: float = 0.9, **reading: Unpack[Reading]) -> list[NDArray[Any]]:
        """For each row, its likeliest classes. They hold the true one for the share `coverage` of fresh rows."""
        if not len(self._classes):
            raise ValueError("this model is a regression, so use predict_interval")
        return [self._classes[codes] for codes in self._answers(rows, reading, coverage=coverage)["sets"]]

    def predict_interval(self, rows: Any, coverage: float = 0.9, **reading: Unpack[Reading]) -> Floats:
        """Each row's lowest and highest value. They enclose the true one for the share `coverage` of fresh rows."""
        if len(self._classes):
            raise ValueError("this model predicts classes, so use predict_set")
        return np.asarray(self._answers(rows, reading, coverage=coverage)["intervals"])

    def is_far(self, rows: Any, **reading: Unpack[Reading]) -> NDArray[np.bool_]:
        """Whether each row is far from all the training data, which makes its prediction a guess."""
        return np.asarray(self._answers(rows, reading)["far"])

    def evaluate(self, rows: Any, y: Any = None, **reading: Unpack[Reading]) -> dict[str, Any]:
        """Scores on labelled rows, as `nearkin eval --json` gives them."""
        scores, warnings = self._core.evaluate(as_data(rows, reading, y, self._target), self.threads)
        warn_of(warnings)
        return scores

    def explain(self, rows: Any, **reading: Unpack[Reading]) -> list[dict[str, Any]]:
        """For each row, the neighbours behind its prediction, as `nearkin explain --json` gives them."""
        explanations, warnings = self._core.explain(as_data(rows, reading), self.threads)
        warn_of(warnings)
        return explanations

    def add(self, rows: Any, y: Any = None, **reading: Unpack[Reading]) -> None:
        """Adds labelled rows, which may have new classes. The scaling, the metric and the summary's scores stay."""
        data = as_data(rows, reading, y, self._target)
        warn_of(self._core.add(data, self.threads)[1])
        _note_spellings(self._core, data, self._target)
        self._read_classes()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that `nearkin.load` and the command line open. It holds the training rows."""
        self._core.save(path)

    def _repr_html_(self) -> str:
        return self._core.summary_html()

    def __repr__(self) -> str:
        summary = self.summary
        estimate = summary["estimate"] or {}
        scores = [
            f", {name} about {estimate[name]:.4g}" for name in ("accuracy", "rmse") if estimate.get(name) is not None
        ]
        rule = "nearest centroid" if summary["k"] is None else f"k = {summary['k']}"
        return f"<nearkin.Model of {summary['target']!r} from {summary['rows']} rows: {rule}{''.join(scores)}>"

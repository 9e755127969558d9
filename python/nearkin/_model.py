"""Fitting a model to a table, and using it."""

import json
import os
import unicodedata
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from nearkin import _core
from nearkin._arrays import Floats, check_threads
from nearkin._request import FitOptions, as_request
from nearkin._tables import Data, Reading, as_data, spellings_of, warn_of

# The note that holds the labels whose spaces or accents the reader has tidied, as the user spelled them.
_SPELLINGS = "label-spellings"


def fit(X: Any, y: Any = None, *, threads: int | None = None, **options: Unpack[FitOptions]) -> "Model":
    """Fits a model, choosing by validation every setting that is left out.

    `X` is a path, a pandas or polars frame, a matrix, or rows as lists or dicts. Name its `target` column, or give the
    labels as `y`. A folder of pictures with a sub-folder for each class needs neither. `validation` is data of the same
    kind, or a pair `(X, y)`. The other options are those of `nearkin fit`.
    """
    request = as_request(X, y, options)
    core, warnings = _core.fit(request, check_threads(threads))
    warn_of(warnings)
    _note_spellings(core, request.data, request.options["target"])
    return Model(core, threads)


def _note_spellings(core: _core.Model, data: Data, target: str) -> None:
    first = {unicodedata.normalize("NFC", label.strip()): label for label in reversed(spellings_of(data, target))}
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

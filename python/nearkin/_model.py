"""Fitting a model to a table, and using it."""

import os
import unicodedata
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from nearkin import _core
from nearkin._arrays import Floats, check_threads
from nearkin._request import FitOptions, as_request
from nearkin._tables import Data, Reading, as_data, spellings_of, warn_of


def fit(X: Any, y: Any = None, *, threads: int | None = None, **options: Unpack[FitOptions]) -> "Model":
    """Fits a model, choosing by validation every setting that is left out.

    `X` is a path, a pandas or polars frame, a matrix, or rows as lists or dicts. Name its `target` column, or give the
    labels as `y`. A folder of pictures with a sub-folder for each class needs neither. `validation` is data of the same
    kind, or a pair `(X, y)`. `sample_weight` is the name of a column, or a number for each row, and `class_weight` is
    "balanced" or a dict. The other options are those of `nearkin fit`.
    """
    request = as_request(X, y, options)
    core, warnings = _core.fit(request, _spellings(request.data, request.options["target"]), check_threads(threads))
    warn_of(warnings)
    return Model(core, threads)


def _spellings(data: Data, target: str) -> dict[str, str]:
    """The labels whose spaces or accents the reader will tidy, as the user spelled them."""
    first = {unicodedata.normalize("NFC", label.strip()): label for label in reversed(spellings_of(data, target))}
    return {tidy: label for tidy, label in first.items() if tidy != label}


class Model:
    """A fitted model, from `nearkin.fit` or `nearkin.load`. Any number of threads may use it at once.

    Its methods take whatever `fit` takes, and also one row as a dict or a vector. Columns are matched by name where
    both sides have names. Given a Dask collection, `predict` and `predict_proba` return a lazy one.
    """

    # The classes of the version that was used last. A later version has other classes only if it has more.
    _known: NDArray[Any] = np.empty(0)

    def __init__(self, core: _core.Model, threads: int | None = None) -> None:
        self._core = core
        self.threads = threads

    @cached_property
    def _target(self) -> str:
        return str(self.summary["target"])

    def _version(self) -> tuple[_core.Model, NDArray[Any]]:
        """The model as it is now, whatever other threads add, and its classes."""
        version, classes = self._core.version(), self._known
        if len(classes) != version.class_count():
            spellings = version.spellings() or {}
            classes = self._known = np.array([spellings.get(label, label) for label in version.classes()])
        return version, classes

    @property
    def classes(self) -> NDArray[Any] | None:
        """The sorted labels, which are the columns of `predict_proba`. None for a regression."""
        classes = self._version()[1]
        return classes.copy() if len(classes) else None

    @property
    def summary(self) -> dict[str, Any]:
        """What the fit chose and found, as `nearkin fit --json` gives it."""
        return self._core.summary()

    def _answers(self, rows: Any, reading: Reading, proba: bool = False, coverage: float | None = None) -> Any:
        version, classes = self._version()
        answers, warnings = version.predict(as_data(rows, reading), proba, coverage, self.threads)
        warn_of(warnings, stacklevel=4)
        return answers | {"classes": classes}

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Any:
        """An array with the class or the value of each row."""
        if hasattr(rows, "__dask_graph__"):
            return self._on_dask("predict", rows, reading)
        answers = self._answers(rows, reading)
        return answers["classes"][answers["values"]] if len(answers["classes"]) else answers["values"]

    def predict_proba(self, rows: Any, **reading: Unpack[Reading]) -> Any:
        """An array with each row's probability of each of `classes`."""
        if hasattr(rows, "__dask_graph__"):
            return self._on_dask("predict_proba", rows, reading)
        return self._answers(rows, reading, proba=True)["probabilities"]

    def _on_dask(self, method: str, rows: Any, reading: Reading) -> Any:
        from nearkin.dask._models import map_rows

        return map_rows(self, method, rows, reading)

    def predict_set(self, rows: Any, coverage: float = 0.9, **reading: Unpack[Reading]) -> list[NDArray[Any]]:
        """For each row, its likeliest classes. They hold the true one for the share `coverage` of each class's rows."""
        if not self._core.class_count():
            raise ValueError("this model is a regression, so use predict_interval")
        answers = self._answers(rows, reading, coverage=coverage)
        return [answers["classes"][codes] for codes in answers["sets"]]

    def predict_interval(self, rows: Any, coverage: float = 0.9, **reading: Unpack[Reading]) -> Floats:
        """Each row's lowest and highest value. They enclose the true one for the share `coverage` of fresh rows."""
        if self._core.class_count():
            raise ValueError("this model predicts classes, so use predict_set")
        return np.asarray(self._answers(rows, reading, coverage=coverage)["intervals"])

    def transform(self, rows: Any, **reading: Unpack[Reading]) -> Floats:
        """Each row's coordinates under the model's first distance. Its metric between them is what `explain` gives."""
        points, warnings = self._core.transform(as_data(rows, reading), self.threads)
        warn_of(warnings)
        return points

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
        """Adds labelled rows, which may have new classes. The scaling, the metric and the summary's scores stay.

        A failure or a Ctrl-C changes nothing, and other threads go on predicting meanwhile.
        """
        data = as_data(rows, reading, y, self._target)
        warn_of(self._core.add(data, _spellings(data, self._target), self.threads))

    def prepare(self) -> None:
        """Builds now what many predictions would build over time, so that the first is as fast. No result changes."""
        self._core.prepare(self.threads)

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
        rule += f", {summary['distances']} distances" if summary["distances"] > 1 else ""
        return f"<nearkin.Model of {summary['target']!r} from {summary['rows']} rows: {rule}{''.join(scores)}>"

"""Classes and their codes. NumPy would sort every label, which for text takes far longer than indexing the rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets


def check_labels(y: NDArray[Any]) -> None:
    is_text = y.dtype.kind == "U" or (y.dtype == object and set(map(type, y.ravel().tolist())) == {str})
    if not (is_text and y.ndim == 1):
        check_classification_targets(y)


def classes_of(labels: NDArray[Any]) -> NDArray[Any]:
    """The distinct labels, sorted."""
    if labels.dtype == object:
        labels = np.fromiter(set(labels.ravel().tolist()), dtype=object)
    return np.unique(labels)


def codes_of(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    """The position of each label among the sorted `classes`."""
    if labels.dtype != object:
        return np.searchsorted(classes, labels)
    codes = {label: code for code, label in enumerate(classes.tolist())}
    return np.fromiter(map(codes.__getitem__, labels.tolist()), np.intp, len(labels))

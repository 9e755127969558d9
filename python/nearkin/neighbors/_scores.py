"""scikit-learn's default scores, from the losses that the extension sums: a row of them for each candidate."""

import numpy as np

from nearkin._arrays import Floats


def accuracy(mistakes: Floats, total_weight: float) -> Floats:
    return (total_weight - mistakes[:, 0]) / total_weight


def r2(squared_errors: Floats, scatter: Floats) -> Floats:
    """`scatter` is each output's sum of squares about its mean. A constant one scores 1 if it is met, else 0."""
    unexplained = np.divide(squared_errors, scatter, out=1.0 * (squared_errors > 0), where=scatter > 0)
    return np.asarray(1 - unexplained.mean(axis=1))

"""Kernel density estimation."""

from typing import Any, Self

import numpy as np
import sklearn.neighbors
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin._arrays import Floats
from nearkin.neighbors._inputs import check_queries
from nearkin.neighbors._kernels import KERNELS
from nearkin.neighbors._parameters import FLAG, NOT_NEGATIVE, check_parameters, number, one_of
from nearkin.neighbors._trees import BallTree, KDTree

_RULES = {
    "algorithm": one_of("auto", "ball_tree", "kd_tree"),
    "atol": NOT_NEGATIVE,
    "bandwidth": number("above 0", lambda value: 0 < value < np.inf) | one_of("scott", "silverman"),
    "breadth_first": FLAG,
    "kernel": one_of(*KERNELS),
    "rtol": NOT_NEGATIVE,
}


class KernelDensity(sklearn.neighbors.KernelDensity):
    """The mean of a kernel over the training rows, with scikit-learn's parameters.

    A density is off by at most `atol` plus `rtol` times itself, and by default only by rounding. `algorithm`,
    `leaf_size` and `breadth_first` are hints that change no result.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Keeps a copy of the rows. A row of weight w counts as w copies."""
        check_parameters(self, **_RULES)
        X = validate_data(self, X, dtype=np.float64)
        rows, d = X.shape
        rules = {"scott": rows ** (-1 / (d + 4)), "silverman": (rows * (d + 2) / 4) ** (-1 / (d + 4))}
        self.bandwidth_: float = rules[self.bandwidth] if isinstance(self.bandwidth, str) else self.bandwidth
        tree = BallTree if self.algorithm == "ball_tree" else KDTree
        self.tree_ = tree(X, self.leaf_size, self.metric, sample_weight, **(self.metric_params or {}))
        return self

    def score_samples(self, X: Any) -> Floats:
        """The logarithm of the density at each row."""
        check_is_fitted(self)
        total = self.tree_.sum_weight
        queries = check_queries(self, X)
        sums = self.tree_.kernel_density(
            queries, self.bandwidth_, self.kernel, self.atol * total, self.rtol, return_log=True
        )
        return np.asarray(sums - np.log(total))

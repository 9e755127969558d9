"""The centre of each class, and the spread around it."""

from typing import Any

import numpy as np
from scipy import sparse

from nearkin import _core
from nearkin._arrays import Floats, Positions, as_matrix
from nearkin.neighbors._boundary import Centres


def class_centres(X: Any, codes: Positions, weights: Floats, *, medians: bool) -> Centres:
    """Means or medians. Every class has a row of some weight."""
    sizes = np.bincount(codes, weights)
    if not sparse.issparse(X):
        return _core.class_centres(as_matrix(X), codes.astype(np.uint32), len(sizes), weights, medians)
    members = sparse.csr_array((weights, (codes, np.arange(len(codes)))))
    sums = (members @ X).toarray().astype(np.float64)
    centres = _sparse_medians(X, members) if medians else sums / sizes[:, None]
    entries = X.tocoo()
    centre = centres[codes[entries.row], entries.col]
    # Count every row as zero, then correct for the stored entries.
    corrections = weights[entries.row] * entries.data * (entries.data - 2 * centre)
    scatter = sizes @ centres**2 + np.bincount(entries.col, corrections, X.shape[1])
    return Centres(centres=centres, sums=sums.sum(axis=0), scatter=np.maximum(scatter, 0))


def _sparse_medians(X: Any, members: Any) -> Floats:
    medians = np.zeros((members.shape[0], X.shape[1]))
    bounds = members.indptr[1:-1]
    for median, rows, weights in zip(
        medians, np.split(members.indices, bounds), np.split(members.data, bounds), strict=True
    ):
        values = X[rows]
        # A column that is zero in most of the weight has median zero, which keeps the rows from becoming dense.
        filled = np.flatnonzero(weights @ (values != 0) >= weights.sum() / 2)
        if len(filled):
            one_class = np.zeros(len(rows), np.int64)
            median[filled] = class_centres(values[:, filled].toarray(), one_class, weights, medians=True)["centres"][0]
    return medians

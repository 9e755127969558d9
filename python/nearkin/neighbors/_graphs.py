"""Sorting a precomputed graph."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import EfficiencyWarning

from nearkin import _core
from nearkin._arrays import aligned
from nearkin.neighbors._inputs import check_graph_format


def sort_graph_by_row_values(graph: Any, copy: bool = False, warn_when_not_sorted: bool = True) -> Any:
    """The CSR graph with each row's entries in ascending order. Without `copy`, it is sorted in place.

    scikit-learn's estimators want a precomputed graph so. Those of nearkin take one in any order.
    """
    if graph.format == "csr":
        falls = np.flatnonzero(graph.data[1:] < graph.data[:-1]) + 1
        if len(falls) <= graph.shape[0] and np.isin(falls, graph.indptr).all():
            return graph
    if warn_when_not_sorted:
        message = "Precomputed sparse input was not sorted by row values. warn_when_not_sorted=False hides this."
        warnings.warn(message, EfficiencyWarning, stacklevel=2)
    check_graph_format(graph)
    if graph.format != "csr" and not copy:
        raise ValueError("The input graph is not in CSR format. Use copy=True to allow the conversion to CSR format.")
    graph = graph.tocsr(copy=copy)
    order = _core.order_within_rows(aligned(graph.data, np.float64), aligned(graph.indptr, np.int64))
    graph.data, graph.indices = graph.data[order], graph.indices[order]
    graph.has_sorted_indices = False
    return graph

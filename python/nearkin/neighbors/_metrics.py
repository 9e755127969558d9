"""scikit-learn's metric names, and how each reduces to a search in the extension."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.metrics import DistanceMetric

from nearkin._arrays import Floats

MetricLike: TypeAlias = str | Callable[..., float] | DistanceMetric

_ON_SETS = frozenset({"dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule"})
_ALIASES = {"cityblock": "manhattan", "infinity": "chebyshev", "l1": "manhattan", "l2": "euclidean", "p": "minkowski"}
_EXPONENTS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_DENSE_ONLY = frozenset({"correlation", "gower", "haversine", "mahalanobis", "nan_euclidean", "seuclidean"})
_OTHERS = frozenset({"braycurtis", "canberra", "cosine", "hamming", "precomputed", "pyfunc", "sqeuclidean"})
_NAMES = _ON_SETS | _DENSE_ONLY | _OTHERS | {*_ALIASES, *_ALIASES.values()}
_PARAMETERS = {"gower": {"categorical"}, "mahalanobis": {"V", "VI"}, "minkowski": {"p", "w"}, "seuclidean": {"V"}}

# `algorithm` is only a hint, so every one takes every metric.
VALID_METRICS = {algorithm: sorted(_NAMES) for algorithm in ("ball_tree", "kd_tree", "brute")}
VALID_METRICS_SPARSE = {algorithm: sorted(_NAMES - _DENSE_ONLY) for algorithm in VALID_METRICS}


@dataclass(frozen=True)
class Metric:
    """A metric under its canonical name."""

    name: MetricLike
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def needs_estimate(self) -> bool:
        return self.name == "gower" or (self.name in ("mahalanobis", "seuclidean") and not self.parameters)

    def check_sparse(self) -> None:
        if self.name in _DENSE_ONLY:
            raise ValueError(f"Metric '{self.name}' not valid for sparse input. Pass a dense array.")


def resolve_metric(name: MetricLike, p: float | None = None, metric_params: Mapping[str, Any] | None = None) -> Metric:
    parameters = {key: value for key, value in (metric_params or {}).items() if value is not None}
    if isinstance(name, DistanceMetric) or callable(name):
        return Metric(name, parameters)
    if isinstance(name, str) and name == "dot":
        raise ValueError("Metric 'dot' can be negative, so only NearestNeighbors takes it. Try 'cosine'.")
    if not isinstance(name, str) or name not in _NAMES:
        raise ValueError(f"Metric {name!r} not valid. Use a function, or one of: {', '.join(sorted(_NAMES))}.")
    if name == "pyfunc":
        if not callable(parameters.get("func")):
            raise ValueError("Metric 'pyfunc' needs a function as the parameter 'func'.")
        return Metric(parameters.pop("func"), parameters)

    name = _ALIASES.get(name, name)
    if "p" in parameters and p is not None:
        warnings.warn("p is given in metric_params, so the parameter p is ignored.", SyntaxWarning, stacklevel=5)
    p = parameters.pop("p", 2 if p is None else p)
    if unknown := parameters.keys() - _PARAMETERS.get(name, set()):
        raise ValueError(f"Metric '{name}' takes no parameter {', '.join(map(repr, sorted(unknown)))}.")
    parameters = {key: np.array(value, dtype=np.float64) for key, value in parameters.items()}
    if name != "minkowski":
        return Metric(name, parameters)
    if not p > 0:
        raise ValueError(f"The exponent p must be above 0. Got {p!r} instead.")
    if p < 1:
        warnings.warn("Mind that for 0 < p < 1, Minkowski metrics are not distance metrics.", stacklevel=5)
    if p in _EXPONENTS and not parameters:
        return Metric(_EXPONENTS[p])
    return Metric(name, {"p": p, "w": parameters.get("w")})


@dataclass(frozen=True)
class Reduction:
    """A metric as a map of the rows and a metric that the extension knows."""

    metric: str
    p: float | None = None
    matrix: Floats | None = None
    # Centring first keeps a large offset from swallowing the differences when the columns are scaled.
    centre: Floats | None = None
    scale: Floats | None = None
    centres_each_row: bool = False
    squared: bool = False
    categories: tuple[int, ...] = ()

    @property
    def changes_rows(self) -> bool:
        return self.scale is not None or self.centres_each_row

    def apply(self, rows: Any) -> Any:
        if self.metric == "haversine":
            _check_radians(rows)
        if self.centres_each_row:
            # Subtracting a value of the row first makes a constant row exactly zero.
            shifted = np.subtract(rows, rows[:, :1], dtype=np.float64)
            return shifted - shifted.mean(axis=1, keepdims=True)
        if self.scale is None:
            return rows
        if self.centre is None:
            return sparse.csr_array(rows) @ sparse.diags_array(self.scale)
        return (rows - self.centre) * self.scale


def reduce_metric(metric: Metric, rows: Any) -> Reduction:
    """Parameters that are left out are estimated from `rows`."""
    parameters, columns = metric.parameters, rows.shape[1]
    match metric.name:
        case "sqeuclidean":
            return Reduction("euclidean", squared=True)
        case "gower":
            return Reduction("gower", categories=tuple(map(int, parameters.get("categorical", ()))))
        case "correlation":
            return Reduction("cosine", centres_each_row=True)
        case "sokalmichener":
            return Reduction("rogerstanimoto")
        case "mahalanobis":
            return Reduction("mahalanobis", matrix=_precision(parameters, columns))
        case "seuclidean":
            return _scaled("euclidean", None, rows, _inverse_deviations(parameters, rows))
        case "minkowski":
            p, weights = float(parameters["p"]), parameters["w"]
            name, exponent = (_EXPONENTS[p], None) if p in _EXPONENTS else ("minkowski", p)
            if weights is None:
                return Reduction(name, exponent)
            _check_per_column("w", weights, columns, "not negative", weights >= 0)
            return _scaled(name, exponent, rows, np.where(weights > 0, weights ** (1 / p), 0))
    return Reduction(str(metric.name))


def _scaled(name: str, p: float | None, rows: Any, scale: Floats) -> Reduction:
    centre = None if sparse.issparse(rows) else np.min(rows, axis=0).astype(np.float64)
    return Reduction(name, p, centre=centre, scale=scale)


def _inverse_deviations(parameters: Mapping[str, Any], rows: Any) -> Floats:
    if "V" in parameters:
        variances = parameters["V"]
        _check_per_column("V", variances, rows.shape[1], "above 0", variances > 0)
    else:
        variances = np.var(rows - rows[0].astype(np.float64), axis=0, ddof=min(1, len(rows) - 1))
    return np.asarray(np.divide(1, np.sqrt(variances), out=np.zeros(len(variances)), where=variances > 0))


def _precision(parameters: Mapping[str, Any], columns: int) -> Floats | None:
    for name, matrix in parameters.items():
        if matrix.shape != (columns, columns):
            raise ValueError(f"{name} has shape {matrix.shape}, but the rows have {columns} features.")
    if "VI" in parameters:
        return np.asarray(parameters["VI"])
    return np.asarray(np.linalg.inv(parameters["V"])) if "V" in parameters else None


def _check_per_column(name: str, values: Floats, columns: int, expected: str, valid: Any) -> None:
    if values.shape != (columns,):
        raise ValueError(f"{name} has shape {values.shape}, but the rows have {columns} features.")
    if not (valid & np.isfinite(values)).all():
        raise ValueError(f"Every value of {name} must be finite and {expected}.")


def _check_radians(places: Any) -> None:
    if places.shape[1] != 2:
        raise ValueError("Haversine distance only valid in 2 dimensions: latitude and longitude, in radians")
    # The slack admits a pole that was rounded to float32.
    beyond = np.flatnonzero(np.abs(places[:, 0]) > np.pi / 2 + 1e-6)
    if len(beyond):
        raise ValueError(
            f"Row {beyond[0]} has latitude {places[beyond[0], 0]}, which is beyond pi/2. "
            "Haversine takes latitude and then longitude, in radians."
        )

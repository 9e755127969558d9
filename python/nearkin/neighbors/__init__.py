"""Takes the place of `sklearn.neighbors`. `docs/scikit-learn.md` lists what is added and what differs."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError("nearkin.neighbors needs scikit-learn: pip install 'nearkin[sklearn]'") from error

from nearkin.neighbors._auto import AutoKNeighborsClassifier, AutoKNeighborsRegressor
from nearkin.neighbors._centroid import NearestCentroid
from nearkin.neighbors._classification import KNeighborsClassifier, RadiusNeighborsClassifier
from nearkin.neighbors._density import KernelDensity
from nearkin.neighbors._graphs import sort_graph_by_row_values
from nearkin.neighbors._imputer import KNNImputer
from nearkin.neighbors._learn import FeatureWeights, LargeMarginNearestNeighbor, NeighborhoodComponentsAnalysis
from nearkin.neighbors._metrics import VALID_METRICS, VALID_METRICS_SPARSE
from nearkin.neighbors._outliers import LocalOutlierFactor
from nearkin.neighbors._regression import KNeighborsRegressor, RadiusNeighborsRegressor
from nearkin.neighbors._trees import BallTree, KDTree
from nearkin.neighbors._unsupervised import (
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
)
from nearkin.neighbors._validation import KNeighborsClassifierCV, KNeighborsRegressorCV

__all__ = [
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "AutoKNeighborsClassifier",
    "AutoKNeighborsRegressor",
    "BallTree",
    "FeatureWeights",
    "KDTree",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "KernelDensity",
    "LargeMarginNearestNeighbor",
    "LocalOutlierFactor",
    "NearestCentroid",
    "NearestNeighbors",
    "NeighborhoodComponentsAnalysis",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
    "sort_graph_by_row_values",
]

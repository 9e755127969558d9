"""Nearest neighbours over Dask arrays and data frames, for more rows than one machine holds. See `docs/dask.md`."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("nearkin.dask needs Dask: pip install 'nearkin[dask]'") from error

from nearkin.dask._estimators import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from nearkin.dask._index import Index
from nearkin.dask._loading import load

__all__ = ["Index", "KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors", "load"]

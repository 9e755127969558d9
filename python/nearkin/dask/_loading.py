"""Opening a saved index or estimator."""

import os
from typing import Any

from nearkin._arrays import check_threads
from nearkin.dask import _folder
from nearkin.dask._estimators import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from nearkin.dask._index import Index

_CLASSES: dict[str, Any] = {
    one.__name__: one for one in (Index, NearestNeighbors, KNeighborsClassifier, KNeighborsRegressor)
}


def load(folder: str | os.PathLike[str], *, threads: int | None = None) -> Any:
    """Opens a saved `Index` or estimator on the workers of the current client, however many they are.

    Nothing is built again. The folder holds no code, so opening it runs none. `threads` stands in for the saved number
    of threads that one task uses.
    """
    collection, owner = _folder.read(folder, check_threads(threads))
    return _CLASSES[owner["class"]]._around(collection, owner)

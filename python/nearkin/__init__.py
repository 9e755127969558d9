"""Nearest-neighbour learning and search: exact by default, right without tuning, and fast.

`nearkin.neighbors` takes the place of `sklearn.neighbors`, and `nearkin.dask` spreads it over a cluster.
"""

from importlib import import_module

from nearkin._core import VERSION

__all__ = [
    "Index",
    "Model",
    "diagnose",
    "embed_images",
    "few_shot_accuracy",
    "fit",
    "impute",
    "index_images",
    "load",
    "outliers",
    "search_images",
]
__version__ = VERSION

# Names load on first use, so that the `nearkin` command starts without importing NumPy, or even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nearkin._diagnose import diagnose, few_shot_accuracy
    from nearkin._files import load
    from nearkin._images import embed_images, index_images, search_images
    from nearkin._index import Index
    from nearkin._model import Model, fit
    from nearkin._unlabelled import impute, outliers
else:
    _MODULES = {
        "Index": "_index",
        "Model": "_model",
        "diagnose": "_diagnose",
        "embed_images": "_images",
        "few_shot_accuracy": "_diagnose",
        "fit": "_model",
        "impute": "_unlabelled",
        "index_images": "_images",
        "load": "_files",
        "outliers": "_unlabelled",
        "search_images": "_images",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"nearkin.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]

"""Nearest-neighbour learning and search: exact by default, right without tuning, and fast.

`nearkin.neighbors` takes the place of `sklearn.neighbors`, and `nearkin.dask` spreads it over a cluster.
"""

from nearkin._core import VERSION
from nearkin._files import load
from nearkin._index import Index

__all__ = ["Index", "load"]
__version__ = VERSION

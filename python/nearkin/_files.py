"""Opening what was saved, from Python or from the command line."""

import os
from typing import Any

from nearkin import _core
from nearkin._index import Index
from nearkin._model import Model


def load(path: str | os.PathLike[str]) -> Any:
    """Opens a saved `Model` or `Index`. A file holds no code, so opening one runs none."""
    core = _core.load(os.fsdecode(path))
    return Model(core) if isinstance(core, _core.Model) else Index._around(core)

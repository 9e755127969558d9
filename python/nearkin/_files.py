"""Opening what was saved, from Python or from the command line."""

import os
from typing import Any

from nearkin import _core
from nearkin._arrays import check_threads
from nearkin._index import Index
from nearkin._model import Model


def load(path: str | os.PathLike[str], *, mmap: bool = False, threads: int | None = None) -> Any:
    """Opens a saved `Model` or `Index`. A file holds no code, so opening one runs none.

    With `mmap`, an index uses the file's own pages for its rows, so that processes share them. The file may then be
    replaced or deleted, but must not be changed in place. `threads` holds for the opening and for later calls.
    """
    core = _core.load(os.fsdecode(path), bool(mmap), check_threads(threads))
    return Model(core, threads) if isinstance(core, _core.Model) else Index._around(core, threads)

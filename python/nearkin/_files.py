"""Opening what was saved, from Python or from the command line."""

import os

from nearkin import _core
from nearkin._index import Index


def load(path: str | os.PathLike[str]) -> Index:
    """Opens a saved model or index. A file holds no code, so opening one runs none."""
    return Index._around(_core.load(os.fsdecode(path)))

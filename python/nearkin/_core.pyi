import os
from typing import final

from nearkin._arrays import Floats, Matrix, Positions

VERSION: str

def load(source: str | bytes) -> Index: ...

@final
class Index:
    def __new__(
        cls,
        rows: Matrix,
        metric: str,
        p: float | None,
        matrix: Matrix | None,
        ids: Positions | list[str] | None,
        threads: int | None,
    ) -> Index: ...
    def search(self, queries: Matrix | None, k: int, threads: int | None) -> tuple[Floats, Positions]: ...
    def within(
        self, queries: Matrix | None, radius: float, threads: int | None
    ) -> tuple[Floats, Positions, Positions]: ...
    def ids(self) -> Positions | list[str] | None: ...
    def rows(self) -> Matrix: ...
    def info(self) -> str: ...
    def save(self, path: str | os.PathLike[str]) -> None: ...

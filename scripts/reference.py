"""Writes docs/reference.md from the docstrings of the installed package. With --check, it fails if that is stale."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import nearkin
import nearkin.dask
import nearkin.neighbors

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
PREAMBLE = """# Python reference

Every public name, from its docstring. `python scripts/reference.py` writes this page. For where to start, see
[Python](python.md)."""


def signature(name: str, function: Any) -> str:
    """Without the annotations, which an editor shows."""
    parameters = [one.replace(annotation=one.empty) for one in inspect.signature(function).parameters.values()]
    return f"`{name}{inspect.Signature([one for one in parameters if one.name != 'self'])}`"


def prose(docstring: str) -> str:
    """A section in NumPy's style, such as Parameters, becomes a list."""
    text, *sections = re.split(r"\n\n(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring))
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", body.strip()))
        items = (
            f"- `{names}`: {' '.join(meaning.split())}" if meaning else f"\n{names}" for names, _, meaning in entries
        )
        text += f"\n\n{title}:\n\n" + "\n".join(items)
    return text


def members(cls: type) -> Iterator[str]:
    """Those that nearkin documents. The others are scikit-learn's, and mean what they do there."""
    own = [vars(base) for base in cls.__mro__ if base.__module__.startswith("nearkin")]
    for name in dict.fromkeys(name for names in own for name in names if not name.startswith("_")):
        member = inspect.getattr_static(cls, name)
        function = inspect.unwrap(member.fget if isinstance(member, property) else getattr(cls, name))
        if inspect.isfunction(function) and function.__module__.startswith("nearkin") and function.__doc__:
            shown = f"`{name}`" if isinstance(member, property) else signature(name, function)
            yield f"- {shown}: {' '.join(function.__doc__.split())}"


def entries(module: ModuleType) -> Iterator[str]:
    yield f"## {module.__name__}"
    for name in module.__all__:
        value = getattr(module, name)
        if not callable(value):
            continue
        if not value.__doc__:
            sys.exit(f"{module.__name__}.{name} has no docstring")
        yield f"### {name}"
        # A model comes from `fit` or `load`.
        yield from [] if value is nearkin.Model else [signature(f"{module.__name__}.{name}", value)]
        yield prose(value.__doc__)
        if inspect.isclass(value) and (listed := "\n".join(members(value))):
            yield f"Methods and properties:\n\n{listed}"


def page() -> str:
    parts = [entry for module in (nearkin, nearkin.neighbors, nearkin.dask) for entry in entries(module)]
    return "\n\n".join([PREAMBLE, *parts]) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page(), encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/reference.md is stale; run python scripts/reference.py")

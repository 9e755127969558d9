"""Each command from start to finish, on files."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.command import BINARY
from benchmarks.everything.inputs import Case, Inputs
from benchmarks.everything.tables import with_gaps


def command(arguments: Callable[[Inputs], list[Any]]) -> Callable[[Inputs], Callable[[], Any]]:
    return lambda data: partial(subprocess.run, [BINARY, *map(str, arguments(data))], check=True, capture_output=True)


def cases() -> Iterator[Case]:
    def training(data: Inputs) -> list[Any]:
        return [data.csv("table"), "--target", "late"]

    arguments: dict[str, Callable[[Inputs], list[Any]]] = {
        "fit": lambda data: ["fit", *training(data), "-o", data.out],
        "fit --plain": lambda data: ["fit", *training(data), "--plain", "-o", data.out],
        "predict": lambda data: ["predict", data.nk("model"), data.csv("new"), "--proba"],
        "eval": lambda data: ["eval", data.nk("model"), data.csv("new")],
        "eval --ways": lambda data: ["eval", data.npy("X"), "--labels", data.npy("y"), "--ways", 5, "--shots", 1],
        "explain": lambda data: ["explain", data.nk("model"), data.csv("new"), "--row", 3],
        "add": lambda data: ["add", data.nk("model"), data.csv("new"), "-o", data.out],
        "report": lambda data: ["report", *training(data), "-o", data.folder / "report.html"],
        "index": lambda data: ["index", data.npy("X"), "-o", data.out],
        "index --recall": lambda data: ["index", data.npy("X"), "--recall", 0.95, "-o", data.out],
        "search": lambda data: ["search", data.nk("index"), data.npy("Q")],
        "search --radius": lambda data: ["search", data.nk("index"), data.npy("Q"), "--radius", data.radius(data.X)],
        "add INDEX": lambda data: ["add", data.nk("index"), data.npy("Q"), "-o", data.out],
        "remove": lambda data: ["remove", data.nk("index"), 1, 2, 3, "-o", data.out],
        "duplicates": lambda data: ["duplicates", data.nk("index"), "--radius", data.radius(data.X) / 2],
        "impute": lambda data: ["impute", data.saved("gaps.csv", partial(with_gaps(data.delays).to_csv, index=False))],
        "outliers": lambda data: ["outliers", data.csv("delays")],
        "info MODEL": lambda data: ["info", data.nk("model")],
        "info INDEX": lambda data: ["info", data.nk("index")],
    }
    for name, make in arguments.items():
        yield Case(f"`nearkin {name}`", command(make))

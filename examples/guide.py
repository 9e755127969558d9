"""Draws the pictures of the README and docs/guide.md: `python examples/guide.py [FOLDER]`. It needs matplotlib."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from PIL import Image

import nearkin

BLUE, ORANGE, GREEN, GREY = "#0b6bb0", "#e07b12", "#12805c", "#8a93a3"
WASHES = ListedColormap(["#cee1ef", "#f9e5d0"])
Random = np.random.Generator


def panels(count: int) -> tuple[Figure, Any]:
    return plt.subplots(1, count, figsize=(8.4, 3), layout="constrained")


def textbook(rows: np.ndarray, targets: np.ndarray, **options: Any) -> nearkin.Model:
    return nearkin.fit(rows, targets, plain=True, **{"scale": "none", **options})


def draw_regions(axes: Axes, model: nearkin.Model, rows: np.ndarray, classes: np.ndarray, title: str) -> None:
    margin = 0.05 * np.ptp(rows, axis=0)
    across, up = np.linspace(rows.min(axis=0) - margin, rows.max(axis=0) + margin, 200).T
    grid = np.dstack(np.meshgrid(across, up)).reshape(-1, 2)
    axes.pcolormesh(across, up, model.predict(grid).reshape(200, 200), cmap=WASHES, vmin=0, vmax=1)
    for label, (colour, marker) in enumerate([(BLUE, "o"), (ORANGE, "^")]):
        axes.scatter(*rows[classes == label].T, c=colour, marker=marker, s=14, linewidths=0)
    axes.set(title=title, xticks=[], yticks=[])


def compare(
    sample: Callable[[int], tuple[np.ndarray, np.ndarray]], size: int, rivals: dict[str, dict[str, Any]]
) -> Any:
    """One panel for each set of options, titled with its accuracy on fresh rows."""
    training, fresh = sample(size), sample(20_000)
    _, all_axes = panels(len(rivals))
    for axes, (name, options) in zip(all_axes, rivals.items(), strict=True):
        model = textbook(*training, **options)
        draw_regions(axes, model, *training, f"{name}: {model.evaluate(*fresh)['accuracy']:.0%} right")
    return all_axes


def xor(random: Random) -> None:
    def sample(size: int) -> tuple[np.ndarray, np.ndarray]:
        corners = random.integers(2, size=(size, 2))
        return corners + random.normal(0, 0.2, (size, 2)), corners[:, 0] ^ corners[:, 1]

    compare(sample, 160, {"A straight border": {"method": "centroid"}, "5 neighbours": {"k": 5}})


def k(random: Random) -> None:
    def sample(size: int) -> tuple[np.ndarray, np.ndarray]:
        rows = random.uniform(-1, 1, (size, 2))
        return rows, (rows[:, 1] + random.normal(0, 0.3, size) > 0.6 * np.sin(5 * rows[:, 0])).astype(int)

    compare(sample, 250, {f"k = {k}": {"k": k} for k in (1, 13, 151)})


def scaling(random: Random) -> None:
    def sample(size: int) -> tuple[np.ndarray, np.ndarray]:
        tall = random.integers(2, size=size)
        return np.column_stack([random.normal(1.62 + 0.2 * tall, 0.055), random.normal(68 + 6 * tall, 12)]), tall

    for axes in compare(sample, 140, {"Metres and kilograms": {"k": 7}, "z-scores": {"k": 7, "scale": "zscore"}}):
        axes.set(xlabel="Height (m)", ylabel="Weight (kg)", xticks=[1.6, 1.7, 1.8, 1.9], yticks=[50, 70, 90])


def weights(random: Random) -> None:
    places, line = random.uniform(0, 6, (30, 1)), np.linspace(0, 6, 600)[:, None]
    values = np.sin(places[:, 0]) + random.normal(0, 0.15, 30)
    for axes, name in zip(panels(3)[1], ["uniform", "inverse-square", "gaussian"], strict=True):
        axes.plot(line, np.sin(line), c=GREY, ls="--", lw=1)
        axes.plot(line, textbook(places, values, k=7, weights=name).predict(line), c=ORANGE)
        axes.scatter(places, values, c=BLUE, s=14, zorder=3)
        axes.set(title=name, xticks=[], yticks=[])


def centroids(random: Random) -> None:
    def sample(size: int, stretch: float) -> tuple[np.ndarray, np.ndarray]:
        classes, noise = np.arange(size) % 2, random.normal(0, 1, (size, 2))
        return noise * np.where(classes[:, None], stretch, 1 / stretch) + 3 * classes[:, None] / stretch**2, classes

    cases = [("Round", 1, "centroid"), ("Unequal", 2, "centroid"), ("Unequal", 2, "knn")]
    samples = {stretch: (sample(140, stretch), sample(20_000, stretch)) for stretch in (1, 2)}
    for axes, (name, stretch, method) in zip(panels(3)[1], cases, strict=True):
        training, fresh = samples[stretch]
        model = textbook(*training, method=method)
        title = f"{name}, {'k-NN' if method == 'knn' else method}: {model.evaluate(*fresh)['accuracy']:.0%}"
        draw_regions(axes, model, *training, title)


def noise(random: Random) -> None:
    counts, axes = [0, 2, 5, 10, 20, 40], panels(1)[1]
    rows = random.normal(size=(2600, 2 + max(counts)))
    classes = (np.hypot(rows[:, 0], rows[:, 1]) > 1.18).astype(int)
    for name, colour, plain in [("Textbook k-NN", ORANGE, True), ("With a learned distance", BLUE, False)]:
        models = {count: nearkin.fit(rows[:600, : 2 + count], classes[:600], plain=plain) for count in counts}
        scores = [model.evaluate(rows[600:, : 2 + count], classes[600:]) for count, model in models.items()]
        axes.plot(counts, [100 * score["accuracy"] for score in scores], "o-", c=colour, label=name)
    axes.set(xlabel="Columns of noise beside the two that matter", ylabel="Accuracy (%)", ylim=(48, 102))
    axes.legend(frameon=False)


def cube(random: Random) -> None:
    (edges, distances), dimensions = panels(2)[1], np.array([1, 2, 3, 5, 10, 20, 50, 100])
    for share, colour in [(0.1, BLUE), (0.01, GREEN), (0.001, ORANGE)]:
        edges.semilogx(
            dimensions, share ** (1 / dimensions), "o-", c=colour, ms=4, label=f"{100 * share:g}% of the rows"
        )
    found = [nearkin.Index(random.random((1000, d))).search(random.random((100, d)), k=1000)[0] for d in dimensions]
    distances.semilogx(dimensions, [np.median(each[:, 0] / each[:, -1]) for each in found], "o-", c=BLUE, ms=4)
    edges.legend(frameon=False)
    for axes, title in [(edges, "Edge of a cube that holds…"), (distances, "Nearest ÷ farthest distance")]:
        axes.set(title=title, xlabel="Dimensions", ylim=(0, 1))
        axes.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])


def shell(random: Random) -> None:
    axes = panels(1)[1]
    for dimensions, colour in [(2, GREY), (10, GREEN), (50, ORANGE), (150, BLUE)]:
        cloud = nearkin.Index(random.normal(size=(20_000, dimensions)))
        radii = cloud.search(np.zeros(dimensions), k=20_000)[0].ravel()
        axes.hist(radii, np.linspace(0, 15, 120), density=True, color=colour, alpha=0.8)
        axes.text(np.median(radii), 0.64, f"d = {dimensions}", ha="center")
    axes.set(xlabel="Distance from the centre of a Gaussian", ylabel="Share of the points", ylim=(0, 0.72), yticks=[])


def penguins(_random: Random) -> None:
    path, columns = Path(__file__).with_name("penguins.csv"), ["bill_length_mm", "flipper_length_mm"]
    birds = np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8", missing_values="NA")
    model = nearkin.fit(path, target="species", columns=columns)
    across, up = np.linspace([31, 169], [61, 234], 400).T
    grid = dict(zip(columns, (axis.ravel() for axis in np.meshgrid(across, up)), strict=True))
    axes = panels(1)[1]
    regions = model.predict_proba(grid).argmax(axis=1).reshape(400, 400)
    axes.pcolormesh(across, up, regions, cmap=ListedColormap([*WASHES.colors, "#d0e6de"]))
    for species, colour, marker in zip(model.classes, (BLUE, ORANGE, GREEN), "o^s", strict=True):
        members = birds[birds["species"] == species]
        axes.scatter(*(members[column] for column in columns), c=colour, marker=marker, s=12, lw=0, label=species)
    accuracy = model.summary["estimate"]["accuracy"]
    axes.set(title=f"Species from two columns, with no option set: {accuracy:.0%} right on held-out birds")
    axes.set(xlabel="Bill length (mm)", ylabel="Flipper length (mm)", xlim=across[[0, -1]], ylim=up[[0, -1]])
    axes.legend(loc="upper left", framealpha=1)


def main(folder: Path) -> None:
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": 11})
    folder.mkdir(parents=True, exist_ok=True)
    for draw in (xor, k, scaling, weights, centroids, noise, cube, shell, penguins):
        draw(np.random.default_rng(1))
        plt.savefig(full := io.BytesIO(), dpi=110)
        plt.close()
        # A palette makes the file a third of the size.
        Image.open(full).convert("RGB").quantize(128).save(folder / f"{draw.__name__}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "docs/guide")

"""Speed and accuracy on pictures: `python -m benchmarks.images [PART ...]`.

The parts `speed` and `agreement` need PyTorch, torchvision and transformers; `omniglot` needs NEARKIN_TEST_DATA.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import nearkin
from benchmarks.pictures import ALTERATIONS, STAMPS, is_same, omniglot_runs, on_white, stamps
from benchmarks.timing import THREADS, against, duration, hardware, print_header, print_row, race

MODEL = "facebook/dinov2-small"


class Reference:
    """The model in `transformers`."""

    def __init__(self) -> None:
        import torch
        import transformers

        torch.set_num_threads(THREADS)
        self.processor = transformers.AutoImageProcessor.from_pretrained(MODEL)
        self.model = transformers.AutoModel.from_pretrained(MODEL).eval()

    def pixels(self, paths: list[Path]) -> Any:
        return self.processor([on_white(Image.open(path)) for path in paths], return_tensors="pt").pixel_values

    def embed(self, pixels: Any, batch: int = 8) -> np.ndarray:
        import torch

        with torch.inference_mode():
            parts = [self.model(part.to(self.model.dtype)).pooler_output for part in pixels.split(batch)]
        return torch.cat(parts).float().numpy()


def speed(scratch: Path) -> None:
    """nearkin loads its model and reads the files in every call. PyTorch is timed on its forward pass alone."""
    import torch

    paths, full, half = stamps()[::25][:32], Reference(), Reference()
    half.model.to(torch.bfloat16)
    pixels = full.pixels(paths)
    entrants = {"nearkin": lambda: nearkin.embed_images(paths, crop=True)}
    for name, peer in {"float32": full, "bfloat16": half}.items():
        for batch in (1, 8):
            peer.embed(pixels[:batch], batch)
            entrants[f"PyTorch, {name}, batches of {batch}"] = lambda peer=peer, batch=batch: peer.embed(pixels, batch)
    times = race(entrants, rounds=3, budget=2)
    print_header("Encoder", "A picture", "nearkin is", "Target")
    for name, run in times.items():
        ratio = against(run.seconds / times["nearkin"].seconds, 1) if name != "nearkin" else ("", "")
        print_row(name, duration(run.seconds / len(paths)), *ratio)


def agreement(scratch: Path) -> None:
    """Pictures of 256 × 256 are cropped but not resampled, so both sides see the same pixels."""
    files, reference = stamps()[::4], Reference()
    squares = [scratch / f"{number}.bmp" for number in range(len(files))]
    for file, square in zip(files, squares, strict=True):
        on_white(Image.open(file)).resize((256, 256)).save(square)
    print_header("Cosine to transformers", "Pictures", "Least", "Median")
    for name, paths in {"The same pixels": squares, "From the file": files}.items():
        ours, theirs = nearkin.embed_images(paths, crop=True), reference.embed(reference.pixels(paths))
        cosines = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
        print_row(name, len(paths), f"{cosines.min():.4f}", f"{np.median(cosines):.5f}")


def copies(scratch: Path) -> None:
    index, originals = nearkin.index_images(STAMPS, scratch / "stamps.nk"), stamps()
    print_header("Copy", "Stamps", "Original found first")
    # Crops are the hardest, so every stamp is cropped.
    for name, step in {"Central 80%": 1, "Half size": 7, "JPEG, quality 50": 7}.items():
        (scratch / name).mkdir()
        for number in range(0, len(originals), step):
            ALTERATIONS[name](Image.open(originals[number]).convert("RGBA"), scratch / name / str(number))
        found = nearkin.search_images(index, scratch / name, k=1)
        right = [is_same(originals[int(Path(query).stem)], STAMPS / nearest[0][0]) for query, nearest in found.items()]
        print_row(name, len(right), f"{np.mean(right):.1%}")


def few_shot(scratch: Path) -> None:
    paths = stamps()
    rows, classes = nearkin.embed_images(paths), [str(path.parent.relative_to(STAMPS)) for path in paths]
    print_header("Episodes", "Classes", "Accuracy", "95% interval")
    for shots in (1, 5):
        score = nearkin.few_shot_accuracy(rows, classes, ways=5, shots=shots)
        low, high = score["interval"]
        print_row(f"5-way {shots}-shot", score["classes"], f"{score['accuracy']:.1%}", f"{low:.1%} to {high:.1%}")


def omniglot(scratch: Path) -> None:
    runs = list(omniglot_runs(scratch))
    print_header("Omniglot, 20-way one-shot", "Accuracy")
    for name, drawings in {"nearkin": None, "nearkin, deep features alone": False}.items():
        right = []
        for examples, queries, truth in runs:
            predicted = nearkin.fit(examples, drawings=drawings).predict(queries)
            right.extend(predicted == [truth[query] for query in sorted(truth)])
        print_row(name, f"{np.mean(right):.1%}")


def centroids(scratch: Path) -> None:
    from sklearn.neighbors import NearestCentroid

    random, classes = np.random.default_rng(0), 100_000
    means = random.standard_normal((classes, 384), np.float32)
    labels = np.tile(np.arange(classes), 2)
    rows = means[labels] + 0.5 * random.standard_normal((len(labels), 384), np.float32)
    queries = means[:2000] + 0.5 * random.standard_normal((2000, 384), np.float32)
    ours = nearkin.fit(rows, labels, task="classify", plain=True, method="centroid", scale="none")
    theirs = NearestCentroid().fit(rows[:4], [0, 0, 1, 1])
    # Its own fit compares every label with every row, which takes minutes.
    theirs.classes_, theirs.class_prior_ = np.arange(classes), np.full(classes, 1 / classes)
    theirs.centroids_ = rows.reshape(2, classes, -1).mean(axis=0).astype(theirs.centroids_.dtype)
    times = race({"nearkin": lambda: ours.predict(queries), "scikit-learn": lambda: theirs.predict(queries)}, budget=2)
    assert (times["nearkin"].result == times["scikit-learn"].result).all()
    print_header("Nearest centroid", "nearkin", "scikit-learn", "Ratio", "Target")
    seconds = [run.seconds for run in times.values()]
    print_row("2,000 queries, 100,000 classes × 384", *map(duration, seconds), *against(seconds[1] / seconds[0], 5))


PARTS = {part.__name__: part for part in (speed, agreement, copies, few_shot, omniglot, centroids)}

if __name__ == "__main__":
    print(hardware())
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder))

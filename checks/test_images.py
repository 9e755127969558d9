"""Pictures with the real model, which these checks download. They need Debian's tuxpaint-stamps-default."""

import csv
import io
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import BINARY
from PIL import Image

import nearkin
from benchmarks.pictures import ALTERATIONS, STAMPS, omniglot_runs, on_white, stamps

BIRDS = STAMPS / "animals/birds"


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def cosines(a, b):
    return (a * b).sum(axis=-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def test_vectors_agree_with_transformers():
    """The file holds `pooler_output` for every hundredth stamp on white, as `benchmarks.images.Reference` gives it."""
    theirs, paths = np.load(Path(__file__).parent / "dinov2_reference.npy").astype(float), stamps()[::100]
    ours = nearkin.embed_images(paths, crop=True)
    assert ours.dtype == np.float32
    assert min(cosines(ours, theirs)) > 0.995


def test_panoramas_that_share_their_middle_are_far_apart_and_found_by_their_ends(tmp_path):
    names = ["animals/birds/crow", "food/fruit/lemon", "town/roadsigns/stop", "animals/birds/hen", "food/fruit/pear"]
    thirds = [np.asarray(on_white(Image.open(STAMPS / f"{name}.png")).resize((300, 300))) for name in names]
    shutil.copytree(BIRDS / "cartoon", tmp_path / "photos")
    for name, parts in {"first": [0, 2, 1], "second": [3, 2, 4]}.items():
        Image.fromarray(np.hstack([thirds[part] for part in parts])).save(tmp_path / f"photos/{name}.jpg")
    index = nearkin.index_images(tmp_path / "photos", tmp_path / "photos.nk")
    assert cosines(*nearkin.embed_images([tmp_path / "photos/first.jpg", tmp_path / "photos/second.jpg"])) < 0.7
    found = nearkin.search_images(index, [thirds[end] for end in (0, 1, 3, 4)], k=1)
    assert [nearest[0][0] for nearest in found.values()] == ["first.jpg"] * 2 + ["second.jpg"] * 2
    assert max(nearest[0][1] for nearest in found.values()) < 0.2


@pytest.mark.parametrize("bits", [10, 12])
def test_a_deep_tiff_is_near_its_eight_bit_copy(tmp_path, bits):
    deep = np.asarray(on_white(Image.open(BIRDS / "crow.png")).convert("L"), np.uint16) * (2 ** (bits - 8) - 1)
    Image.fromarray(deep).save(tmp_path / "deep.tif")
    assert cosines(*nearkin.embed_images([tmp_path / "deep.tif", (deep >> (bits - 8)).astype(np.uint8)])) > 0.995


def test_the_first_use_downloads_and_without_a_network_says_what_to_do(command, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(command.folder / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    arguments = "index", BIRDS / "cartoon", "-o", "birds.nk"
    assert "--model FOLDER" in command(*arguments, status=1).stderr
    monkeypatch.delenv("HF_HUB_OFFLINE")
    command(*arguments)
    assert list(command.folder.glob("cache/models--facebook--dinov2-small/snapshots/*/model.safetensors"))


def test_a_killed_run_resumes_and_altered_copies_find_their_originals(command):
    run = subprocess.Popen([BINARY, "index", BIRDS, "-o", "birds.nk", "--threads", "1"], cwd=command.folder)
    journal = command.folder / "birds.nk.unfinished"
    while run.poll() is None and not (journal.exists() and journal.stat().st_size > 4000):
        time.sleep(0.01)
    run.send_signal(signal.SIGKILL)
    run.wait()
    assert command.json("index", BIRDS, "-o", "birds.nk")["pictures"]["reused"] >= 2

    (command.folder / "copies").mkdir()
    for name, save in ALTERATIONS.items():
        for original in sorted(BIRDS.glob("*.png"))[:10]:
            save(Image.open(original).convert("RGBA"), command.folder / "copies" / f"{original.stem} {name}")
    found = rows_of(command("search", "birds.nk", "copies", "-k", 1))
    assert [row["id"] for row in found] == [row["query"].split()[0] + ".png" for row in found]
    assert len(found) == 30

    command("search", "birds.nk", BIRDS / "crow.png", "-k", 4, "-o", "matches.html")
    assert (command.folder / "matches.html").read_text(encoding="utf-8").count("data:image/jpeg") == 5


def test_a_few_pictures_a_class_and_a_class_added_later(command):
    examples = {
        "examples/bird": [BIRDS / f"{name}.png" for name in ("crow", "duck", "hen")],
        "examples/fruit": [STAMPS / f"food/fruit/{name}.png" for name in ("apple_red", "lemon", "mango")],
        "more/sign": [STAMPS / f"town/roadsigns/{name}.png" for name in ("stop", "yield", "no_uturn")],
    }
    for folder, pictures in examples.items():
        (command.folder / folder).mkdir(parents=True)
        for picture in pictures:
            shutil.copy(picture, command.folder / folder)
    assert command.json("fit", "examples", "-o", "model.nk")["method"] == "centroid"
    summary = command("info", "model.nk").stdout
    assert "dinov2-small" in summary
    assert "--" not in summary
    assert command.json("add", "model.nk", "more")["added_classes"] == 1
    queries = [BIRDS / "blackbird.png", STAMPS / "food/fruit/pear.png", STAMPS / "town/roadsigns/no_entry_sign.png"]
    assert [rows_of(command("predict", "model.nk", query))[0]["prediction"] for query in queries] == [
        "bird",
        "fruit",
        "sign",
    ]
    assert list(nearkin.load(command.folder / "model.nk").predict(queries)) == ["bird", "fruit", "sign"]
    assert command.json("eval", "model.nk", "examples")["accuracy"] == 1


@pytest.mark.parametrize("first", [2, 6])
def test_classes_of_one_picture_are_still_found_beside_larger_ones(first, tmp_path):
    kinds = "animals/birds", "food/fruit", "town/roadsigns", "animals/insects", "plants/flowers", "animals/fish"
    queries, truth = [], []
    for number, kind in enumerate((*kinds, "food/vegetables")):
        pictures, folder = sorted((STAMPS / kind).glob("*.png")), tmp_path / ("first" if number < first else "more")
        (folder / str(number)).mkdir(parents=True)
        for picture in pictures[: 1 if number < 2 else 5]:
            shutil.copy(picture, folder / str(number))
        if number < 2:
            queries, truth = queries + pictures[1:13], truth + [str(number)] * 12

    def accuracy(**options):
        model = nearkin.fit(tmp_path / "first", **options)
        model.add(tmp_path / "more")
        return np.mean(model.predict(queries).astype(str) == truth)

    # Naming a scale gives Euclidean centroids, under which the classes of five take nearly every query.
    assert accuracy() > accuracy(scale="unit") + 0.25


def test_an_unreadable_file_keeps_its_row(tmp_path):
    (tmp_path / "broken.jpg").write_text("text")
    with pytest.warns(UserWarning, match="broken.jpg"):
        rows = nearkin.embed_images([tmp_path / "broken.jpg", BIRDS / "crow.png"])
    assert np.isnan(rows).any(axis=1).tolist() == [True, False]


def test_omniglot_beats_the_hausdorff_baseline(tmp_path):
    right = []
    for examples, queries, truth in omniglot_runs(tmp_path):
        right.extend(nearkin.fit(examples).predict(queries) == [truth[query] for query in sorted(truth)])
    assert np.mean(right) > 0.612

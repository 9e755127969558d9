"""Pictures, on a tiny model with made-up weights. `checks/test_images.py` has the real one."""

import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tiny_pictures import (
    MODEL,
    SAVED,
    SAVED_COMMANDS,
    fill_cache,
    lay_out,
    model_files,
    pixels,
    save,
    saved_model,
    write_files,
)

import nearkin


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("model"), model_files())


@pytest.fixture
def embed(model):
    return lambda pictures, **options: nearkin.embed_images(pictures, model=model, **options)


def gap(a, b):
    return np.abs(a - b).max()


def test_every_part_of_a_picture_counts(embed):
    for width, height in (70, 70), (120, 70), (70, 210), (2000, 40):
        whole = pixels(1, width, height)
        for edge in np.s_[:2], np.s_[-2:], np.s_[:, :2], np.s_[:, -2:]:
            marked = whole.copy()
            marked[edge] = 0
            assert gap(embed(whole), embed(marked)) > 1e-4, (width, height, edge)
    wide, marked = pixels(1, 210), pixels(1, 210)
    marked[:, :60] = 0
    assert gap(embed(wide, crop=True), embed(marked, crop=True)) == 0


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_few_bits_in_a_deep_file_are_scaled_up(embed, tmp_path, bits):
    grey = pixels(2)[..., 1].astype(np.uint16)
    grey[:5] = 255
    deep = np.rint(grey / 255 * (2**bits - 1)).astype(np.uint16)
    for name in "deep.tif", "deep.png":
        assert gap(embed(save(tmp_path / name, deep)), embed(grey.astype(np.uint8))) == 0
    deep[30, 30], grey[30, 30] = 65535, 255
    assert gap(embed(deep), embed(grey.astype(np.uint8))) == 0, "one hot pixel"
    opaque = np.dstack([deep, deep, deep, np.full_like(deep, 2**bits - 1)])
    assert gap(embed(opaque), embed(deep)) == 0


def test_a_narrow_band_of_a_deep_file_is_stretched(embed):
    grey = np.tile(np.arange(256, dtype=np.uint16), (200, 1))
    assert gap(embed(30_000 + 3 * grey), embed(grey.astype(np.uint8))) == 0


def test_bytes_images_and_arrays_give_the_vector_of_their_file(embed, tmp_path):
    array = pixels(3, 90)
    path, jpeg = save(tmp_path / "a.png", array), save(tmp_path / "a.jpg", array)
    data, expected = path.read_bytes(), embed(path)
    arrays = [array, array / 255, array.astype(np.float32), array.astype(int), np.asfortranarray(array)]
    for same in [data, bytearray(data), io.BytesIO(data), Image.open(path), *arrays]:
        assert gap(embed(same), expected) == 0
    mixed = embed(iter([path, data, Image.open(path), array, np.moveaxis(array, 2, 0)]))
    assert np.array_equal(mixed, expected.repeat(5, axis=0))
    assert np.array_equal(embed(np.stack([array, array])), expected.repeat(2, axis=0))
    assert np.array_equal(embed(jpeg.read_bytes()), embed(jpeg))
    assert embed([]).shape == (0, expected.shape[1])


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16"])
def test_a_pil_image_is_read_as_its_file_is(embed, tmp_path, mode):
    image = Image.fromarray(np.dstack([pixels(1, 90), pixels(2, 90)[..., 0]]))
    image = Image.fromarray(pixels(1, 90)[..., 0].astype(np.uint16) * 16) if mode == "I;16" else image.convert(mode)
    exif = Image.Exif()
    exif[0x0112] = 3
    image.save(tmp_path / "turned.png", exif=exif)
    assert gap(embed(Image.open(tmp_path / "turned.png")), embed(tmp_path / "turned.png")) < 0.01


def test_what_is_no_picture_is_named_and_not_printed(embed):
    with pytest.warns(UserWarning, match="^skipped picture 1: not a JPEG[A-Za-z, ]*$"):
        assert np.isnan(embed([pixels(1), b"\0" * 999])).any(axis=1).tolist() == [False, True]
    for wrong, cause in [
        (np.zeros((3, 9, 9)), "channels first"),
        (-np.ones((9, 9)), "from -1.0"),
        ([np.zeros(9)], r"\(9,\)"),
    ]:
        with pytest.raises(ValueError, match=cause):
            embed(wrong)
    with pytest.raises(TypeError, match="not int"):
        embed([7])


def test_a_model_and_an_index_take_pictures_from_memory(model, tmp_path):
    photos = lay_out(tmp_path) / "photos"
    queries = [(photos / "a/wide.png").read_bytes(), Image.open(photos / "b/tall.png"), pixels(6)]
    fitted = nearkin.fit(photos, model=model, k=1)
    assert list(fitted.predict(queries)) == [fitted.predict(query)[0] for query in queries] == ["a", "b", "b"]
    assert "task" not in str(fitted.summary["columns"]) + fitted._repr_html_()
    found = nearkin.search_images(nearkin.index_images(photos, tmp_path / "i.nk", model=model), queries, k=1)
    assert {query: nearest[0][0] for query, nearest in found.items()} == {
        0: "a/wide.png",
        1: "b/tall.png",
        2: "b/even.png",
    }


def test_a_panorama_is_found_by_its_end_however_often_it_is_indexed(model, tmp_path):
    for name, seeds in {"first": (1, 2, 3), "second": (4, 2, 5), "other": (6,)}.items():
        save(tmp_path / f"photos/{name}.png", np.hstack([pixels(seed) for seed in seeds]))
    for _ in range(2):
        index = nearkin.index_images(tmp_path / "photos", tmp_path / "i.nk", model=model)
        found = nearkin.search_images(index, [pixels(seed) for seed in (1, 3, 4, 5)], k=3)
        assert [nearest[0][0] for nearest in found.values()] == ["first.png"] * 2 + ["second.png"] * 2
        assert all(len(dict(nearest)) == 3 for nearest in found.values())


def test_rows_that_were_changed_by_hand_do_not_lend_their_vectors_to_others(model, embed, tmp_path):
    photos, saved = lay_out(tmp_path) / "photos", tmp_path / "i.nk"
    index = nearkin.index_images(photos, saved, model=model)
    index.remove(["a/deep.png"])
    index.add(embed(pixels(9)), ids=["stranger"])
    index.save(saved)
    distances, names = nearkin.index_images(photos, saved, model=model).search(embed(photos), k=1)
    assert names.ravel().tolist() == ["a/deep.png", "a/wide.png", "b/even.png", "b/tall.png"]
    assert distances.max() < 1e-9


def test_a_removed_panorama_leaves_nothing_of_its_parts(model, command, tmp_path):
    photos, saved = lay_out(tmp_path) / "photos", tmp_path / "i.nk"
    index = nearkin.index_images(photos, saved, model=model)
    parts = re.search(rb" ([A-Za-z0-9+/]{128})", saved.read_bytes())[1]
    command("remove", saved, "a/wide.png")
    index.remove(["a/wide.png"])
    index.save(tmp_path / "python.nk")
    assert parts not in saved.read_bytes() + (tmp_path / "python.nk").read_bytes()
    assert len(nearkin.search_images(index, pixels(1), k=3)[0]) == 3
    assert "1 embedded, 3 already known" in command("index", photos, "-o", saved)


def test_a_copy_is_a_duplicate_and_a_panorama_with_the_same_middle_is_not(model, command, tmp_path):
    for name, seeds in {"first.png": (1, 2, 3), "copy.bmp": (1, 2, 3), "second.png": (4, 2, 5)}.items():
        save(tmp_path / name, np.hstack([pixels(seed) for seed in seeds]))
    groups = command("duplicates", tmp_path, "--radius", 0.001, "--model", model)
    assert groups.split() == ["group,id", "0,copy.bmp", "0,first.png"]


def test_a_contact_sheet_says_what_has_changed_and_what_found_nothing(model, command, tmp_path):
    photos, sheet = lay_out(tmp_path) / "photos", tmp_path / "sheet.html"
    index = nearkin.index_images(photos, tmp_path / "i.nk", model=model)
    save(photos / "b/even.png", pixels(7))
    (photos / "a/wide.png").touch()
    (photos / "a/deep.png").unlink()
    with pytest.warns(UserWarning, match="1 picture (changed|no longer) in") as warnings:
        nearkin.search_images(index, pixels(6), k=4, sheet=sheet)
    assert len(warnings) == 2
    assert [sheet.read_text("utf-8").count(note) for note in ("Changed since", "File not found", "No match")] == [
        1,
        1,
        0,
    ]
    command("search", tmp_path / "i.nk", photos / "b", "--radius", 1e-9, "-o", sheet)
    assert sheet.read_text("utf-8").count("No match") == 1
    with pytest.raises(ValueError, match="no name for a web page"):
        nearkin.search_images(index, pixels(6), k=1, sheet=photos / "a/wide.png")


@pytest.mark.parametrize("dtype", ["F16", "BF16"])
def test_weights_in_half_precision_are_read(embed, tmp_path, dtype):
    half = write_files(tmp_path, model_files(dtype=dtype))
    assert np.array_equal(nearkin.embed_images(pixels(1), model=half), embed(pixels(1)))


@pytest.mark.parametrize(
    ("file", "name", "value"),
    [
        ("config", "hidden_act", "relu"),
        ("config", "num_channels", 1),
        ("config", "num_register_tokens", 4),
        ("preprocessing", "do_normalize", False),
        ("preprocessing", "do_flip_channel_order", True),
        ("preprocessing", "rescale_factor", 1 / 127.5),
        ("preprocessing", "resample", 2),
        ("preprocessing", "size", {"height": 56, "width": 56}),
    ],
)
def test_a_setting_that_is_not_implemented_is_an_error(tmp_path, file, name, value):
    with pytest.raises(ValueError, match=f'"{name}" to .* does not implement'):
        nearkin.embed_images(pixels(1), model=write_files(tmp_path, model_files(**{file: {name: value}})))


@pytest.mark.parametrize("saved", sorted(SAVED.iterdir()), ids=lambda saved: saved.name)
def test_saved_files_answer_as_they_did(command, saved, tmp_path, monkeypatch):
    version = int(saved.name.split("-")[1])
    fill_cache(lay_out(tmp_path) / "cache", saved_model(version))
    fill_cache(tmp_path / "cache", model_files(seed=1), commit="beef")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_CACHE", "cache")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def assert_same(name, file):
        verb, *arguments = SAVED_COMMANDS[name]
        found = pd.read_csv(io.StringIO(command(verb, file, *arguments)))
        pd.testing.assert_frame_equal(found, pd.read_csv(saved / f"{name}.csv"), atol=1e-4)

    for name in SAVED_COMMANDS:
        assert_same(name, saved / f"{name}.nk")
    nearkin.load(saved / "model.nk").save("again.nk")
    assert_same("model", "again.nk")
    shutil.copy(saved / "index.nk", "again.nk")
    assert "0 embedded" in command("index", "photos", "-o", "again.nk", "--model", MODEL)
    assert_same("index", "again.nk")

"""A tiny DINOv2 with made-up weights, and pictures for it. Both come from whole numbers, so are alike everywhere.

`python tiny_pictures.py NEARKIN VERSION` saves an index and a model of pictures with their answers. Run it once for a
new format version, and never again for an old one.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

MODEL = "tiny/dinov2"
COMMIT = "c0ffee"
WIDTH = 32
PHOTOS = Path(__file__).parent / "photos"
SAVED = Path(__file__).parent / "saved_pictures"
SAVED_COMMANDS = {"index": ["search", "queries", "-k", "4"], "model": ["predict", "queries", "--proba"]}


def model_files(seed=0, dtype="F32", config=(), preprocessing=()):
    """One block of two heads, trained on 5 × 5 patches and run on 4 × 4. Half precision holds every weight exactly."""
    block = "encoder.layer.0"
    layers = {"embeddings.patch_embeddings.projection": [WIDTH, 3, 14, 14], "layernorm": [WIDTH]}
    layers |= {f"{block}.attention.attention.{part}": [WIDTH, WIDTH] for part in ("query", "key", "value")}
    layers |= {f"{block}.attention.output.dense": [WIDTH, WIDTH], f"{block}.norm1": [WIDTH], f"{block}.norm2": [WIDTH]}
    layers |= {f"{block}.mlp.fc1": [3 * WIDTH, WIDTH], f"{block}.mlp.fc2": [WIDTH, 3 * WIDTH]}
    shapes = {"embeddings.cls_token": [1, 1, WIDTH], "embeddings.position_embeddings": [1, 26, WIDTH]}
    shapes |= {f"{block}.layer_scale{number}.lambda1": [WIDTH] for number in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    header, body = {}, b""
    for number, (name, shape) in enumerate(shapes.items()):
        steps = np.arange(np.prod(shape), dtype=np.int64) + 97 * number + seed
        is_gain = len(shape) == 1 and not name.endswith("bias")
        values = (steps**3 % 10_007 % 255 - 127) / (128 if is_gain else 512)
        halves = values.astype("<f4").view("<u2")[1::2]
        data = {"F32": values.astype("<f4"), "F16": values.astype("<f2"), "BF16": halves}[dtype].tobytes()
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(body), len(body) + len(data)]}
        body += data
    header = json.dumps(header).encode()
    sizes = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 1, "patch_size": 14}
    framing = {"size": {"shortest_edge": 64}, "crop_size": {"height": 56, "width": 56}}
    levels = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    return {
        "config.json": json.dumps({"model_type": "dinov2", "layer_norm_eps": 1e-6} | sizes | dict(config)).encode(),
        "preprocessor_config.json": json.dumps(framing | levels | dict(preprocessing)).encode(),
        "model.safetensors": len(header).to_bytes(8, "little") + header + body,
    }


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def fill_cache(cache, files, commit=COMMIT):
    """Leaves `files` in a Hugging Face cache as the main branch of `MODEL`."""
    root = cache / f"models--{MODEL.replace('/', '--')}"
    write_files(root / "refs", {"main": commit.encode()})
    return write_files(root / "snapshots" / commit, files)


def pixels(seed, width=70, height=70):
    """Stripes whose colour and direction depend on `seed`."""
    y, x, channel = np.indices((height, width, 3))
    wave = abs((x * (seed % 4) + y * (1 + channel) + 40 * channel) % 128 - 64)
    return (wave + (seed + 1) * (37 + 58 * channel) ** 2 % 190).astype(np.uint8)


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)
    return path


def lay_out(folder):
    """The pictures of the saved files, and queries for them. They are kept as files, since an index hashes them."""
    for photo in shutil.copytree(PHOTOS, folder / "photos").glob("*/*.png"):
        with Image.open(photo) as picture:
            save(folder / "queries" / photo.name, np.asarray(picture)[5:, 9:])
    return folder


def save_version(nearkin, version):
    saved = SAVED / f"version-{version}"
    saved.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        fill_cache(lay_out(Path(folder)) / "cache", saved_model(version))
        environment = os.environ | {"HF_HUB_CACHE": "cache", "HF_HUB_OFFLINE": "1"}

        def run(*arguments):
            line = [nearkin, *arguments, "--quiet"]
            return subprocess.run(line, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE).stdout

        for (name, (command, *arguments)), maker in zip(SAVED_COMMANDS.items(), ("index", "fit"), strict=True):
            run(maker, "photos", "--model", MODEL, "-o", saved / f"{name}.nk")
            (saved / f"{name}.csv").write_bytes(run(command, saved / f"{name}.nk", *arguments))


def saved_model(version):
    """Version 1 took no notice of the setting `resample`."""
    return model_files(preprocessing={"resample": 2} if version == 1 else {})


if __name__ == "__main__":
    save_version(Path(sys.argv[1]).resolve(), int(sys.argv[2]))

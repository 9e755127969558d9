"""Runs every snippet of the README, of docs/ and of `--help`. `cargo test` runs those of docs/rust.md."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import BINARY
from PIL import Image

import nearkin
from benchmarks.pictures import STAMPS, on_white

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def help_of(*command):
    """At the width of the narrowest usual terminal, where a long example would break in two."""
    narrow = os.environ | {"COLUMNS": "80"}
    return subprocess.run([BINARY, *command, "--help"], env=narrow, capture_output=True, text=True, check=True).stdout


def commands():
    return re.findall(r"^  (?!help )([a-z]+)  ", help_of(), re.MULTILINE)


@pytest.fixture
def folder(tmp_path):
    """The files that the snippets name. Any animals stand in for the birds."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    penguins = pd.read_csv(ROOT / "examples/penguins.csv")
    for name in "penguins", "new", "test":
        penguins.to_csv(tmp_path / f"{name}.csv", index=False)
    penguins.to_parquet(tmp_path / "new.parquet")
    nearkin.fit(penguins, target="body_mass_g", plain=True).save(tmp_path / "prices.nk")
    (tmp_path / "places.csv").write_text("name,latitude,longitude\nOslo,59.9,10.8\nRome,41.9,12.5\n")
    pixels = np.random.default_rng(0).integers(256, size=(50, 64), dtype=np.uint8)
    for name, values in {
        "pixels": pixels,
        "vectors": pixels,
        "queries": pixels[:3],
        "digits": np.arange(50) % 10,
    }.items():
        np.save(tmp_path / f"{name}.npy", values)
    dois = ["1706.03762", "1810.04805", *(f"2001.{number:05}" for number in range(48))]
    papers = pd.DataFrame(
        {"doi": dois, "year": 1990 + np.arange(50) % 35, "venue": "arXiv", "vector": list(pixels / 1)}
    )
    papers.to_parquet(tmp_path / "papers.parquet")
    papers[:3].to_parquet(tmp_path / "revised.parquet")
    nearkin.Index(papers, id="doi", attributes=["year", "venue"]).save(tmp_path / "papers.nk")

    animals = {"birds": ["amphibians", "birds", "fish", "insects", "mammals"], "more_birds": ["marsupials"]}
    for name, kinds in animals.items():
        for kind in kinds:
            (tmp_path / name / kind).mkdir(parents=True)
            for picture in sorted((STAMPS / "animals" / kind).glob("*.png"))[:2]:
                shutil.copy(picture, tmp_path / name / kind)
    photos = shutil.copytree(tmp_path / "birds", tmp_path / "photos")
    for name, picture in zip(["cat.jpg", "dog.png"], sorted(photos.rglob("*.png")), strict=False):
        on_white(Image.open(picture)).save(tmp_path / name)
    return tmp_path


def run(folder, *arguments):
    path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(arguments, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def run_shell(folder, lines):
    # `cargo run` is for the checkout. `scripts/test` is left out because `.ci/run` has just run it.
    in_checkout = f"cargo run --manifest-path {shlex.quote(str(ROOT / 'Cargo.toml'))}"
    lines = [line.replace("cargo run", in_checkout) for line in lines if not line.startswith("scripts/test ")]
    run(folder, "bash", "-euxo", "pipefail", "-c", "\n".join(lines))


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page, "sh")], ids=lambda page: page.name)
def test_shell_snippets_run(page, folder):
    run_shell(folder, "".join(snippets(page, "sh")).splitlines())


# `test_other_libraries.py` runs that page, with the libraries that it needs.
PYTHON_PAGES = [page for page in PAGES if snippets(page, "python") and page.name != "other-libraries.md"]


@pytest.mark.parametrize("page", PYTHON_PAGES, ids=lambda page: page.name)
def test_python_snippets_run(page, folder):
    (folder / "page.py").write_text("\n".join(snippets(page, "python")))
    run(folder, sys.executable, "page.py")


def test_every_command_has_examples_that_run(folder):
    lines = []
    for command in [[], *([name] for name in commands())]:
        examples = re.search(r"^Examples?:\n((?:  .*\n)+)", help_of(*command), re.MULTILINE)
        assert examples, command
        lines += examples[1].splitlines()
    run_shell(folder, lines)


@each_page
def test_no_snippet_escapes_the_tests(page):
    languages = set(re.findall(r"^ *```(.*)", page.read_text(), re.MULTILINE)[::2])
    assert languages <= ({"rust"} if page.name == "rust.md" else {"python", "sh", "text"})


def test_the_manual_and_the_help_name_the_same_options():
    def options(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))

    # The manual has the short forms of `--output` and `--k`.
    real = options("".join(help_of(command) for command in commands())) - {"--output", "--k"}
    named = options("".join(page.read_text() for page in PAGES))
    of_other_programs = options("--bench --conditions --features --open --path --peers --quick --release --workspace")
    assert named - of_other_programs == real


@each_page
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_reference_has_the_docstrings_of_today():
    run(ROOT, sys.executable, "scripts/reference.py", "--check")

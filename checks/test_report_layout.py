"""Reports with awkward names, on a desktop, on a phone and on paper. It needs poppler-utils and a Chinese font."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FIND_FAULTS = (Path(__file__).parent / "layout_faults.js").read_text()
# A4 inside the page's margins of 16 mm, in CSS pixels; and those margins' edges in points.
PAPER_WIDTH, LEFT_MARGIN, RIGHT_MARGIN = 672, 45, 551

PLANTS = ["Tomato", "Corn_(maize)", "Cherry_(including_sour)"]
DISEASES = ["Septoria_leaf_spot", "Spider_mites Two-spotted_spider_mite", "Late_blight", "Yellow_Leaf_Curl_Virus"]
QUESTION = "On a scale of one to ten, how satisfied were you in the past twelve months, all things considered, with the"
NAMES = {
    "chinese": (
        [f"番茄叶片早期{disease}斑病害" for disease in "褐灰黑白"],
        [f"叶片{side}面病斑的平均直径（毫米）" for side in "正背侧"],  # noqa: RUF001
    ),
    "unspaced": (
        [f"{plant}___{disease}" for plant in PLANTS for disease in DISEASES],
        [f"MeanGreenChannelIntensityOfTheSegmentedLeafRegion{number}" for number in range(3)],
    ),
    "long": (
        [f"I would {how} recommend this service to a friend or a colleague" for how in ("never", "perhaps", "gladly")],
        [f"{QUESTION} {subject}?" for subject in ("price", "delivery", "support staff")],
    ),
    "letters": ([chr(ord("A") + letter) for letter in range(26)], ["x", "y", "z"]),
    "thirty": ([f"Department of subject number {number}" for number in range(30)], ["x", "y", "z"]),
}


def table_of(classes, columns):
    """Classes that overlap a little, with some wrong labels, outliers and duplicates, and long ids."""
    random, rows = np.random.default_rng(0), max(600, 150 * len(classes))
    codes = np.arange(rows) % len(classes)
    values = random.normal(0, 3, (len(classes), 3))[codes] + random.normal(0, 0.7, (rows, 3))
    codes[:40] = (codes[:40] + 1) % len(classes)
    values[40:52] *= np.arange(8, 20)[:, np.newaxis]
    values[60:80] = values[82:102]
    table = pd.DataFrame(values.round(5), columns=columns)
    return table.assign(
        file=[f"{classes[code]}/{row}.JPG" for row, code in enumerate(codes)], label=np.array(classes)[codes]
    )


def faults_on_paper(pdf):
    """The words that stand in a margin or over one another."""
    listing = subprocess.run(["pdftotext", "-bbox", pdf, "-"], capture_output=True, check=True, encoding="utf-8").stdout
    faults = []
    for page in listing.split("<page ")[1:]:
        found = re.findall(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)<', page)
        words, (left, top, right, bottom) = [word[4] for word in found], np.array([word[:4] for word in found], float).T
        top, bottom = top + (bottom - top) / 3, bottom - (bottom - top) / 3
        across = np.minimum.outer(right, right) - np.maximum.outer(left, left)
        down = np.minimum.outer(bottom, bottom) - np.maximum.outer(top, top)
        faults += [
            f"overprints: {words[a]} and {words[b]}" for a, b in np.argwhere(np.triu((across > 1) & (down > 0), 1))
        ]
        faults += [
            f"in the margin: {words[at]}" for at in np.flatnonzero((left < LEFT_MARGIN - 2) | (right > RIGHT_MARGIN))
        ]
    return faults


def faults_of(page, pdf):
    faults = []
    for media, width in ("screen", 1280), ("screen", 390), ("print", PAPER_WIDTH):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        faults += [f"at {width} px, {fault}" for fault in page.evaluate(FIND_FAULTS, width == 390)]
    page.pdf(path=pdf, format="A4")
    return faults + faults_on_paper(pdf)


def test_each_kind_of_fault_is_noticed(browser, tmp_path):
    page = browser.new_page()
    page.set_content(
        f"""<style>@page {{ margin: 16mm }}</style><p>{"wide" * 99}</p><p style="transform: rotate(180deg)">upside</p>
        <p>under<span style="margin-left: -2em">over</span></p>
        <div class="legend"><span>a</span> <span>a</span></div>"""
    )
    faults = "\n".join(faults_of(page, tmp_path / "page.pdf"))
    for kind in "overflows: wide", "turned: upside", "overlaps: under and over", "repeats: a", "overprints: ":
        assert kind in faults


@pytest.mark.parametrize("kind", NAMES)
def test_no_text_overflows_overlaps_or_repeats(browser, command, kind):
    table_of(*NAMES[kind]).to_csv(command.folder / "table.csv", index=False)
    found = command.json("report", "table.csv", "--target", "label", "--id", "file", "--plain")
    page, pdf = browser.new_page(), command.folder / "table.pdf"
    page.goto((command.folder / "table.html").as_uri())
    assert page.locator("table.list").count() == 3
    assert faults_of(page, pdf) == []

    printed = subprocess.run(["pdftotext", "-layout", pdf, "-"], capture_output=True, encoding="utf-8").stdout
    counts = Counter(str(count or "·") for row in found["summary"]["estimate"]["confusion"]["counts"] for count in row)
    assert not counts - Counter(printed.split())


def test_row_labels_stay_in_view_on_a_phone(browser, command):
    table_of(*NAMES["letters"]).to_csv(command.folder / "table.csv", index=False)
    command("report", "table.csv", "--target", "label", "--id", "file", "--plain")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((command.folder / "table.html").as_uri())
    label = page.locator(".confusion tbody th").first
    before = label.bounding_box()["x"]
    assert page.locator(".scroll").first.evaluate("frame => (frame.scrollLeft = 9999, frame.scrollLeft)") > 100
    assert label.bounding_box()["x"] == before


def test_the_page_is_dark_where_the_screen_is_and_light_on_paper(browser, command, data):
    command("report", data / "tables/penguins.csv", "--target", "species", "--plain")
    page = browser.new_page(color_scheme="dark")
    page.goto((command.folder / "penguins.html").as_uri())

    def brightness(selector, attribute):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{attribute}")
        return np.mean([int(level) for level in re.findall(r"\d+", colour)[:3]])

    inks = [("body", "color"), ("text", "fill"), ("text.named", "fill"), ("polyline", "stroke")]
    assert min(brightness(*ink) for ink in inks) > brightness("body", "backgroundColor") + 120
    page.emulate_media(media="print")
    assert max(brightness(*ink) for ink in inks) < brightness("body", "backgroundColor") - 120

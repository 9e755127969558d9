"""Real tables as they are, and saved again in every way that people save them."""

import csv
import gzip
import json
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

TARGETS = {
    "adult_test.csv": "income",
    "adult_train.csv": "income",
    "bank-additional.csv": "y",
    "california_housing.csv": "median_house_value",
    "diamonds.csv": "price",
    "penguins.csv": "species",
    "penguins_raw.csv": "Species",
    "titanic.csv": "Survived",
    "watermelon_zh.csv": "好瓜",
    "winequality-red.csv": "quality",
}


@pytest.mark.parametrize(("name", "target"), TARGETS.items())
def test_every_table_fits_as_it_is(command, data, name, target):
    path = data / "tables" / name
    summary = command.fit(path, target)
    assert summary["task"] == ("regress" if target in ("price", "median_house_value") else "classify")
    assert len(command.predict(path)) == len(pd.read_csv(path, sep=None, engine="python"))


def test_titanic_leaves_out_ids_and_free_text(command, data):
    summary = command.fit(data / "tables/titanic.csv", "Survived")
    left_out = {
        column["name"]: column["role"] for column in summary["columns"] if column["role"] in ("id", "free text")
    }
    assert left_out == {"PassengerId": "id", "Name": "free text", "Ticket": "free text", "Cabin": "free text"}
    assert summary["estimate"]["accuracy"] > 0.78
    assert b"Braund" not in (command.folder / "model.nk").read_bytes()
    assert command.predict(data / "tables/titanic_unlabelled.csv")[0]["PassengerId"] == "892"


def test_labels_that_end_in_a_full_stop_are_shown(command, data):
    command.fit(data / "tables/adult_train.csv", "income", "-k", 5)
    error = command("eval", "model.nk", data / "tables/adult_test.csv", status=1).stderr
    assert '"<=50K.", ">50K."' in error
    assert '"<=50K", ">50K"' in error


def test_namibia_is_a_country(command, data):
    command.fit(data / "geo/places.csv.gz", "countrycode", "--metric", "haversine", "-k", 1)
    (command.folder / "windhoek.csv").write_text("latitude,longitude\n-22.56,17.08\n")
    assert command.predict("windhoek.csv") == [{"prediction": "NA"}]


def test_csv_conformance(command, data):
    """Each column in turn names the rows of an index, so a search prints its cells."""
    files = sorted((data / "csv-conformance/csv-spectrum/csvs").iterdir())
    assert files
    for path in files:
        expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_bytes())
        for column in expected[0]:
            command(
                "index",
                path,
                "--metric",
                "hamming",
                "--id",
                column,
                "--categorical",
                column,
                "--columns",
                column,
                "-o",
                "index.nk",
            )
            lines = command("search", "index.nk", path, "-k", 1, "--json").stdout.splitlines()
            assert [str(json.loads(line)["query"]) for line in lines] == [row[column] for row in expected], path.name


def as_text(change=lambda text: text, encoding="utf-8", **options):
    return lambda table, path: path.write_bytes(change(table.to_csv(**{"index": False} | options)).encode(encoding))


def with_numbers(spell, **options):
    def save(table, path):
        numbers = table.iloc[:, :-1].select_dtypes("number")
        as_text(**options)(table.assign(**numbers.map(spell, na_action="ignore")), path)

    return save


def with_title(table, path):
    with pd.ExcelWriter(path) as book:
        table.to_excel(book, index=False, startrow=3, startcol=1)
        book.book.active["A1"] = "Measurements"


def shouting(table, path):
    words = table.iloc[:, :-1].select_dtypes(exclude="number").map(str.upper, na_action="ignore")
    as_text()(
        table.assign(**words).rename(columns=lambda name: f" {unicodedata.normalize('NFD', name.upper())} "), path
    )


def continental(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


WAYS = {
    "tabs.tsv": as_text(sep="\t"),
    "bars.txt": as_text(sep="|"),
    "semicolons.csv": as_text(sep=";"),
    "decimal commas.csv": as_text(sep=";", decimal=","),
    "quoted decimal commas.csv": as_text(decimal=","),
    "thousands.csv": with_numbers("{:,}".format),
    "continental thousands.csv": with_numbers(continental, sep=";"),
    "dollars.csv": with_numbers("${:,}".format),
    "euros.csv": with_numbers(lambda number: f"{continental(number)} €", sep=";"),
    "percent.csv": with_numbers(lambda number: f"{100 * number:.12g}%"),
    "byte-order mark.csv": as_text(encoding="utf-8-sig"),
    "utf-16.txt": as_text(encoding="utf-16", sep="\t"),
    "windows.csv": as_text(lineterminator="\r\n"),
    "old mac.csv": as_text(lineterminator="\r"),
    "padded.csv": as_text(lambda text: text.replace(",", " , ")),
    "quoted.csv": as_text(quoting=csv.QUOTE_ALL),
    "empty rows.csv": as_text(lambda text: text.replace("\n", "\n\n,,,\n")),
    "title.csv": as_text(lambda text: f"Measurements, 2024\n\n{text}"),
    "no header.csv": as_text(header=False),
    "pandas.csv": as_text(index=True),
    "r write.csv.csv": as_text(index=True, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA"),
    "r write.table.tsv": as_text(index=True, index_label=False, sep="\t", na_rep="NA"),
    **{f"missing {i}.csv": as_text(na_rep=word) for i, word in enumerate(["NA", "N/A", "NaN", "null", "?", "#N/A"])},
    "upper case.csv": shouting,
    "packed.csv.gz": lambda table, path: path.write_bytes(gzip.compress(table.to_csv(index=False).encode())),
    "excel.xlsx": lambda table, path: table.to_excel(path),
    "title.xlsx": with_title,
    "pandas.parquet": lambda table, path: table.to_parquet(path, index=True),
    "polars.parquet": lambda table, path: pl.from_pandas(table).write_parquet(path),
    "records.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
}


@pytest.fixture(params=["penguins.csv", "winequality-red.csv"])
def table(request, data):
    """The table with its target last."""
    table = pd.read_csv(data / "tables" / request.param, sep=None, engine="python")
    target = TARGETS[request.param]
    return table[[*table.columns.drop(target), target]]


@pytest.mark.parametrize("name", WAYS)
def test_saving_again_changes_no_prediction(command, table, name):
    as_text()(table, command.folder / "clean.csv")
    WAYS[name](table, command.folder / name)
    command.fit("clean.csv", table.columns[-1])
    expected = command.predict("clean.csv", "--proba")
    assert command.predict(name, "--proba") == expected
    command.fit(name, f"column{table.shape[1]}" if name == "no header.csv" else table.columns[-1])
    assert command.predict("clean.csv", "--proba") == expected


def test_vectors_in_every_format(command, data):
    table = pd.read_csv(data / "tables/winequality-red.csv", sep=";")
    rows, folder = table.drop(columns="quality").to_numpy(np.float32), command.folder
    np.save(folder / "rows.npy", rows)
    np.insert(rows.view(np.int32), 0, rows.shape[1], axis=1).astype("<i4").tofile(folder / "rows.fvecs")
    pl.DataFrame({"vector": rows}).write_parquet(folder / "rows.parquet")
    (folder / "rows.jsonl").write_text("".join(json.dumps({"vector": row}) + "\n" for row in rows.tolist()))
    np.savetxt(folder / "rows.txt", rows)
    table.quality.to_csv(folder / "labels.csv")
    names = ["rows.npy", "rows.fvecs", "rows.parquet", "rows.jsonl", "rows.txt"]
    predictions = []
    for name in names:
        command("fit", name, "--labels", "labels.csv", "--plain", "-o", "model.nk")
        predictions += [command.predict(name), command.predict("rows.npy")]
    assert all(prediction == predictions[0] for prediction in predictions)


@pytest.mark.parametrize(
    ("name", "read"),
    [("out.parquet", pd.read_parquet), ("out.jsonl", lambda path: pd.read_json(path, lines=True))],
)
def test_pandas_reads_what_predict_writes(command, data, name, read):
    command.fit(data / "tables/titanic.csv", "Survived")
    for output in (name, "out.csv"):
        command("predict", "model.nk", data / "tables/titanic_unlabelled.csv", "--proba", "-o", output)
    pd.testing.assert_frame_equal(read(command.folder / name), pd.read_csv(command.folder / "out.csv"))

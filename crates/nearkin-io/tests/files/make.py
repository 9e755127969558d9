"""Writes the typed files that the tests read, with the libraries that users write them with."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq

HERE = Path(__file__).parent

table = pa.table(
    {
        "kind": pa.array(["cat", None, "猫"]).dictionary_encode(),
        "size": pa.array([1.5, None, -3], pa.float32()),
        "n": pa.array([2, None, -4], pa.int8()),
        "tame": [True, None, False],
        "born": [date(2020, 1, 31), None, date(1960, 2, 29)],
        "seen": pa.array([datetime(2024, 5, 6, 7, 8, 9), None, datetime(1999, 12, 31)], pa.timestamp("ns")),
        "price": pa.array([Decimal("12.34"), Decimal("-0.5"), None], pa.decimal128(9, 2)),
        "v": pa.array([[1, 2.5], None, [3, 4]], pa.list_(pa.float32())),
        "tags": [["a"], [], ["b", "c"]],
    }
)
pq.write_table(table, HERE / "pets.parquet", row_group_size=2, compression="zstd", store_schema=False)
feather.write_feather(table, HERE / "pets.feather", chunksize=2)

book = openpyxl.Workbook()
book.active.title = "Empty"
pets = book.create_sheet("Pets")
pets["B2"] = "Our pets"
pets.append([])
pets.append([None, "kind", "size", "tame", "born", "mixed"])
pets.append([None, "cat", 1.5, True, date(2020, 1, 31), 7])
pets.append([None, "猫", "#N/A", False, datetime(1960, 2, 29, 12), "x"])
other = book.create_sheet("Other")
other.append(["a", "b"])
other.append([1, 2])
book.save(HERE / "pets.xlsx")

"""Small tables that the tests of files and frames share."""

import datetime
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

# Only the right duration together with the right time of day finds a row's own target.
WAITS = [datetime.timedelta(hours=7 * (row // 4), milliseconds=250) for row in range(24)]
TIMES = [datetime.time(5 * (row % 4), 30) for row in range(24)]
TARGETS = [row + 0.5 for row in range(24)]


def durations(form: str, folder: Path) -> Any:
    """The same rows as a frame or a file."""
    unit = form if form in ("ns", "us", "ms") else "us"
    time = pa.time32(unit) if unit == "ms" else pa.time64(unit)
    table = pa.table({"wait": pa.array(WAITS, pa.duration(unit)), "at": pa.array(TIMES, time), "y": TARGETS})
    frame = pd.DataFrame({"wait": WAITS, "at": TIMES, "y": TARGETS})
    path = folder / (form if "." in form else f"{form}.parquet")
    match form:
        case "arrow":
            return table
        case "pandas":
            return frame
        case "pandas.csv":
            frame.to_csv(path, index=False)
        case "pandas.xlsx":
            frame.to_excel(path, index=False)
        case "typed.xlsx":
            book = openpyxl.Workbook()
            for row in [("wait", "at", "y"), *zip(WAITS, TIMES, TARGETS, strict=True)]:
                book.active.append(row)
            book.save(path)
        case _:
            pq.write_table(table, path)
    return path

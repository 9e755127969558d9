"""What the report adds to a fit's time: `python -m benchmarks.report [TABLE ...]`. It needs NEARKIN_TEST_DATA."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import nearkin
from benchmarks.timing import duration, hardware, print_header, print_row, race

TARGETS = {
    "penguins": "species",
    "titanic": "Survived",
    "winequality-red": "quality",
    "california_housing": "median_house_value",
    "adult_train": "income",
}

if __name__ == "__main__":
    print(hardware())
    print_header("Table", "Fit", "Fit and report", "Plain fit", "Plain fit and report")
    with tempfile.TemporaryDirectory() as folder:
        for table in sys.argv[1:] or TARGETS:
            path, cells = Path(os.environ["NEARKIN_TEST_DATA"]) / f"tables/{table}.csv", []
            for plain in (False, True):
                fit = partial(nearkin.fit, path, target=TARGETS[table], plain=plain)
                report = partial(nearkin.diagnose, path, **fit.keywords, report=Path(folder) / "report.html")
                cells += [duration(run.seconds) for run in race({"fit": fit, "report": report}, budget=0.5).values()]
            print_row(table, *cells)

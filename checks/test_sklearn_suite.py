"""Runs scikit-learn's own neighbours tests on `nearkin.neighbors`. Each failure must be one of those listed here."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

# For each test, what its failure must say. docs/scikit-learn.md lists the deliberate differences.
NEEDS_PRIVATE_NAMES = {
    "test_auto_algorithm": "'brute' == '(ball|kd)_tree'",
    # It recomputes the loss of scikit-learn's optimiser, and wants the rows to collapse as they do under that one.
    "test_toy_example_collapse_points": "Arrays are not almost equal",
    "test_neighbors_minkowski_semimetric_algo_warn": "Continuing the execution with `algorithm='brute'`",
}
ALGORITHM_IS_A_HINT = {
    "test_neighbors_metrics": "DID NOT RAISE",
    "test_neighbors_minkowski_semimetric_algo_error": "DID NOT RAISE",
    "test_predict_sparse_ball_kd_tree": "DID NOT RAISE",
}
DELIBERATE = {
    "test_k_and_radius_neighbors_duplicates": r"0 \(ACTUAL\), 1 \(DESIRED\)",
    "test_kneighbors_brute_backend": "not positive semidefinite",
    "test_radius_neighbors_brute_backend": "not positive semidefinite",
    "test_neighbors_validate_parameters": "Haversine distance only valid in 2 dimensions",
    "test_kde_algorithm_metric_choice": "beyond pi/2",
}
EXPECTED = NEEDS_PRIVATE_NAMES | ALGORITHM_IS_A_HINT | DELIBERATE


# Of 937, and of the 104 of `KernelDensity` and `KNNImputer`.
@pytest.mark.parametrize(("part", "passing"), [([], 880), (["--rest"], 101)])
def test_only_the_listed_tests_fail(tmp_path, part, passing):
    runner = Path(os.environ["NEARKIN_TEST_DATA"]).parent / "tools" / "sklearn_suite.py"
    report = tmp_path / "report.xml"
    options = ["--tb=no", f"--junitxml={report}", f"--rootdir={tmp_path}"]
    subprocess.run([sys.executable, runner, *part, *options], check=False)
    passed, unexpected = 0, []
    for case in ElementTree.parse(report).iter("testcase"):
        problems = [child.get("message", "") for child in case if child.tag in ("failure", "error")]
        passed += not problems and case.find("skipped") is None
        excuse = EXPECTED.get(case.get("name").partition("[")[0])
        unexpected += [(case.get("name"), text) for text in problems if not (excuse and re.search(excuse, text))]
    assert not unexpected
    assert passed >= passing

"""imbalanced-learn, UMAP and scanpy get from `nearkin.neighbors` what they get from scikit-learn."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.neighbors
from imblearn import over_sampling, under_sampling
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification

import nearkin.neighbors

ROOT = Path(__file__).parent.parent
SAMPLERS = {
    "SMOTE": lambda search, vote: over_sampling.SMOTE(k_neighbors=search(6), random_state=0),
    "ADASYN": lambda search, vote: over_sampling.ADASYN(n_neighbors=search(6), random_state=0),
    "BorderlineSMOTE": lambda search, vote: over_sampling.BorderlineSMOTE(
        k_neighbors=search(6), m_neighbors=search(11), random_state=0
    ),
    "SVMSMOTE": lambda search, vote: over_sampling.SVMSMOTE(
        k_neighbors=search(6), m_neighbors=search(11), random_state=0
    ),
    "EditedNearestNeighbours": lambda search, vote: under_sampling.EditedNearestNeighbours(n_neighbors=search(4)),
    "RepeatedEditedNearestNeighbours": lambda search, vote: under_sampling.RepeatedEditedNearestNeighbours(
        n_neighbors=search(4)
    ),
    "AllKNN": lambda search, vote: under_sampling.AllKNN(n_neighbors=search(4)),
    "NearMiss": lambda search, vote: under_sampling.NearMiss(n_neighbors=search(3)),
    "CondensedNearestNeighbour": lambda search, vote: under_sampling.CondensedNearestNeighbour(
        n_neighbors=vote(1), random_state=0
    ),
    "OneSidedSelection": lambda search, vote: under_sampling.OneSidedSelection(n_neighbors=vote(1), random_state=0),
    "NeighbourhoodCleaningRule": lambda search, vote: under_sampling.NeighbourhoodCleaningRule(n_neighbors=search(4)),
    "InstanceHardnessThreshold": lambda search, vote: under_sampling.InstanceHardnessThreshold(
        estimator=vote(5), random_state=0
    ),
}
# It follows the manual's snippets.
SAME_GRAPHS = """
import numpy as np
import sklearn.neighbors

theirs = scanpy.AnnData(X)
# Its brute-force search puts a row at 1e-7 from itself, which UMAP takes for the nearest other row.
scanpy.pp.neighbors(theirs, transformer=sklearn.neighbors.KNeighborsTransformer(n_neighbors=15, algorithm="kd_tree"))
for name in "distances", "connectivities":
    np.testing.assert_allclose(cells.obsp[name].toarray(), theirs.obsp[name].toarray(), atol=1e-5)
graphs = [
    umap.UMAP(n_neighbors=15, n_epochs=0, init="random", **options).fit(X).graph_.toarray()
    for options in ({"precomputed_knn": (positions, distances)}, {})
]
np.testing.assert_allclose(*graphs, atol=1e-3)
"""


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_sampler_gives_the_same_rows(name):
    X, y = make_classification(150, n_features=5, weights=[0.8], class_sep=0.7, random_state=0)
    ours, theirs = (
        SAMPLERS[name](lambda k, m=module: m.NearestNeighbors(n_neighbors=k), module.KNeighborsClassifier).fit_resample(
            X, y
        )
        for module in (nearkin.neighbors, sklearn.neighbors)
    )
    assert len(ours[1]) != len(y)
    assert_allclose(ours[0], theirs[0])
    assert_array_equal(ours[1], theirs[1])


def test_the_manual_s_page_runs_and_gives_the_same_graphs(tmp_path):
    """UMAP and scanpy hold NumPy and pandas back, so they are installed apart. Their code is too brief to compile."""
    folder = Path(os.environ.get("NEARKIN_OTHER_LIBRARIES", ROOT / "target/other-libraries"))
    if not (folder / "scanpy").exists():
        install = ["pip", "install", "--quiet", "--no-compile", "--target", folder]
        subprocess.run([sys.executable, "-m", *install, "imbalanced-learn", "scanpy", "umap-learn"], check=True)
    page = (ROOT / "docs/other-libraries.md").read_text()
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)) + SAME_GRAPHS
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)

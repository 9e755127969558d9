"""Each class is one of scikit-learn's to other libraries, and still does its own searching."""

import numpy as np
import pytest
import sklearn.impute
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import load_wine
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import cross_validate
from sklearn.preprocessing import scale

from nearkin import neighbors

X, Y = load_wine(return_X_y=True)
X = scale(X)
THEIRS = {name: getattr(sklearn.neighbors, name) for name in sklearn.neighbors.__all__ if name[0].isupper()}
THEIRS = {name: kind for name, kind in THEIRS.items() if isinstance(kind, type)} | {
    "KNNImputer": sklearn.impute.KNNImputer
}
# These only call others.
SEARCH_NOTHING = {"score", "sample", "fit_transform"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", THEIRS)
def test_a_subclass_never_falls_back_to_their_search(name, monkeypatch):
    def refuse(*arguments, **options):
        raise AssertionError("scikit-learn's own code was called")

    kind, theirs = getattr(neighbors, name), THEIRS[name]
    assert issubclass(kind, theirs)
    if name.endswith("Tree"):
        # Their methods are compiled, and cannot be replaced.
        inherited = {member for member in dir(theirs) if member[0] != "_"} - vars(kind.__mro__[1]).keys()
        assert not inherited
        return
    for base in theirs.__mro__:
        if base.__module__.startswith(("sklearn.neighbors", "sklearn.impute._knn", "sklearn.discriminant_analysis")):
            for member, value in list(vars(base).items()):
                is_method = callable(value) or hasattr(value, "fn")
                if is_method and not member.startswith(("__", "set_", "_abc")) and member not in SEARCH_NOTHING:
                    monkeypatch.setattr(base, member, refuse)
    rows = np.where(np.eye(*X.shape), np.nan, X) if name == "KNNImputer" else X
    options = {"LocalOutlierFactor": {"novelty": True}}.get(name, {"radius": 9} if "Radius" in name else {})
    estimator = kind(**options).fit(rows, Y)
    methods = "predict predict_proba decision_function score_samples transform kneighbors kneighbors_graph"
    called = [
        getattr(estimator, method)(rows)
        for method in [*methods.split(), "radius_neighbors", "radius_neighbors_graph"]
        if hasattr(estimator, method)
    ]
    assert called
    if hasattr(estimator, "score"):
        estimator.score(rows, Y)
    if hasattr(estimator, "fit_transform"):
        estimator.fit_transform(rows, Y)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("KNeighborsClassifier", {}),
        ("KNeighborsRegressor", {"weights": "distance"}),
        ("RadiusNeighborsClassifier", {"radius": 7}),
        ("RadiusNeighborsRegressor", {"radius": 7}),
        ("NearestCentroid", {}),
    ],
)
def test_bagging_gives_scikit_learns_results(name, options, routing):
    def result(module):
        estimator = getattr(module, name)(**options)
        if name.endswith("Regressor"):
            return BaggingRegressor(estimator, random_state=0).fit(X[::2], X[::2, 0]).predict(X[1::2])
        return BaggingClassifier(estimator, random_state=0).fit(X[::2], Y[::2]).predict_proba(X[1::2])

    with config_context(enable_metadata_routing=routing):
        assert_allclose(result(neighbors), result(sklearn.neighbors), atol=1e-9)


@pytest.mark.parametrize("name", ["KNeighborsClassifier", "NearestCentroid"])
def test_routed_weights_go_to_the_scorer_unless_the_fit_asks_for_them(name):
    weights = np.where(Y == 1, 20.0, 1.0)
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        ours, theirs, asking = (
            cross_validate(estimator, X, Y, scoring=scorer, params={"sample_weight": weights})["test_score"]
            for estimator in (
                getattr(neighbors, name)(),
                getattr(sklearn.neighbors, name)(),
                neighbors.KNeighborsClassifier().set_fit_request(sample_weight=True),
            )
        )
    assert_allclose(ours, theirs)
    assert asking.mean() > ours.mean()


@pytest.mark.parametrize("novelty", [False, True])
def test_the_outlier_factor_warns_of_duplicates(novelty):
    with pytest.warns(UserWarning, match="Duplicate values"):
        neighbors.LocalOutlierFactor(5, novelty=novelty).fit([[0]] * 9 + [[1]])


def test_a_graph_is_sorted_as_scikit_learn_sorts_it():
    graph = sparse.csr_matrix(np.random.default_rng(0).integers(0, 5, (30, 30)).astype(float))
    ours, theirs = (
        module.sort_graph_by_row_values(graph, copy=True, warn_when_not_sorted=False)
        for module in (neighbors, sklearn.neighbors)
    )
    assert_array_equal([ours.data, ours.indices], [theirs.data, theirs.indices])
    assert neighbors.sort_graph_by_row_values(ours) is ours
    with pytest.warns(sklearn.exceptions.EfficiencyWarning):
        assert neighbors.sort_graph_by_row_values(graph) is graph
    assert_array_equal(graph.indices, theirs.indices)

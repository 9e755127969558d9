"""`nearkin.fit` and its models, beside a scikit-learn pipeline that encodes the same frame."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import joblib
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import nearkin
from benchmarks.everything.inputs import Case, Inputs, pipeline

GRID = {"n_neighbors": [1, 5, 15, 45]}


def grid_search(estimator: Any, table: Any, target: str) -> Callable[[], Any]:
    return partial(pipeline(GridSearchCV(estimator, GRID)).fit, table.drop(columns=target), table[target])


def on_new(method: str) -> Callable[[Inputs], Callable[[], Any]]:
    return lambda data: partial(getattr(data.model, method), data.new)


def sklearn_on_new(method: str, rows: int | None = None) -> Callable[[Inputs], Callable[[], Any]]:
    return lambda data: partial(getattr(data.sklearn_model, method), data.new[:rows].drop(columns="late"))


def add_then_predict(data: Inputs) -> Callable[[], Any]:
    model, row = nearkin.load(data.nk("model")), data.new[:1]
    return lambda: (model.add(row), model.predict(row))


def refit_then_predict(data: Inputs) -> Callable[[], Any]:
    X, row = data.table.drop(columns="late"), data.new[:1].drop(columns="late")
    return lambda: pipeline(KNeighborsClassifier()).fit(X, data.table.late).predict(row)


def cases() -> Iterator[Case]:
    classes = "grid search", lambda data: grid_search(KNeighborsClassifier(), data.table, "late")
    yield Case("`fit`, classes", lambda data: partial(nearkin.fit, data.table, target="late"), *classes)
    yield Case("`fit`, plain", lambda data: partial(nearkin.fit, data.table, target="late", plain=True), *classes)
    yield Case(
        "`fit`, regression",
        lambda data: partial(nearkin.fit, data.delays, target="arr_delay"),
        "grid search",
        lambda data: grid_search(KNeighborsRegressor(), data.delays, "arr_delay"),
    )
    yield Case(
        "`fit`, embeddings",
        lambda data: partial(nearkin.fit, data.X, data.y),
        "grid search",
        lambda data: partial(GridSearchCV(KNeighborsClassifier(), GRID).fit, data.X, data.y),
    )
    for method in "predict", "predict_proba", "evaluate", "is_far":
        theirs = sklearn_on_new(method if method == "predict_proba" else "predict")
        yield Case(f"`Model.{method}`", on_new(method), "scikit-learn", theirs)
    yield Case(
        "`Model.predict`, one row",
        lambda data: partial(data.model.predict, data.new[:1]),
        "scikit-learn",
        sklearn_on_new("predict", 1),
    )
    yield Case(
        "`Model.predict`, a dict",
        lambda data: partial(data.model.predict, data.new.iloc[0].to_dict()),
        "scikit-learn",
        sklearn_on_new("predict", 1),
    )
    yield Case("`Model.transform`", on_new("transform"), "`predict`", on_new("predict"))
    yield Case("`Model.predict_set`", on_new("predict_set"), "`predict`", on_new("predict"))
    yield Case(
        "`Model.predict_interval`",
        lambda data: partial(data.regression.predict_interval, data.new_delays),
        "`predict`",
        lambda data: partial(data.regression.predict, data.new_delays),
    )
    yield Case(
        "`Model.explain`, 20 rows",
        lambda data: partial(data.model.explain, data.new[:20]),
        "`predict`",
        lambda data: partial(data.model.predict, data.new[:20]),
    )
    yield Case("`Model.add` of a row, and `predict`", add_then_predict, "scikit-learn", refit_then_predict)
    yield Case(
        "`Model.save`",
        lambda data: partial(data.model.save, data.out),
        "joblib",
        lambda data: partial(joblib.dump, data.sklearn_model, data.out),
    )
    yield Case(
        "`load`, a model",
        lambda data: partial(nearkin.load, data.nk("model")),
        "joblib",
        lambda data: partial(joblib.load, data.saved("joblib", partial(joblib.dump, data.sklearn_model))),
    )
    yield Case("`Model`, pickled and back", lambda data: lambda: pickle.loads(pickle.dumps(data.model)))
    yield Case(
        "`diagnose`",
        lambda data: partial(nearkin.diagnose, data.table, target="late"),
        "`fit`",
        lambda data: partial(nearkin.fit, data.table, target="late"),
    )
    yield Case("`diagnose`, no labels", lambda data: partial(nearkin.diagnose, data.X))
    yield Case("`few_shot_accuracy`", lambda data: partial(nearkin.few_shot_accuracy, data.X, data.y))

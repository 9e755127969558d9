import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearkin.neighbors import (
    FeatureWeights,
    KNeighborsClassifier,
    KNeighborsRegressor,
    LargeMarginNearestNeighbor,
    NeighborhoodComponentsAnalysis,
)

LEARNERS = [FeatureWeights, NeighborhoodComponentsAnalysis, LargeMarginNearestNeighbor]


def noisy_rows():
    """Two columns that matter, in small units, and eight of noise."""
    rows = np.random.default_rng(0).standard_normal((900, 10))
    return rows * ([0.3] * 2 + [1] * 8), rows[:, 0] + rows[:, 1]


@parametrize_with_checks([learner(max_iter=5) for learner in LEARNERS])
def test_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


# LMNN picks the classmates to keep near before it learns, when noise still decides who they are.
@pytest.mark.parametrize(("learner", "accuracy"), list(zip(LEARNERS, [0.9, 0.9, 0.78], strict=True)))
def test_learning_sees_past_noise(learner, accuracy):
    X, y = noisy_rows()
    assert KNeighborsClassifier().fit(X[:600], y[:600] > 0).score(X[600:], y[600:] > 0) < 0.75
    model = make_pipeline(learner(), KNeighborsClassifier()).fit(X[:600], y[:600] > 0)
    assert model.score(X[600:], y[600:] > 0) > accuracy


@pytest.mark.parametrize("learner", [FeatureWeights(), NeighborhoodComponentsAnalysis(2)])
def test_a_target_with_fractions_is_a_regression(learner):
    X, y = noisy_rows()
    assert make_pipeline(learner, KNeighborsRegressor()).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.95


def test_importances_name_the_columns_that_matter():
    assert FeatureWeights().fit(*noisy_rows()).feature_importances_[:2].sum() > 0.99


@pytest.mark.parametrize("labels", [[0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1, 1, 2]])
def test_lmnn_is_finite_on_classes_that_are_apart_or_small(labels):
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [90, 90], [90, 91], [91, 90], [91, 91]])
    assert np.isfinite(LargeMarginNearestNeighbor().fit(X, labels).components_).all()


def test_an_exception_in_the_callback_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        NeighborhoodComponentsAnalysis(callback=lambda weights, iteration: 1 / 0).fit(*noisy_rows())

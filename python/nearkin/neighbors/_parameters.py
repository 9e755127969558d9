"""What each constructor parameter may be. Estimators check theirs in `fit`, as scikit-learn requires."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    expected: str
    accepts: Callable[[Any], bool]

    def or_none(self) -> "Rule":
        return Rule(f"{self.expected}, or None", lambda value: value is None or self.accepts(value))

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.expected}, or {other.expected}", lambda value: self.accepts(value) or other.accepts(value))


def one_of(*options: str) -> Rule:
    return Rule(" or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options)


def number(expected: str, within: Callable[[Any], bool]) -> Rule:
    return Rule(f"a number {expected}", lambda value: isinstance(value, Real) and within(value))


def listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | range | np.ndarray) else [values]


def list_of(rule: Rule) -> Rule:
    def accepts(values: Any) -> bool:
        return len(listed(values)) > 0 and all(map(rule.accepts, listed(values)))

    return Rule(f"{rule.expected}, or a list of such values", accepts)


COUNT = Rule("an integer of at least 1", lambda value: isinstance(value, Integral) and int(value) >= 1)
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
CALLABLE = Rule("a callable", callable)
NOT_NEGATIVE = number("of at least 0", lambda value: value >= 0)
DICT = Rule("a dict", lambda value: isinstance(value, Mapping))
WEIGHTING = one_of("uniform", "distance", "inverse-square", "gaussian")

RULES = {
    "algorithm": one_of("auto", "ball_tree", "kd_tree", "brute"),
    "class_weight": (one_of("balanced") | list_of(DICT)).or_none(),
    "contamination": one_of("auto") | number("in (0, 0.5]", lambda value: 0 < value <= 0.5),
    "leaf_size": COUNT,
    "metric_params": DICT.or_none(),
    "mode": one_of("distance", "connectivity"),
    "n_jobs": Rule("an integer other than 0", lambda value: isinstance(value, Integral) and value != 0).or_none(),
    "n_neighbors": COUNT.or_none(),
    "novelty": FLAG,
    "p": number("above 0", lambda value: value > 0).or_none(),
    "radius": NOT_NEGATIVE.or_none(),
    "recall": number("in (0, 1]", lambda value: 0 < value <= 1).or_none(),
    "shrink_threshold": number("above 0", lambda value: value > 0).or_none(),
    "weights": (WEIGHTING | CALLABLE).or_none(),
}


def check_parameters(estimator: Any, **own_rules: Rule) -> None:
    for name, value in estimator.get_params(deep=False).items():
        rule = own_rules.get(name) or RULES.get(name)
        if rule and not rule.accepts(value):
            owner = type(estimator).__name__
            raise ValueError(f"The {name!r} parameter of {owner} must be {rule.expected}. Got {value!r} instead.")

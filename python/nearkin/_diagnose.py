"""Whether nearest neighbours suit some data, in numbers."""

import os
from typing import Any

from nearkin import _core
from nearkin._arrays import check_count, check_threads
from nearkin._pictures import are_pictures, is_path
from nearkin._request import as_request
from nearkin._tables import warn_of


def diagnose(
    X: Any,
    y: Any = None,
    *,
    report: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The numbers of `nearkin report`, for the data and options that `fit` takes.

    Among them are `intrinsic_dimension`, `hubness` and `bayes_error`, a pair (low, high); each is None where the data
    cannot give it. Without labels, only the geometry of the rows is measured. `report` names a file for the page.
    """
    is_labelled = y is not None or options.get("target") is not None or are_pictures(X) or report is not None
    request = as_request(X, y, options, needs_labels=is_labelled)
    if is_labelled:
        source, page = os.fsdecode(X) if is_path(X) else None, None if report is None else os.fsdecode(report)
        found, warnings = _core.diagnose(request, page, source, check_threads(threads))
        warn_of(warnings + found["summary"]["warnings"])
        found["bayes_error"] = found["bayes_error"] and tuple(found["bayes_error"])
    else:
        geometry, warnings = _core.geometry(request, check_threads(threads))
        warn_of(warnings)
        found = geometry or {}
    return dict.fromkeys(["intrinsic_dimension", "bayes_error", "hubness"]) | found


def few_shot_accuracy(
    X: Any,
    y: Any = None,
    *,
    ways: int = 5,
    shots: int = 1,
    episodes: int = 600,
    threads: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The mean `accuracy` and its 95% `interval` over random tasks of `ways` classes with `shots` examples each.

    Each task is solved by nearest centroid on centred rows of unit length. The data is whatever `fit` takes.
    """
    sizes = check_count(ways, "ways"), check_count(shots, "shots"), check_count(episodes, "episodes")
    score, warnings = _core.few_shot_accuracy(as_request(X, y, options), *sizes, check_threads(threads))
    warn_of(warnings)
    return score

"""How many cores this process may use, and how to keep a learner's predictions to them."""

import os
import sys
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

CGROUP = Path("/sys/fs/cgroup")
LIGHTGBM_THREADS = ("n_jobs", "num_threads", "num_thread", "nthread", "nthreads")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # in cgroup versions 2 and 1


def usable_cores() -> int:
    """Return the least of the cores that this process may run on, its container's CPU quota, and OMP_NUM_THREADS."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # it may have a count for each nesting
    return min(filter(None, (visible_cores(), cpu_quota(CGROUP), int(asked) if asked.isdecimal() else None)))


def visible_cores() -> int:
    """Return how many threads a library starts if it knows of no limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def cpu_quota(cgroup: Path) -> int | None:
    """Return the container's quota in cores, rounded up, or None if it has none."""
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no quota is written as "max" or as -1
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in names).split())
            return ceil(quota / period) if quota > 0 else None
    return None


def call_within_cores(model: Any, method: str, X: Any, **options: Any) -> Any:
    """Call a fitted model's `predict` or the like, on the usable cores unless it has a thread count of its own."""
    final, call = _final_step(model), getattr(model, method)
    library = type(final).__module__  # a subclass may take no options
    if library == "catboost.core":
        return call(X, thread_count=final.get_params().get("thread_count") or usable_cores(), **options)
    if library == "lightgbm.sklearn" and counts_cores_itself(final):
        options["num_threads"] = 0  # OpenMP's count, where the wrapper would count the machine's cores
    if not (library.startswith("lightgbm.") and cpu_quota(CGROUP)):
        return call(X, **options)  # XGBoost and scikit-learn keep to them by themselves
    # OpenMP knows of no quota. Its count is this thread's own, whereas LightGBM's `num_threads` is the whole process's.
    openmp = sys.modules["lightgbm.basic"]._LIB
    if not hasattr(openmp, "omp_get_max_threads"):  # a build without threads
        return call(X, **options)
    before = openmp.omp_get_max_threads()
    openmp.omp_set_num_threads(min(before, usable_cores()))
    try:
        return call(X, **options)
    finally:
        openmp.omp_set_num_threads(before)


def counts_cores_itself(wrapper: Any) -> bool:
    """Say whether one of LightGBM's scikit-learn estimators has no thread count of its own."""
    return all(getattr(wrapper, name, None) is None for name in LIGHTGBM_THREADS)


def _final_step(model: Any) -> Any:
    """Return the estimator that gets a call's options. A Pipeline passes them on, unless it routes metadata."""
    while type(model).__module__ == "sklearn.pipeline" and hasattr(model, "steps"):
        if sys.modules["sklearn"].get_config()["enable_metadata_routing"]:
            break
        model = model.steps[-1][1]
    return model

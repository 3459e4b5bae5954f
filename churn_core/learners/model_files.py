"""Load somebody else's model from a file."""

import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
from sklearn.exceptions import InconsistentVersionWarning

from churn_core.errors import InputError, told
from churn_core.learners import adapters
from churn_core.runtime.external import OTHER_VERSION

# How each library stamps a pickle.
_STAMPS = {
    "scikit-learn": rb"_sklearn_version.{1,12}?(\d+\.\d+(?:\.\d+)?)",
    "xgboost": rb"version\[#L\0{7}\x03i(.)i(.)i(.)",
}


def search_current_folder() -> None:
    """Let the user's own modules be imported. Their folder is searched last, so that it shadows nothing."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def mismatches(saved: Mapping[str, str]) -> str:
    """Write a sentence on the libraries that are installed in another version than a model was `saved` with."""
    here = {name: getattr(sys.modules.get(_module(name)), "__version__", old) for name, old in saved.items()}
    learners = {"sklearn", "imblearn", *(adapter.module for adapter in adapters())}
    differing = [name for name, old in saved.items() if old and here[name] != old and _module(name) in learners]
    named = [f"{name} {saved[name]}, and {here[name]} is installed" for name in differing]
    return f"It was saved with {'; and with '.join(named)}." if named else ""


def require_same_versions(other_version: str, adopt: str) -> None:
    """Refuse an unchecked pickle from other library versions. `adopt` is the command that would check it."""
    if other_version:
        raise InputError(
            f"{other_version} A pickle from another version may run and still predict differently.",
            f"Give its own predictions as a column of some rows: {adopt} --data FILE --expected COLUMN. Or install "
            "the version that saved it.",
        )


def _module(distribution: str) -> str:
    return {"scikit-learn": "sklearn", "imbalanced-learn": "imblearn"}.get(
        distribution, distribution.removesuffix("-cpu")
    )


@contextmanager
def noting_versions() -> Iterator[dict[str, str]]:
    """Collect the library versions that pickles say they were saved with."""
    saved: dict[str, str] = {}
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield saved
        finally:
            stamps = (each.message for each in caught if isinstance(each.message, InconsistentVersionWarning))
            saved.update(("scikit-learn", stamp.original_sklearn_version) for stamp in stamps)


def load_estimator(path: Path) -> tuple[Any, str]:
    """Load a pickle, a skops file or a booster's own file, which runs its code. Also return any `mismatches`."""
    search_current_folder()
    with path.open("rb") as file:
        content = file.read(1 << 26)
    saved: dict[str, str] = {}
    try:
        with noting_versions() as saved:
            model = _load(path, content[:4096])
    except Exception as error:
        other = mismatches(_stamped(content) | saved)
        raise InputError(f"Cannot load {path}: {told(error)}. {other}".strip(), _remedy(error, other)) from error
    return model, mismatches(_stamped(content) | saved)


def _load(path: Path, start: bytes) -> Any:
    if path.suffix == ".skops":
        import skops.io

        return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    own = (adapter.load(path, start) for adapter in adapters())
    return next((model for model in own if model is not None), None) or joblib.load(path)


def _stamped(content: bytes) -> dict[str, str]:
    """Find the library versions in a pickle's bytes, since one that fails to load has not warned of them."""
    found = {name: match.groups() for name, stamp in _STAMPS.items() if (match := re.search(stamp, content, re.DOTALL))}
    return {
        name: parts[0].decode() if len(parts) == 1 else ".".join(str(ord(p)) for p in parts)
        for name, parts in found.items()
    }


def _remedy(error: Exception, other_version: str) -> str:
    if "__main__" in str(error):
        return (
            "A step was defined in the script that saved it. Move that code into a module in the current folder and "
            "save the model again, or save it with cloudpickle."
        )
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if missing and missing.isidentifier():
        return f"Install {missing}, or if it is your own code, run dechurn in the folder that holds it."
    if other_version:
        return OTHER_VERSION
    return (
        "Give a joblib, pickle or .skops file, or a booster's own model file, and install the libraries that saved "
        "it. If it can no longer run, train with its stored scores: --anchor-scores FILE --id COLUMN."
    )

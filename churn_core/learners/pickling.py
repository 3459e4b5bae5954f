"""Pickles that load anywhere: the user's own code goes in by value, libraries by name, and secrets by reference."""

import dis
import io
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from importlib.machinery import ExtensionFileLoader
from types import CodeType, ModuleType
from typing import IO, Any

import cloudpickle

from churn_core.errors import InputError
from churn_core.learners import adapters
from churn_core.runtime.manifest import installed_version
from churn_core.runtime.secrets import MissingSecret, Secret, in_use, read_secret

_ALWAYS_NEEDED = ("numpy", "pandas")
_USUAL_DISTRIBUTIONS = {
    **{name: [name] for name in (*_ALWAYS_NEEDED, "scipy", "pyarrow", "lightgbm", "catboost")},
    "sklearn": ["scikit-learn"],
    "xgboost": ["xgboost", "xgboost-cpu"],
}
_NEVER_THE_USERS = {
    *sys.stdlib_module_names,
    *_ALWAYS_NEEDED,
    "scipy",
    "sklearn",
    "pyarrow",
    "cloudpickle",
    "churn_core",
    "__main__",
}
SHORTEST_SECRET = 8  # a shorter one may be in any pickle by chance


class Recorder(cloudpickle.Pickler):
    """Notes the module of every class and function that it pickles, and those that their code imports as it runs."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.modules: set[str] = set()
        self.imports: set[str] = set()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Secret | MissingSecret):
            return read_secret, (obj.reference,)
        if callable(obj) and isinstance(module := getattr(obj, "__module__", None), str):
            self.modules.add(module.partition(".")[0])
        elif isinstance(obj, ModuleType):  # one that the user's code calls into
            self.modules.add(obj.__name__.partition(".")[0])
        elif isinstance(obj, CodeType):
            steps = dis.get_instructions(obj)
            self.imports.update(step.argval.partition(".")[0] for step in steps if step.opname == "IMPORT_NAME")
        if in_use and type(state := getattr(obj, "__dict__", None)) is dict:  # its plain copies of a secret
            state.update({key: in_use[value] for key, value in state.items() if type(value) is str and value in in_use})
        return super().reducer_override(obj)


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def _providers(package: str) -> list[str]:
    """Name the distributions that install a package. The usual ones are known, which saves reading all of them."""
    if (usual := _USUAL_DISTRIBUTIONS.get(package)) and (found := list(filter(installed_version, usual))):
        return found
    return _distributions().get(package, [])


@cache
def _is_project(name: str) -> bool:
    """Say whether a distribution is pure Python from a folder or a repository, whose code can change at any time."""
    installed = metadata.distribution(name)
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    has_adapter = name.startswith(tuple(adapter.module for adapter in adapters() if adapter.module))
    if has_adapter or "conda" in (installed.read_text("INSTALLER") or ""):
        return False
    in_place = not installed.read_text("RECORD") and "-packages" not in str(installed.locate_file(""))  # an egg-info
    compiled = any(".so" in file.suffixes for file in installed.files or ())
    return (in_place or bool({"dir_info", "vcs_info"} & origin.keys())) and not compiled


def _is_users(name: str) -> bool:
    """Say whether a module is the user's own. No compiled one is, even if no distribution lists it."""
    if name not in sys.modules or name in _NEVER_THE_USERS:
        return False
    if (providers := _providers(name)) and not any(map(_is_project, providers)):
        return False
    return not isinstance(getattr(sys.modules[name], "__loader__", None), ExtensionFileLoader)


def pickle_portably(value: Any, pickler: type[Recorder] = Recorder) -> tuple[bytes, set[str]]:
    """Pickle `value`, and name the packages that it refers to or that its code imports."""
    pickled, recorder = _pickled(value, pickler)
    for secret in in_use.values():
        if len(secret) >= SHORTEST_SECRET and secret.encode() in pickled:
            raise InputError(
                f"The learner keeps the secret of {secret.reference} within another value, where it would be stored.",
                "Keep only the hyper-parameter itself, and build a header or a client from it when it is used.",
            )
    return pickled, recorder.modules | recorder.imports


def pinned_versions(packages: set[str], distributions: Iterable[str] = ()) -> dict[str, str]:
    """Return the installed version of each library that provides one of `packages`, and of these `distributions`."""
    libraries = (name for name in packages - {"churn_core", *sys.stdlib_module_names} if not _is_users(name))
    needed = {*_ALWAYS_NEEDED, *distributions, *(each for name in libraries for each in _providers(name))}
    return {name: version for name in sorted(needed) if (version := installed_version(name))}


def _pickled(value: Any, pickler: type[Recorder]) -> tuple[bytes, Recorder]:
    own: set[str] = set()
    try:
        while True:
            recorder = pickler(buffer := io.BytesIO())
            recorder.dump(value)
            if not (loose := set(filter(_is_users, recorder.modules - own))):
                return buffer.getvalue(), recorder
            for name in loose:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                own.add(name)
    finally:
        for name in own:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


@contextmanager
def without_users_modules(packages: set[str]) -> Iterator[None]:
    """Make the user's own among these packages unimportable, as they are on a server."""
    own = set(filter(_is_users, packages))
    hidden = {name: module for name, module in sys.modules.items() if name.partition(".")[0] in own}
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        sys.modules.update(hidden)

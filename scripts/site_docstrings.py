"""Griffe extensions that make the Python reference, which mkdocstrings reads from the source, agree with `help`."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Any

import griffe

ROOT = Path(__file__).resolve().parents[1]
ENTRY = re.compile(r"(?m)^(\w[\w, ]*) : (.+?)(?:, optional|, default=.*)?$")  # names : type


class UpperFolders(griffe.Extension):
    """Put flows/ and deployments/ inside churn_core, as `package-dir` in pyproject.toml does."""

    def on_module_members(self, *, mod: griffe.Module, agent: Any, **_: Any) -> None:
        if mod.path == "churn_core":
            for folder in ("flows", "deployments"):
                package = _attach(mod, folder, ROOT / folder / "__init__.py", agent)
                for file in sorted((ROOT / folder).glob("[!_]*.py")):
                    _attach(package, file.stem, file, agent)


class GeneratedKeywords(griffe.Extension):
    """Take a docstring from the imported function where `with_keywords_of` adds the settings to it."""

    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        if func.docstring and any(each.callable_path.endswith(".with_keywords_of") for each in func.decorators):
            func.docstring.value = inspect.getdoc(getattr(import_module(func.module.path), func.name)) or ""


class ExactParameters(griffe.Extension):
    """Show each type as it is written, and each default as the signature has it.

    Griffe reads a type as Python, so "array-like" becomes a subtraction. It also takes the first of several choices for
    the default, and gives parameters that share an entry the first one's default.
    """

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        if not (isinstance(obj, griffe.Function | griffe.Class) and obj.docstring):
            return
        types = {name: kind for names, kind in ENTRY.findall(obj.docstring.value) for name in names.split(", ")}
        defaults = {each.name: each.default for each in obj.parameters}
        for section in obj.docstring.parsed if types else ():
            if isinstance(section, griffe.DocstringSectionParameters | griffe.DocstringSectionAttributes):
                for entry in section.value:
                    entry.annotation = types.get(entry.name.split(", ")[0])
                    if isinstance(entry, griffe.DocstringParameter):
                        entry.value = defaults.get(entry.name)


def _attach(parent: griffe.Module, name: str, file: Path, agent: griffe.Visitor) -> griffe.Module:
    module = griffe.visit(
        name,
        file,
        file.read_text(encoding="utf-8"),
        parent=parent,
        extensions=agent.extensions,
        docstring_parser=agent.docstring_parser,
        docstring_options=agent.docstring_options,
        lines_collection=agent.lines_collection,
        modules_collection=agent.modules_collection,
    )
    parent.set_member(name, module)
    return module

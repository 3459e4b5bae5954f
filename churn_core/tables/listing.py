"""List every file of a folder or a glob exactly once."""

import os
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from churn_core.errors import InputError
from churn_core.findings import Finding, note

# These table formats keep deleted and replaced rows in their files, and only a log says which files are current.
_TABLE_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata": "an Iceberg"}


def is_hidden(path: str) -> bool:
    return any(step.startswith((".", "_", "~$")) and "=" not in step for step in path.split("/"))


def list_files(filesystem: Any, root: str, pattern: str, notes: list[Finding]) -> list[str]:
    """Return the files below `root` that match the glob `pattern`, or that lie in a folder that does.

    Symbolic links are followed last.
    """
    local, found, seen = "file" in filesystem.protocol, list[str](), dict[object, str]()
    waiting = deque([(root, tuple(filter(None, pattern.split("/"))))])

    def is_link(path: str) -> bool:
        return local and os.path.islink(path)  # noqa: PTH114 - Path.is_symlink raises in an unreadable folder

    while waiting:
        path, steps = waiting.popleft()
        real, linked = os.path.realpath(path) if local else path, is_link(path)
        for folder in PurePosixPath(real).parents if path == root or linked else ():
            _refuse_logged_table(filesystem, str(folder), _TABLE_LOGS)
        if local and not filesystem.exists(real):
            raise InputError(
                f"{path} {f'is a link to {real}, which ' * linked}cannot be reached, so rows may be missing.",
                "Check that it is mounted, and its folders' permissions. Or remove it.",
            )
        if (first := seen.setdefault((real, steps), path)) != path:
            notes.append(note("linked-file", path=path, first=first))
        elif not filesystem.isdir(real):
            found += [path] * (not steps or steps == ("**",))
        else:
            for child, rest in _children(filesystem, path, steps):
                (waiting.append if is_link(child) else waiting.appendleft)((child, rest))
    return sorted(set(found))


def _children(filesystem: Any, folder: str, steps: tuple[str, ...]) -> list[tuple[str, tuple[str, ...]]]:
    """Return the folder's entries that can match, each with the steps of the pattern that remain for it."""
    try:
        paths = {each.rstrip("/") for each in filesystem.ls(folder, detail=False)} - {folder.rstrip("/")}
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}, so rows may be missing: {error.strerror or error}.",
            "Give yourself permission to read it, or move it out of the table's folder.",
        ) from error
    names = {path: path.rpartition("/")[2] for path in sorted(paths)}
    _refuse_logged_table(filesystem, folder, _TABLE_LOGS.keys() & names.values())
    step, rest = steps[0] if steps else "*", steps if steps[:1] == ("**",) else steps[1:]
    matching = [(path, rest) for path, name in names.items() if fnmatchcase(name, step) and not is_hidden(name)]
    return matching + [(folder, steps[1:])] * (step == "**" and len(steps) > 1)


def _refuse_logged_table(filesystem: Any, folder: str, logs: Collection[str]) -> None:
    for log in logs:
        found = []
        with suppress(OSError, ValueError):  # a folder above the table may be unreadable, or not be a bucket
            found = [log] * filesystem.isdir(path := f"{folder}/{log}")
            if found and log == "metadata":
                found = [name for name in filesystem.ls(path, detail=False) if ".metadata.json" in name]
        if found:
            raise InputError(
                f"{folder} is {_TABLE_LOGS[log]} table, whose files include deleted and replaced rows.",
                "Read it with its own library. Pass that result to churn_core.train, or save it as Parquet elsewhere.",
            )

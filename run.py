#!/usr/bin/env python3
"""Set up .venv with pip if need be, then run `python run.py demo` or `python run.py test [pytest options]`."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / "bin"
COMMANDS = {
    "demo": ("", ["dechurn", "demo"]),
    "test": ("[test]", ["python", "-m", "pytest", "-n", "2", "--dist", "loadfile"]),
    "setup": ("[dev]", ["dechurn", "--version"]),
}
EXTRAS = ["", "[test]", "[dev]"]  # each includes those before it


def install(extra: str) -> None:
    """Install once for each state of the dependency lists."""
    lists = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamps = [BIN.parent / f"installed-{hashlib.sha256(lists + e.encode()).hexdigest()[:12]}" for e in EXTRAS]
    if any(stamp.exists() for stamp in stamps[EXTRAS.index(extra) :]):
        return
    print("Installing into .venv; the first time takes a few minutes.", file=sys.stderr)
    if not (BIN / "pip").exists():
        venv.create(BIN.parent, with_pip=True, symlinks=True)
    pip = [str(BIN / "python"), "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", f".{extra}"]
    if subprocess.call(pip, cwd=ROOT, stdout=sys.stderr):
        sys.exit("pip failed; its message is above.")
    stamps[EXTRAS.index(extra)].touch()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("dechurn needs Python 3.11 or newer.")
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(f"Usage: python run.py {'|'.join(COMMANDS)}")
    extra, (program, *arguments) = COMMANDS[sys.argv[1]]
    install(extra)
    os.chdir(ROOT)
    os.execv(BIN / program, [str(BIN / program), *arguments, *sys.argv[2:]])

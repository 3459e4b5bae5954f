#!/usr/bin/env python3
"""Set up .venv with pip if need be, then run a command in it.

python run.py demo                      launch and retrain a model on generated data
python run.py test [pytest options]     run the tests
python run.py docs [mkdocs options]     serve the manual at http://127.0.0.1:8000
python run.py setup                     install all that a contributor needs
"""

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
    "docs": ("[docs]", ["mkdocs", "serve", "--no-strict", "--livereload"]),
    "setup": ("[dev]", ["dechurn", "--version"]),
}
INCLUDES = {"": [], "[test]": [""], "[docs]": [""], "[dev]": ["", "[test]", "[docs]"]}


def install(extra: str) -> None:
    """Install once for each state of the dependency lists."""
    lists = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamps = {e: BIN.parent / f"installed-{hashlib.sha256(lists + e.encode()).hexdigest()[:12]}" for e in INCLUDES}
    if any(stamp.exists() and extra in (e, *INCLUDES[e]) for e, stamp in stamps.items()):
        return
    print("Installing into .venv; the first time takes a few minutes.", file=sys.stderr)
    if not (BIN / "pip").exists():
        venv.create(BIN.parent, with_pip=True, symlinks=True)
    pip = [str(BIN / "python"), "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", f".{extra}"]
    if subprocess.call(pip, cwd=ROOT, stdout=sys.stderr):
        sys.exit("pip failed; its message is above.")
    stamps[extra].touch()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("dechurn needs Python 3.11 or newer.")
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(f"Usage: python run.py {'|'.join(COMMANDS)}")
    extra, (program, *arguments) = COMMANDS[sys.argv[1]]
    install(extra)
    os.chdir(ROOT)
    os.execv(BIN / program, [str(BIN / program), *arguments, *sys.argv[2:]])

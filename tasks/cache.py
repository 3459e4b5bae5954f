"""Finished chains on disk, so that a run that was killed does not repeat them."""

import os
import pickle
import shutil
import time
from contextlib import suppress
from copy import copy

from churn_core import __version__
from churn_core.config import home
from churn_core.learners.pickling import Recorder
from churn_core.method.chain import ChainResult
from churn_core.models.formats import CHAIN_FORMAT

KEPT_RUNS = 3
KEPT_SECONDS = 7 * 24 * 3600


class ChainCache:
    """The finished chains of one run.

    A finished run clears its cache, and only the newest few caches of unfinished runs are kept. The cache only saves
    time, so disk errors are ignored.
    """

    def __init__(self, key: str) -> None:
        self.folder = home() / "cache" / f"format{CHAIN_FORMAT}-{__version__}-{key}"
        self.prefix = ""

    def for_rows(self, rows: int) -> "ChainCache":
        """Return the part of the cache for chains on a training set of this size."""
        part = copy(self)
        part.prefix = f"{rows}-"
        return part

    def get(self, number: int) -> ChainResult | None:
        try:
            return pickle.loads((self.folder / f"{self.prefix}{number}.pkl").read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError, AttributeError, ImportError):
            return None

    def put(self, number: int, result: ChainResult) -> None:
        with suppress(OSError):
            if not self.folder.exists():
                self.folder.mkdir(parents=True)
                self._prune()
            draft = self.folder / f"{self.prefix}{number}.{os.getpid()}.tmp"
            with draft.open("wb") as file:
                Recorder(file).dump(result)  # which leaves out secrets
            draft.replace(self.folder / f"{self.prefix}{number}.pkl")

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _prune(self) -> None:
        newest_first = sorted(((path.stat().st_mtime, path) for path in self.folder.parent.iterdir()), reverse=True)
        for place, (changed, path) in enumerate(newest_first):
            if place >= KEPT_RUNS or time.time() - changed > KEPT_SECONDS:
                shutil.rmtree(path, ignore_errors=True)

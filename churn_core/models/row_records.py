"""Store what the next run needs to know of a version's training rows."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from churn_core.models.formats import FORMAT, check_format
from churn_core.tables.profiles import PROFILE_FORMAT, Profile
from churn_core.tables.row_sample import RowSample
from churn_core.tables.splits import Fingerprints, RowKey, RowMemory

SAMPLED_FORMAT = 2  # of a record of only a sample of the rows, whose other rows an older release would take for new


def save_rows(memory: RowMemory, path: Path) -> None:
    everything = (*memory.own, *memory.inherited)
    keys = [[each.key.columns, each.key.numbered] for each in everything]
    header = {"format": FORMAT, "keys": keys, "own": len(memory.own), "complete": memory.complete}
    if memory.samples:
        header |= {"format": SAMPLED_FORMAT, "samples": list(map(asdict, memory.samples))}
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header))}
    for number, each in enumerate(everything):
        arrays |= {f"trained{number}": each.trained, f"held{number}": each.held}
    np.savez(path, **arrays)


def load_rows(path: Path) -> RowMemory:
    with np.load(path) as stored:
        header = json.loads(str(stored["header"]))
        check_format(header["format"], "The record of the champion's rows", SAMPLED_FORMAT)
        everything = tuple(
            Fingerprints(RowKey(tuple(columns), numbered), stored[f"trained{n}"], stored[f"held{n}"])
            for n, (columns, numbered) in enumerate(header["keys"])
        )
    samples = tuple(RowSample(**each | {"columns": tuple(each["columns"])}) for each in header.get("samples", ()))
    return RowMemory(everything[: header["own"]], everything[header["own"] :], header["complete"], samples)


def load_profile(path: Path) -> Profile:
    stored = json.loads(path.read_text(encoding="utf-8"))
    check_format(stored["format"], "The profile of the champion's table", PROFILE_FORMAT)
    return Profile(**stored)

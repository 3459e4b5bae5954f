"""Count how often an evaluation set has been used, even as it grows or is reordered."""

from collections.abc import Iterable

import numpy as np

from churn_core.evidence.significance import LEVEL

SKETCH_ROWS = 32
WARN_AT = 5


def sketch(row_hashes: np.ndarray) -> str:
    """The smallest hashes, which are a random sample of the rows that any overlapping set shares."""
    return " ".join(f"{value:016x}"[:12] for value in np.unique(row_hashes)[:SKETCH_ROWS].tolist())


def uses(current: str, earlier: Iterable[str]) -> int:
    """This use, and each earlier one that had at least half of these rows."""
    rows = set(current.split())
    return 1 + sum(2 * len(rows & set(other.split())) >= max(1, len(rows)) for other in earlier)


def reuse_note(count: int) -> list[str]:
    if count < WARN_AT:
        return []
    return [
        f"This evaluation set is wearing out: it has now judged {count} candidates. If none were better, one would "
        f"still have passed with a chance of up to {1 - (1 - LEVEL) ** count:.0%}. Bring fresh rows with --eval."
    ]

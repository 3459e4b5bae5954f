"""Count how often an evaluation set has been used, even as it grows or is reordered, and tighten the test to match."""

from collections.abc import Iterable

import numpy as np

from churn_core.evidence.significance import LEVEL
from churn_core.findings import Finding, note

SKETCH_ROWS = 32
WARN_AT = 5


def sketch(row_hashes: np.ndarray) -> str:
    """Return the smallest row hashes as text. They are a random sample of the rows that overlapping sets share."""
    return " ".join(f"{value:016x}"[:12] for value in np.unique(row_hashes)[:SKETCH_ROWS].tolist())


def overlaps(current: str, other: str) -> bool:
    """Return whether at least half of the hashes in the `current` sketch are also in the `other`."""
    rows = set(current.split())
    return 2 * len(rows & set(other.split())) >= max(1, len(rows))


def uses(current: str, earlier: Iterable[str]) -> int:
    return 1 + sum(overlaps(current, other) for other in earlier)


def level_for(attempt: int) -> float:
    """Return the significance level for the given attempt on one evaluation set.

    The first candidate gets the usual 5%. All later ones share another 5%, so the total never passes 10%.
    """
    return LEVEL * (1.0 if attempt == 1 else (attempt - 1) ** -0.5 - attempt**-0.5)


def reuse_note(count: int) -> list[Finding]:
    return [note("worn-evaluation-set", uses=count)] if count >= WARN_AT else []

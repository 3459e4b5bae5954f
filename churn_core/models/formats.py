"""The format of each thing that is stored. docs/formats.md says where each is stamped."""

from churn_core import __version__
from churn_core.errors import DechurnError
from churn_core.runtime import manifest

FORMAT = 1  # of row memories, recorded settings, a validator's evidence and the benchmark's measurements
CHAIN_FORMAT = 2  # of a cached chain, whose scores were from −1 to 1 in format 1
STORE_FORMAT = 2  # of runs and versions
TRIAL_FORMAT = 3
APPROVAL_FORMAT = 3  # of a decision that leaves a candidate waiting for approval
ARCHIVE_FORMAT = 4  # of the ledger's archive, and the tags that name its files
MODEL_FORMAT = manifest.FORMAT  # of a card, and of a pickled StableClassifier


def check_format(found: int, what: str, newest: int = FORMAT) -> None:
    if found > newest:
        raise DechurnError(
            f"{what} is in format {found}, and dechurn {__version__} reads formats up to {newest}.",
            "Upgrade dechurn.",
        )

"""Read Prefect's Secret blocks, and mask secrets in the errors and tracebacks that Prefect records."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from prefect.blocks.system import Secret
from prefect.context import FlowRunContext, TaskRunContext

from churn_core.errors import DechurnError, told
from churn_core.runtime.masking import without_secrets


def read_block(name: str) -> str | None:
    """Return a Secret block's value, or None if there is no such block.

    It is also None outside a flow or task run, where there may be no server to ask.
    """
    if FlowRunContext.get() or TaskRunContext.get():
        with suppress(ValueError):
            block: Any = Secret.load(name, _sync=True)  # type: ignore[call-arg]
            return str(block.get())
    return None


def mask_run_logs() -> None:
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_mask)


def _mask(record: logging.LogRecord) -> bool:
    text = logging.Formatter().format(record)  # with the traceback
    if (masked := without_secrets(text)) != text:
        record.msg, record.args, record.exc_info, record.exc_text = masked, None, None, None
    return True


@contextmanager
def masked_errors() -> Iterator[None]:
    """Mask secrets in any error that the block raises.

    The error keeps its type if masking its arguments is enough, and otherwise becomes a `DechurnError`.
    """
    try:
        yield
    except Exception as error:
        if _reveals(error):
            error.args = tuple(without_secrets(each) if isinstance(each, str) else each for each in error.args)
        if _reveals(error) and not isinstance(error, DechurnError):
            raise DechurnError(f"{told(error)}.", "Set DECHURN_DEBUG=1 to see the traceback.") from error
        raise


def _reveals(error: Exception) -> bool:
    return without_secrets(str(error)) != str(error)

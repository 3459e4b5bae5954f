"""The `dechurn` command. Its modules import heavy libraries only inside a command, so --help is quick."""

import atexit
import errno
import gc
import io
import logging.config
import os
import sys
import traceback
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from churn_core import __version__
from churn_core.deployments.cli import evidence, models, operating, registry, studies, validation
from churn_core.deployments.cli.interrupts import stop_promptly
from churn_core.deployments.cli.terminal import show_error
from churn_core.deployments.environment import set_defaults
from churn_core.errors import DechurnError, InputError
from churn_core.runtime.masking import without_secrets

_UsageError: Any = typer.BadParameter.__base__  # Click's UsageError in older Typer, and Typer's own in newer


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except _UsageError as error:  # a usage error quotes the arguments
            error.message = without_secrets(error.message)
            raise


app = typer.Typer(
    cls=_Commands,
    help="Retrain classifiers so that few predictions change, and promote them when the changes are wins.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    models.demo,
    models.examples,
    models.train,
    models.predict,
    models.export,
    registry.adopt,
    validation.approve,
    validation.reject,
    validation.report,
    validation.audit,
    validation.reproduce,
    registry.history,
    registry.rollback,
    registry.promote,
    registry.prune,
    evidence.compare,
    evidence.diffs,
    evidence.review,
    evidence.wlr,
    studies.backtest,
    studies.benchmark,
    operating.init,
    operating.schedule,
    operating.ui,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"dechurn {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    set_defaults()


def main() -> None:
    """Exit 0 for any decision, 2 for bad input, 3 for a promotion or a reproduction that is missing, else 1."""
    # Importing Prefect and MLflow makes millions of objects. Scanning them less often saves seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack some of a table's characters, as under cron
        sys.stdout.reconfigure(errors="backslashreplace")
    stop_promptly()
    _keep_logging_from_mlflow()
    try:
        app(prog_name="dechurn")
    except Exception as error:
        if os.environ.get("DECHURN_DEBUG"):
            sys.exit(without_secrets(traceback.format_exc()).rstrip())
        show_error(_explained(error))
        sys.exit(2 if isinstance(error, InputError) else 1)


def _keep_logging_from_mlflow() -> None:
    """Older MLflow sets up all logging anew whenever it opens a store, which prints every library's log."""
    configure = logging.config.fileConfig

    def unless_mlflows(fname: Any, *arguments: Any, **options: Any) -> None:
        if not str(fname).endswith("db_migrations/alembic.ini"):
            configure(fname, *arguments, **options)

    logging.config.fileConfig = unless_mlflows


def _explained(error: Exception) -> DechurnError:
    if isinstance(error, DechurnError):
        return error
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "No space left" in str(error):
        return DechurnError(f"The disk is full: {without_secrets(str(error))[:300]}", "Free some space and run again.")
    return DechurnError(f"{type(error).__name__}: {error}", "Set DECHURN_DEBUG=1 to see the traceback.")

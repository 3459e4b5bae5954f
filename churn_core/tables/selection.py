"""Decide which columns a model may learn from."""

from churn_core.errors import InputError
from churn_core.tables.examples import Examples
from churn_core.tables.roles import DataOptions
from churn_core.tables.schema import Schema, match_columns


def choose_features(examples: Examples, options: DataOptions) -> tuple[Schema, list[str]]:
    """The feature columns, in an order that does not depend on the file's, and notes on the choice."""
    roles = [options.target, options.id, options.group, options.time, *options.drop]
    spoken_for = set(match_columns(filter(None, roles), examples.schema).values())
    names = sorted((name for name in examples.schema if name not in spoken_for), key=str.casefold)
    if not names:
        raise InputError(
            f"{examples.name} has no column left to learn from.",
            "Add a feature column, or drop fewer. The target, id, group and time are not features.",
        )
    return {name: examples.schema[name] for name in names}, []

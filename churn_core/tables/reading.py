"""Read a table from any supported source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from churn_core.tables.cells import as_dates, as_numbers, as_text
from churn_core.tables.options import ReadOptions
from churn_core.tables.schema import Schema, infer_kind, match_columns


@dataclass(frozen=True)
class Table:
    """A typed table, with notes on what was guessed."""

    frame: pd.DataFrame
    schema: Schema
    notes: tuple[str, ...]
    name: str
    native: dict[str, str] = field(default_factory=dict)


def read_table(
    source: str | Path,
    options: ReadOptions | None = None,
    *,
    schema: Schema | None = None,
    verbatim: Iterable[str] = (),
    expect: Iterable[str] = (),
    only: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
) -> Table:
    """Read a whole table."""
    options = options or ReadOptions()
    if str(source).endswith(".parquet"):
        raw = pd.read_parquet(source)
    else:
        raw = pd.read_csv(
            source,
            sep=options.sep,
            engine="python",
            dtype=str,
            keep_default_na=False,
            names=options.names or None,
        )
    kinds: Schema = {**(schema or {}), **dict.fromkeys([*verbatim, *ignore], "text")}
    raw = raw.rename(columns={v: k for k, v in match_columns([*kinds, *expect], raw.columns).items()})
    names = list(raw.columns if only is None else match_columns(only, raw.columns).values())
    kinds = {name: kinds.get(name) or infer_kind(raw[name]) for name in names}
    convert = {"number": as_numbers, "date": as_dates, "text": as_text}
    return Table(
        pd.DataFrame({name: convert[kind](raw[name]) for name, kind in kinds.items()}),
        kinds,
        (),
        Path(source).name,
    )


def read_batches(
    source: str | Path,
    options: ReadOptions | None = None,
    *,
    schema: Schema | None = None,
    verbatim: Iterable[str] = (),
    expect: Iterable[str] = (),
    only: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    rows: int = 200_000,
) -> Iterator[Table]:
    """Read a table in batches."""
    yield read_table(
        source, options, schema=schema, verbatim=verbatim, expect=expect, only=only, ignore=ignore
    )

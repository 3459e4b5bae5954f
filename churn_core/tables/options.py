"""Overrides for what the table reader would otherwise guess."""

import datetime as dt
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer, field_validator

from churn_core.masking import remember_url
from churn_core.runtime.masking import without_credentials

if TYPE_CHECKING:  # --help must not import NumPy
    from churn_core.runtime.conventions import Conventions

# A path or URL. Settings are logged by dumping them, which leaves out a URL's credentials.
Location = Annotated[str, AfterValidator(remember_url), PlainSerializer(without_credentials)]


class ReadOptions(BaseModel):
    """How to read a table. Whatever is left unset is worked out from the file."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    query: str | None = Field(default=None, description="SQL that gives the table, whose source is a SQLAlchemy URL.")
    query_timeout: str = Field(default="1h", description="How long a query may take, such as 90s, 15m or 6h.")
    sep: str | None = Field(default=None, description='Column separator: one character, "tab" or "space".')
    encoding: str | None = Field(default=None, description="Text encoding, such as cp1252 or shift_jis.")
    decimal: str | None = Field(default=None, pattern="^[.,]$", description='Decimal mark: "." or ",".')
    date_format: str | None = Field(default=None, description="How dates are written, such as %d/%m/%Y.")
    skip_rows: int | None = Field(default=None, ge=0, description="Number of lines above the table.")
    sheet: str | None = Field(default=None, description="Name of the xlsx sheet to read.")
    names: list[str] = Field(default=[], description="Column names for a file that has no header.")
    na: list[str] = Field(
        default=[], description='Extra marks for a missing value, such as -999. The model keeps them; "" clears them.'
    )
    text: list[str] = Field(default=[], description="Columns to read as text.")
    number: list[str] = Field(default=[], description="Columns to read as numbers.")
    date: list[str] = Field(default=[], description="Columns to read as dates.")

    def with_query(self, query: str | None) -> Self:
        """Return a copy with another query, for reading a table other than the main one."""
        return self.model_copy(update={"query": query})

    @field_validator("names")
    @classmethod
    def _split_names(cls, names: list[str]) -> list[str]:
        return [name.strip() for name in (names[0].split(",") if len(names) == 1 else names)]

    @field_validator("date_format")
    @classmethod
    def _strptime_format(cls, form: str | None) -> str | None:
        if form is None:
            return None
        import pandas as pd  # slow to import, and --help needs this module

        try:
            dt.datetime.strptime(dt.datetime(2001, 2, 3, tzinfo=dt.UTC).strftime(form), form)
            pd.to_datetime(["2001"], format=form, errors="coerce")  # it takes fewer formats, such as no %W alone
            usable = "%" in form
        except (ValueError, re.error):
            usable = False
        if not usable:
            raise ValueError("give a strptime format, such as %d/%m/%Y")
        return form

    @field_validator("sep")
    @classmethod
    def _one_character(cls, sep: str | None) -> str | None:
        if sep is None:
            return None
        sep = {"tab": "\t", "\\t": "\t", "space": " "}.get(sep.lower(), sep)
        if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
            raise ValueError('give one ASCII character, "tab" or "space"')
        return sep

    def on_top_of(self, conventions: "Conventions") -> "Conventions":
        """Return a model's conventions as these options override them.

        An empty `--na` first clears the model's missing-value markers.
        """
        markers = [*(() if "" in self.na else conventions.na), *(marker.strip() for marker in self.na)]
        na, date_format = tuple(dict.fromkeys(filter(None, markers))), self.date_format or conventions.date_format
        return replace(conventions, na=na, date_format=date_format, styles=dict(conventions.styles), recorded=True)

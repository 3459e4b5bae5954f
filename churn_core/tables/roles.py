"""Settings that say what a table's columns are for."""

import re
from datetime import timedelta

from pydantic import Field, field_validator

from churn_core.errors import InputError
from churn_core.tables.options import Location, ReadOptions

EVERY_COLUMN = "*"


class LabelOptions(ReadOptions):
    label_map: list[str] = Field(default=[], description="Read one label as another: FOUND=MEANT. Repeatable.")
    exact_labels: bool = Field(default=False, description="Keep labels apart that differ only in case or format.")

    @field_validator("label_map")
    @classmethod
    def _pairs(cls, pairs: list[str]) -> list[str]:
        if any("=" not in pair for pair in pairs):
            raise ValueError("write each as FOUND=MEANT")
        return pairs

    def renames(self, values: list[str]) -> dict[str, str]:
        """Return the label map as a dict. Labels may contain "=", so each pair is split after a label in `values`."""
        renames = {}
        for pair in self.label_map:
            starts = [value for value in values if pair.startswith(f"{value}=")]
            found = max(starts, key=len, default=pair.partition("=")[0])
            renames[found] = pair[len(found) + 1 :]
        return renames


class DataOptions(LabelOptions):
    data: Location = Field(description="The table: a file, a folder or glob of parts, or a URL, also a database's.")
    target: str = Field(description="The label column.")
    id: str | None = Field(default=None, description="A column that identifies rows.")
    group: str | None = Field(default=None, description="A column whose rows stay together, such as a customer.")
    time: str | None = Field(default=None, description="A date or number column; the newest rows are held out.")
    weight: str | None = Field(default=None, description="A column of row weights, for training and the evidence.")
    window: str | None = Field(
        default=None,
        coerce_numbers_to_str=True,
        description="Use only the rows this close to the newest --time: 90d, 12w, or a number for a number column.",
    )
    mature_after: str | None = Field(
        default=None,
        coerce_numbers_to_str=True,
        description="Leave out rows this close to the newest --time, since their labels are not known yet: 90d, 12w, "
        "or a number for a number column. 0 says that every label is final. [the champion's]",
    )
    add: list[str] = Field(
        default=[],
        description="Learn from a column that the champion does not read; '*' for all that have no role. Repeatable.",
    )
    drop: list[str] = Field(default=[], description="A column to leave out of the new model. Repeatable.")
    keep: list[str] = Field(
        default=[], description="A column to learn from though it looks like an id or copies the label. Repeatable."
    )

    @property
    def named_features(self) -> list[str]:
        """The columns that the user asks by name to learn from."""
        return [name for name in (*self.add, *self.keep) if name not in ("", EVERY_COLUMN)]


def parse_duration(text: str, flag: str) -> timedelta:
    units = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
    found = re.fullmatch(
        r"(\d{1,7}(?:\.\d+)?) ?(s|m|h|d|w|(?:second|minute|hour|day|week)s?|min)", text.strip().lower()
    )
    if not found or not float(found[1]):
        raise InputError(f'{flag} is "{text}", which is not a length of time.', "Write it as 90s, 15m, 6h, 30d or 12w.")
    return timedelta(**{units[found[2][0]]: float(found[1])})

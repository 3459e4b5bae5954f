"""Sentences for notes on how a table was read: what was guessed or left out, and the flag that overrides it."""

from churn_core.errors import listed
from churn_core.report.wording.phrases import Figures, Sentences, by_number

_UNJOINED = {
    "blank": "rows have no id, and were left out",
    "repeated": "duplicate rows repeat an id and its values, and count once",
    "conflicting": "duplicate ids have conflicting rows, and were left out",
    "unmatched": "ids are unmatched, and were left out",
}


def _unjoined(f: Figures) -> str:
    examples = "" if f.problem == "blank" else f" (such as {f.listed('ids')})"
    total = f" of {f.rows:,}" if "rows" in f else ""
    return f"{f.table[0].upper()}{f.table[1:]}: {f.count:,}{total} {_UNJOINED[f.problem]}{examples}."


def _duplicates(f: Figures) -> str:
    table, example = (f" of {f.table}", f", such as row {f.first:,}") if "table" in f else ("", "")
    return f"{f.duplicates:,} of {f.rows:,} rows{table} are copies of other rows{example}. Each row counts once."


def _model(f: Figures) -> str:
    """In a comparison, a note says which of the two models it is about."""
    compared = {"old": "the old model", "new": "the new model", "both": "each model"}
    return compared[f.model] if "model" in f else "the model"


SENTENCES: Sentences = {
    # Files
    "linked-file": lambda f: f"{f.path} is the same as {f.first}, and was read once.",
    "other-files": lambda f: f"Left out files that are not tables: {f.listed('files')}.",
    "encoding": lambda f: f"The text is not UTF-8, so it was read as {f.encoding} (--encoding).",
    "sheet": lambda f: f'Read sheet "{f.sheet}" of {f.listed("sheets")} (--sheet).',
    # The layout
    "separator": lambda f: f'Columns are separated by "{f.separator}" (--sep).',
    "title-lines": lambda f: f"Skipped {f.lines} title line(s) above the table (--skip-rows).",
    "saved-index": lambda f: "Dropped the unnamed first column, which is a saved row index.",
    "unnamed-column": lambda f: f'Column {f.number} has no name, so it is called "{f.name}".',
    "units-row": lambda f: f"Skipped the row of units below the header ({f.listed('units', 3)}).",
    "header-replaced": lambda f: f"Replaced the header ({f.listed('header', 3)}) with --names.",
    "repeated-headers": lambda f: "Skipped repeated header rows.",
    "empty-rows": lambda f: "Skipped empty rows.",
    "comment-lines": lambda f: "Skipped comment lines.",
    "blank-lines": lambda f: "Blank lines in this one-column table are rows with a missing value.",
    "footer": lambda f: f"Skipped the totals or notes from {f.unit} {f.start} on.",
    "partial-columns": lambda f: f"Only some rows have {f.listed('columns')}; the others count as missing.",
    "absent-typed-columns": lambda f: f"--text, --number or --date names {f.listed('columns')}, which {f.table} lacks.",
    "absent-dropped-column": lambda f: f'--drop names "{f.column}", which {f.table} does not have.',
    # Values
    "unquoted-na": lambda f: "Among quoted text, NA with no quotes is read as missing.",
    "read-as-seconds": lambda f: f"Durations and times of day are read as seconds in {f.listed('columns')}.",
    "read-as-fractions": lambda f: f"Percentages are fractions (5% is 0.05) in {f.listed('columns')}.",
    "currency-signs": lambda f: f"Currency signs were dropped in {f.listed('columns')}.",
    "thousands-commas": lambda f: f"Commas mark thousands in {f.listed('columns')} (--decimal).",
    "decimal-comma": lambda f: f"The decimal mark is a comma in {f.listed('columns')} (--decimal).",
    "infinities": lambda f: (
        f"Infinities count as missing in {f.listed('columns')}, except to a model or learner of your own."
    ),
    "read-as-months": lambda f: (
        f"Weeks, months or quarters are read as dates in {f.listed('columns')}. If they are codes, pass --text."
    ),
    "day-first": lambda f: f"Dates are day first in {f.listed('columns')} (--date-format).",
    "month-first": lambda f: f"Dates are month first in {f.listed('columns')} (--date-format).",
    "far-dates": lambda f: (
        f"A date such as 9999-12-31 is taken at its word in {f.listed('columns')}. If it means none, pass it to --na."
    ),
    "two-digit-years": lambda f: (
        f"Two-digit years are read as {f.first_year} to {f.first_year + 99} in {f.listed('columns')}. "
        "Write any others in full."
    ),
    "digits-as-text": lambda f: (
        f"Read as text, to keep leading zeros or long ids exact: {f.listed('columns')} (--number)."
    ),
    "mixed-as-text": lambda f: (
        f"Read as text, though some values are numbers or dates: {f.listed('columns')} (--number, --date)."
    ),
    "database-text": lambda f: f"Read as text, as the database has it: {f.listed('columns')} (--number).",
    "unknown-spelling": lambda f: (
        f'To {_model(f)}, {f.listed("values", 3)} in "{f.column}" '
        + by_number(f, "values", "is unknown: it knows another spelling.", "are unknown: it knows other spellings.")
    ),
    "words-read-as-missing": lambda f: (
        f"In {f.listed('columns')}, the learner gets {f.listed('words')} as a missing value, as pandas.read_csv gives "
        "it. If that is a category, train on Parquet or on a DataFrame that keeps it."
    ),
    "na-read-as-missing": lambda f: (
        f"NA is learned as a missing value in {f.listed('columns')}. If it is a category, name the column with --text."
    ),
    "unseen-categories": lambda f: (
        f'Some values of "{f.column}" are unknown to {_model(f)} and count as missing, such as {f.listed("values")}.'
    ),
    "empty-features": lambda f: f"{_model(f).capitalize()} reads {f.listed('columns')}, but no row has a value there.",
    "na-read-as-category": lambda f: (
        f"NA is learned as a category in {f.listed('columns')}. If it marks a missing value, as in R, pass --na NA."
    ),
    # Labels
    "missing-label-markers": lambda f: (
        f"{f.listed('markers')} {by_number(f, 'markers', 'is', 'are')} read as no label "
        f"(--exact-labels makes {by_number(f, 'markers', 'it', 'each')} a class)."
    ),
    "merged-labels": lambda f: f"Labels {f.listed('labels')} are read as one class (--exact-labels keeps them apart).",
    "total-as-label": lambda f: (
        f"A last row is not learned from: its label, {f.listed('labels')}, is a total of those above it."
    ),
    "single-row-classes": lambda f: (
        f"Only one row has {by_number(f, 'classes', 'the class', 'each of the classes')} {f.listed('classes')}: "
        f"see row {f.row:,}. "
        "If it is a typo or a total, correct or remove it."
    ),
    "rarer-class-flagged": lambda f: (
        f"The flagged class is {listed([f.label])}, the rarer one. --positive names another."
    ),
    # Rows that are left out, or count once
    "window": lambda f: f"The window keeps {f.kept:,} of {f.rows:,} rows.",
    "immature-rows": lambda f: (
        f'{f.left_out:,} of {f.rows:,} rows were left out, since their "{f.time}" is after {f.until} and their labels '
        f"are not mature (--mature-after {f.mature_after})."
    ),
    "unlabelled-rows": lambda f: f"{f.rows:,} rows with no label were left out.",
    "weightless-rows": lambda f: f"{f.rows:,} rows with a weight of 0 were left out.",
    "duplicate-rows": _duplicates,
    "repeated-rows": lambda f: (
        f"{f.rows:,} rows of {f.table} repeat other rows, as from oversampling, a join or a file that was included "
        "twice. They are trained on, but count once as evidence."
    ),
    # Columns that are not features
    "ignored-columns": lambda f: (
        f"Ignored, as not read by the champion: {f.listed('columns', 20)}. To train on one, pass --add COLUMN."
    ),
    "empty-columns": lambda f: f"Left out, as empty: {f.listed('columns')}.",
    "nested-columns": lambda f: (
        f"Left out, as nested records or lists: {f.listed('columns')}. To learn from their fields, make each a column."
    ),
    "id-columns": lambda f: (
        f"Left out, as an id or index with a value for each row: {f.listed('columns')}. "
        "--id uses such a column to identify rows; --keep learns from it."
    ),
    "possible-leak": lambda f: (
        f"{by_number(f, 'columns', '', 'Each of ')}{f.listed('columns')} predicts the label almost by itself. "
        "Check that it is known when a row is scored."
    ),
    # Joining the inputs of a comparison
    "unjoined-rows": _unjoined,
    "joined-on-id": lambda f: 'Rows are joined on the column "id".',
    "joined-by-order": lambda f: "There is no --id, so rows are matched by their order.",
    "joined-by-index": lambda f: "The inputs have one index in different orders, so rows are matched by index.",
    "indexes-differ": lambda f: (
        "The indexes differ, but rows are matched by their order. To match by index, sort_index() first."
    ),
    "rows-without-prediction": lambda f: f"{f.rows:,} rows lack a prediction, and were left out.",
    "no-label-joined": lambda f: "No label belongs to a compared row.",
}

"""Write a trial's diffs to a sheet for labelling, and read the labels back."""

import json
import re
from pathlib import Path

import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.evidence.comparison import FEATURE
from churn_core.evidence.sequential import detectable_wlr
from churn_core.evidence.significance import true_wlr_needed
from churn_core.evidence.trial import UNSURE, Trial
from churn_core.findings import Finding, note
from churn_core.runtime.names import class_codes
from churn_core.tables.compat import TEXT
from churn_core.tables.reading import read_table
from churn_core.tables.roles import LabelOptions
from churn_core.tables.schema import require_columns
from churn_core.tables.sources import display_name
from churn_core.tables.spreadsheets import FORMULA_START
from churn_core.tables.text_values import as_id
from churn_core.tables.writing import write_batches

ID_PREFIX = "id:"
UNSURE_WORDS = {"unsure", "not sure", "unknown", "unclear", "skip", "n/a", "na", "nan", "null", "none", "-", "??"}
_FORMULA = re.compile(FORMULA_START)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_PLAIN_NUMBER = re.compile(r"0|[1-9]\d{0,10}")
# What a spreadsheet would turn into a number, date, truth value or formula, and what already looks protected.
_FRAGILE = re.compile(
    rf"[=+\-@'#＝＋－＠].*|{ID_PREFIX}.*|true|false|[\d\s.,:/%$€£()+-]+( ?[ap]m)?|[\d.]+e[+-]?\d+"
    rf"|\d{{4}}-\d\d-\d\dt.*|(\d+[ ./-]?)?{_MONTH}[ ./-]?[\d ,/-]*",
    re.IGNORECASE | re.DOTALL,
)


def sheet_id(value: str) -> str:
    """Return the id as it is written to a sheet: with a prefix if a spreadsheet would otherwise rewrite it."""
    return ID_PREFIX + value if _FRAGILE.fullmatch(value) and not _PLAIN_NUMBER.fullmatch(value) else value


def _as_read(text: str) -> str:
    """Return `text` as it is read back from a text file, where every kind of line break becomes a line feed."""
    return re.sub(r"\r\n?", "\n", text)


def _sheet_ids(ids: pd.Series) -> pd.Series:
    """Return the ids as written to a sheet. Ids that differ only in their kind of line break are JSON-escaped."""
    alike = ids.map(_as_read).duplicated(keep=False)
    return ids.map(sheet_id).mask(alike, ID_PREFIX + ids[alike].map(json.dumps).astype(TEXT))


def escape_formula(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _joinable_ids(trial: Trial) -> pd.Series:
    ids = trial.diffs["id"]
    whole = not trial.terms.text_ids and ids.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all()
    return ids.astype("int64") if whole else ids


def write_sheet(trial: Trial, size: int, path: Path, for_people: bool = True) -> int:
    """Write the next unanswered diffs with an empty label column, and without either model's predictions.

    With `for_people`, values that a spreadsheet would rewrite or run as a formula are escaped. Otherwise they are
    written unchanged, for a program to read.
    """
    _refuse_to_overwrite_labels(trial, path)
    ids, shown = (_sheet_ids(trial.diffs["id"]), escape_formula) if for_people else (_joinable_ids(trial), str)
    diffs = trial.unanswered.iloc[:size]
    sheet = {shown(trial.terms.id_column): ids[diffs.index]}
    for column in diffs:
        if column.startswith(FEATURE):
            values = diffs[column]
            if values.dtype.kind == "f" and (values.dropna().abs() % 1 == 0).all() and values.abs().max() < 2**53:
                values = values.astype("Int64")
            text = for_people and values.dtype.kind == "O"
            sheet[shown(column.removeprefix(FEATURE))] = (
                values.map(escape_formula, na_action="ignore") if text else values
            )
    sheet[shown(trial.terms.target)] = pd.Series(None, index=diffs.index, dtype=TEXT)
    return write_batches(path, [pd.DataFrame(sheet)])


def _refuse_to_overwrite_labels(trial: Trial, path: Path) -> None:
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        spent = _read_column(trial, str(path), LabelOptions()).index.isin(trial.answers.index).all()
    except InputError:
        spent = False
    if not spent:
        raise InputError(
            f"{path} exists, and holds something that dechurn review has not taken.",
            "Review it first, or write to another file.",
        )


def _read_column(trial: Trial, source: str, options: LabelOptions) -> pd.Series:
    """Return the non-empty values of the label column, indexed by id."""
    names = [trial.terms.id_column, trial.terms.target]
    wanted = {header: name for name in names for header in (name, escape_formula(name), _as_read(escape_formula(name)))}
    ignore = [header for header, name in wanted.items() if name == names[0]]
    table = read_table(source, options, verbatim=wanted, only=wanted, ignore=ignore)
    frame = table.frame.rename(columns=wanted)
    require_columns(frame, [("the trial", name) for name in names], table.name)
    frame = frame[names].dropna()
    ids = trial.diffs["id"]
    written = _sheet_ids(ids)
    forms = (
        as_id(ids),
        ids.map(_as_read),
        ids,
        ids.map(sheet_id),
        written.map(_as_read),
    )  # if two forms give the same text, the later one wins
    known = {text: id for form in forms for text, id in zip(form, ids, strict=True)}
    given = frame[names[0]]
    # 12.000 may be twelve thousand, unless the whole column has three decimals.
    whole = given.str[:-4] if given.str.fullmatch(r"\d+[.,]000").all() else as_id(given)
    found = given.map(known).fillna(whole.map(known)).fillna(given)
    return frame[names[1]].set_axis(pd.Index(found, dtype=TEXT))


def read_answers(trial: Trial, source: str, options: LabelOptions) -> tuple[pd.Series, list[Finding]]:
    """Return labels by id for the trial's diffs, and notes. Any table with the id and target columns will do."""
    labels, source = _read_column(trial, source, options), display_name(source)
    ours = labels.index.isin(trial.diffs["id"])
    if len(labels) and not ours.any():
        raise InputError(
            f"No id in {source} is one of this trial's diffs; its first are {listed(labels.index[:3])}.",
            "Bring back a sheet from dechurn diffs, or labels for the rows of the trial's --eval file.",
        )
    notes = [] if ours.all() else [note("labels-outside-diffs", labels=(~ours).sum())]
    labels = labels[ours]
    labels = labels.replace(options.renames(list(labels.unique())))
    labels = labels.replace(
        {escape_formula(name): name for name in trial.terms.classes if escape_formula(name) not in trial.terms.classes}
    )
    classes = pd.Index([*trial.terms.classes, UNSURE], dtype=TEXT)
    codes = class_codes(labels, trial.terms.classes)
    if len(odd := labels[(codes < 0) & ~labels.str.casefold().isin(UNSURE_WORDS)]):
        raise InputError(
            f"{listed(odd.unique())} in {source} (id {odd.index[0]}) is none of {listed(trial.terms.classes)}.",
            'Correct it, write "unsure", or translate it with --label-map FOUND=MEANT. Nothing was recorded.',
        )
    return pd.Series(classes[codes], index=labels.index), notes


def what_labels_can_detect(trial: Trial, exported: int) -> Finding:
    """Return a note whose `wlr` is the least true win-loss ratio that the labels will detect, or None."""
    total = len(trial.labelled) + exported
    if trial.has_unequal_gains:
        return note("labels-of-unequal-worth", labels=total, wlr=None)
    wlr = true_wlr_needed(total) if trial.fixed_size else detectable_wlr(total)
    if wlr is None or wlr == float("inf"):
        return note("too-few-labels-to-detect", labels=total, wlr=None)
    return note("detectable-gain", labels=total, wlr=wlr, fixed=bool(trial.fixed_size))

"""Export a pending trial's sample. It decides nothing, so it runs without Prefect."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from churn_core.errors import InputError
from churn_core.evidence.sheets import what_labels_can_detect, write_sheet
from churn_core.registry.connection import open_store
from churn_core.registry.registered_model import Registry
from churn_core.registry.trials import load_trial, require_pending, trial_transaction
from churn_core.report.wording import in_words


def export_diffs(model: str, size: int, output: Path, fixed: bool = False, for_people: bool = True) -> dict[str, Any]:
    """Write the next `size` unlabelled diffs to `output`, and return a summary.

    `fixed` commits the trial to a single test, after exactly that many labels.
    """
    with open_store() as store, trial_transaction(registry := Registry(store, model)) as (transaction, latest):
        trial = load_trial(registry, record := require_pending(model, latest))
        size = min(size, len(trial.unanswered))
        declares = fixed and size != trial.fixed_size
        if declares and (trial.fixed_size or len(trial.labelled) or len(trial.answers)):
            raise InputError(
                "A fixed size must be declared once, before any label has been seen.",
                "Leave out --fixed to go on with this trial's test.",
            )
        trial = replace(trial, fixed_size=size) if declares else trial
        rows = write_sheet(trial, size, output, for_people)
        if declares:
            transaction.write(record.start.changed(fixed_size=size))
    power = what_labels_can_detect(trial, rows)
    return {
        "model": model,
        "output": str(output),
        "rows": rows,
        "unlabelled_diffs": len(trial.unanswered),
        "target": trial.terms.target,
        "classes": trial.terms.classes,
        "fixed_size": trial.fixed_size,
        "detectable_wlr": power.figures["wlr"],
        "power": in_words(power).text,
    }

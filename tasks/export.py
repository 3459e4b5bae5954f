"""Export a pending trial's sample. It decides nothing, so it runs without Prefect."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from churn_core.errors import InputError
from churn_core.evidence.sheets import what_labels_can_detect, write_sheet
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import Run
from churn_core.tasks.store.trials import latest_trial, load_trial, require_pending


def export_diffs(model: str, size: int, output: Path, fixed: bool = False) -> dict[str, Any]:
    """Write the next `size` unlabelled diffs. `fixed` commits to one test, after exactly that many."""
    with open_store() as store, store.lock(f"{model} trial"):
        registry = Registry(store, model)
        record = require_pending(registry, latest_trial(registry))
        trial = load_trial(registry, record)
        size = min(size, len(trial.unanswered))
        declares = fixed and size != trial.fixed_size
        if declares and (trial.fixed_size or len(trial.labelled) or len(trial.answers)):
            raise InputError(
                "A fixed size must be declared once, before any label has been seen.",
                "Leave out --fixed to go on with this trial's test.",
            )
        trial = replace(trial, fixed_size=size) if declares else trial
        rows = write_sheet(trial, size, output)
        if declares:
            Run(store, str(record.start.run_id), store.experiment(model)).log(fixed_size=size)
    wlr, power = what_labels_can_detect(trial, rows)
    return {
        "model": model,
        "output": str(output),
        "rows": rows,
        "unlabelled_diffs": len(trial.unanswered),
        "target": trial.terms.target,
        "classes": trial.terms.classes,
        "fixed_size": trial.fixed_size,
        "detectable_wlr": wlr,
        "power": power,
    }

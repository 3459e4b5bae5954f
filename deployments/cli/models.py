"""Commands that train and use a model."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from churn_core.config import ExportSettings, PredictSettings, TrainSettings
from churn_core.deployments.cli.flags import Json, RequirePromotion, with_settings
from churn_core.deployments.cli.services import running
from churn_core.deployments.cli.terminal import show, working
from churn_core.errors import listed
from churn_core.outcome import Outcome
from churn_core.report.text import describe


def show_outcome(outcome: Outcome, as_json: bool, require_promotion: bool = False) -> None:
    show(describe(outcome), outcome.model_dump() | {"next_steps": outcome.next_steps}, as_json)
    if require_promotion and not outcome.promotes:
        raise typer.Exit(3)


@with_settings(TrainSettings, "data")
def train(settings: TrainSettings, as_json: Json = False, require_promotion: RequirePromotion = False) -> None:
    """Launch a model, or retrain it anchored on its champion."""
    with running() as flows:
        outcome = flows.train(settings)
    show_outcome(outcome, as_json, require_promotion)


@with_settings(PredictSettings, "data")
def predict(settings: PredictSettings, as_json: Json = False) -> None:
    """Write a registered version's predictions, in the order of the input's rows."""
    with working():
        from churn_core.legacy.versions import notes_on_probabilities
        from churn_core.registry.connection import open_store
        from churn_core.registry.loading import load_version
        from churn_core.registry.registered_model import Registry
        from churn_core.report import wording
        from churn_core.run.prediction import predict_file

        with open_store() as store:
            champion = load_version(Registry(store, settings.model), settings.version)
        rows, notes = predict_file(champion, settings)
        notes = [*(notes_on_probabilities(champion.card) if settings.probabilities else ()), *notes]
    lines = [f"Note: {text}" for text in wording.notes_of(notes)]
    text = "\n".join([f"Wrote {rows:,} predictions of {champion} to {settings.output}.", *lines])
    facts = {"model": champion.name, "version": champion.version or None, "rows": rows, "output": settings.output}
    show(text, facts | wording.as_json(notes) | {"notes": lines}, as_json)


@with_settings(ExportSettings, config=False)
def export(settings: ExportSettings, as_json: Json = False) -> None:
    """Write a version as its library's own file, or as ONNX, with a manifest. Both are checked without dechurn."""
    with working():
        from churn_core.registry.connection import open_store
        from churn_core.registry.exporting import export_version
        from churn_core.registry.registered_model import Registry

        with open_store() as store:
            done = export_version(Registry(store, settings.model), settings)
    which = f"version {done.version}" if done.version else "candidate"
    rows = f"rows of {done.checked_on}" if done.checked_on else "invented rows"
    lines = [
        f"Wrote {done.model} {which} to {' and '.join(done.files)}.",
        f"Loaded without dechurn, it gives the version's probabilities on {done.checked_rows:,} {rows}, "
        f"to within {done.largest_difference:.1g}.",
        *([] if done.checked_on else ["No single training file is at hand. To check it on real rows, pass --data."]),
        *(
            f'Warning: the categories of "{name}" include {listed(words)}, which pandas.read_csv takes for missing. '
            'If your code reads a file for this model, pass keep_default_na=False, na_values=[""].'
            + ' Then give that column fillna("").'
            * ("" in words)
            for name, words in done.missing_to_pandas.items()
        ),
    ]
    show("\n".join(lines), asdict(done), as_json)


def demo(as_json: Json = False) -> None:
    """Train and retrain a model on generated loans. Needs no network."""
    with running():
        from churn_core.deployments.demo import run_demo

        steps = run_demo()
    text = "\n\n".join(f"{title}\n\n{describe(outcome)}" for title, outcome in steps)
    show(text, {"model": steps[0][1].model, "runs": [outcome.model_dump() for _, outcome in steps]}, as_json)


def examples(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    as_json: Json = False,
    rare: Annotated[bool, typer.Option("--rare", help="Only about a tenth of the loans default.")] = False,
) -> None:
    """Write the generated files that the demo and the tutorial use. Existing files are left alone."""
    from churn_core.deployments.examples import write_examples

    written = write_examples(folder, rare)
    show(f"Wrote {', '.join(written) or 'no new file'}.", {"folder": str(folder), "written": written}, as_json)

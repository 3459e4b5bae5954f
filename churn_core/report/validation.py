"""The sections that a validator needs besides the evidence: the data, the changes, the settings and the limits."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from churn_core import __version__
from churn_core.config import TrainSettings
from churn_core.errors import listed
from churn_core.learners import adapter_for
from churn_core.masking import masked_pair
from churn_core.models.categories import category_specs
from churn_core.models.champion import Champion
from churn_core.models.parts import parts_within
from churn_core.report.section import Section
from churn_core.run.attempt import Attempt
from churn_core.run.plan import Plan
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.masking import without_secrets
from churn_core.runtime.names import class_codes
from churn_core.settings_file import PATH_SETTINGS
from churn_core.tables.dataset import Dataset
from churn_core.tables.sources import display_name
from churn_core.tables.times import spelled

LISTED_FEATURES = 100
_LEFT_OUT = ("data", "model", "param", "workers", "force", "query_timeout", "dask_address")


def data_and_period(plan: Plan, result: Attempt) -> Section:
    inputs, settings, flagged = plan.inputs, plan.settings, result.outcome.positive

    def row(title: str, rows: Dataset) -> list[str]:
        labelled = rows.labels.notna()
        cells = [title, _period(rows, settings.time)] if settings.time else [title]
        cells += [f"{len(rows):,}", f"{labelled.sum():,}"]
        bad = np.mean(class_codes(rows.labels[labelled], [flagged]) == 0) if flagged and labelled.any() else None
        return cells + ["n/a" if bad is None else f"{bad:.2%}"] * bool(flagged)

    parts = {"trained on": inputs.train, "tested on": inputs.evaluation}
    parts |= {"refitted on": inputs.table} if result.successor.card.refitted else {}
    header = ["", *[f"period, by {settings.time}"] * bool(settings.time), "rows", "with a label"]
    remarks = [
        f'The label is the column "{settings.target}" of {inputs.table.name}, with fingerprint {inputs.fingerprint}.',
    ]
    if settings.mature_after and inputs.table.mature_until is not None:
        remarks.append(
            f"Rows after {spelled(inputs.table.mature_until)} are left out: their outcomes are not known yet."
        )
    table = [header + [f'share of "{flagged}"'] * bool(flagged), *(row(*part) for part in parts.items())]
    return Section("Data and period", table=table, left=1 + bool(settings.time), remarks=remarks, verbatim=True)


def _period(rows: Dataset, time: str) -> str:
    if time not in rows.frame or (times := rows.frame[time]).isna().all():
        return "unknown"
    return " to ".join(dict.fromkeys(map(spelled, (times.min(), times.max()))))


def the_model(plan: Plan, result: Attempt) -> Section:
    """Return the section on what the new model is, and on how it differs from the champion."""
    remarks = list(_about_model(plan, result))
    if (champion := plan.champion) is None:
        return Section("The model", remarks=remarks)
    before, now = _described(champion), _described(result.successor)
    if not champion.card.key_columns:  # an adopted model records little, and its clone is the same learner
        before = {name: before[name] for name in ("cut-off", "grades")}
    rows = [[name, old, now[name]] for name, old in before.items() if old != now[name]]
    for each in result.outcome.findings:
        if each.code == "hyper-parameters-changed":
            rows += [[f"hyper-parameter {name}", *pair] for name, pair in each.figures["changes"].items()]
        elif each.code == "learner-changed":
            rows.append(["learner", each.figures["before"] or "your own", each.figures["after"]])
    rows += [[change, "", name] for change, name in plan.inputs.schema_changes()]
    if categories := list(_category_changes(champion.model, result.successor.model)):
        rows += categories
        remarks.append("Other categories may get other codes too. Code that passes codes must use the new manifest's.")
    text = f"Apart from its data, the new model differs from version {champion.version} in these ways:"
    if not rows:
        text = f"Its learner, hyper-parameters, features, cut-off and grades are those of version {champion.version}."
    table = [["", "champion", "new model"], *rows] if rows else []
    return Section("The model, and its changes from the champion", text, table, left=3, remarks=remarks, verbatim=True)


def _category_changes(old: Classifier, new: Classifier) -> Iterator[list[str]]:
    """Yield a row for each column with native categories that only one of the two models has."""
    before, now = ({name: spec.known for name, spec in category_specs(model).items()} for model in (old, new))
    for name in (name for name in now if name in before):
        lost, gained = before[name].difference(now[name]), now[name].difference(before[name])
        if len(lost) or len(gained):
            yield [f"categories of {name}", *(f"also {listed(list(own))}" * bool(len(own)) for own in (lost, gained))]


def _about_model(plan: Plan, result: Attempt) -> Iterator[str]:
    model = result.successor.model
    members, features = list(parts_within(model)), listed(model.columns, LISTED_FEATURES)
    kind = type(members[0].estimators[0]).__name__ if members[0].estimators else "linear model"
    kind = f"an ensemble of {len(members)} models" if members[1:] else f"one {kind}"
    if steps := [name for name, _ in members[-1].all_steps]:
        yield f"It is {kind}, after a Pipeline's steps: {listed(steps)}."
        yield f"The steps are given {len(model.columns):,} columns, and may leave some out: {features}."
    else:
        yield f"It is {kind}, and reads {len(model.columns):,} features: {features}."
    if plan.settings.require_approval and (trees := _trees(model)):  # counting them takes a while
        assert result.candidate.plain
        usual = _trees(result.candidate.plain)
        yield f"It has {trees:,} trees, and an ordinary fit with its hyper-parameters has {usual:,}."
    # One model keeps the constraints of the plain fit. After a Pipeline's steps, those are not on the features.
    (plain,) = parts_within(result.candidate.plain)
    if members[1:] or plain.all_steps or len(plain.estimators) != 1 or len(model.classes) != 2:
        return
    X, fitted = plain.input(plan.inputs.train.rows(np.arange(1)).view()), plain.estimators[0]
    constraints = adapter_for(fitted).constraints(fitted, list(getattr(X, "columns", range(X.shape[-1]))))
    names = [f"{name} ({part})" if part else name for name, part in plain.sources]
    scored = plain.model.classes[plain.order[-1]]
    for sign, verb in ((1, "falls"), (-1, "rises")):
        if own := [names[place] for place, way in constraints.monotone.items() if way == sign]:
            yield f'By constraint, the probability of "{scored}" never {verb} as these rise: {listed(own, 40)}.'


def _trees(model: Classifier) -> int:
    """Count the trees of a model that is a sum of them. Any other model has none."""
    fitted = (estimator for part in parts_within(model) for estimator in part.estimators)
    return sum(len(trees) for each in fitted for trees in adapter_for(each).trees(each) or ())


def _described(version: Champion) -> dict[str, str]:
    card, own = version.card, version.model.cutoff
    cutoff = (threshold := own.threshold if own else card.threshold) and f"{threshold:.4g}"
    rate = f", for a flag rate of {card.flag_rate:g}" if card.flag_rate else ""
    values = {
        "cut-off": cutoff and f'{cutoff} on "{card.positive}"{rate}',
        "grades": ", ".join(f"{edge:g}" for edge in card.grades),
        "label": card.target,
        **{f"{role} column": getattr(card, role) for role in ("id", "group", "time", "weight")},
        "time until a label is known": card.mature_after,
        "named metric": card.metric,
    }
    return {name: str(value or "none") for name, value in values.items()}


def settings_in_force(plan: Plan, result: Attempt) -> Section:
    settings, outcome = plan.settings, result.outcome
    filled: dict[str, Any] = {"learner": plan.learner.name, "promote": settings.promote, "metric": outcome.metric}
    asked, used = plan.recipe.operator, outcome.operator or result.candidate.operator.name
    filled["operator"] = f"{asked.name}, which chose {used}" if result.candidate.choice else used
    filled["refit"] = settings.refits and (result.successor.card.refitted or "yes, but this model is not a refit")
    filled |= {"chains": len(plan.recipe.chains), "seed": settings.seed}
    given = settings.model_dump(mode="json", exclude_defaults=True, exclude=set(_LEFT_OUT))
    filled |= {name: value for name, value in given.items() if name not in filled}
    if plan.inputs.anchor is None and not plan.recipe.chains:  # in a launch, an operator acts only in the chains
        del filled["operator"]
    for name in plan.unused_settings:
        filled.pop(name, None)
    rows = [["--" + name.replace("_", "-"), _value(name, value), _meaning(name)] for name, value in filled.items()]
    own = plan.learner.hidden_settings
    pairs = [f"{name}={value}" for name, value in own.items()] or list(map(masked_pair, plan.learner.param))
    named = f"{', '.join(pairs)}. Any other has its default" if pairs else "its defaults"
    remarks = [f"The learner's hyper-parameters: {named}."]
    text = f"Any other setting has its default in dechurn {__version__}, or had no effect."
    return Section("Settings", text, [["setting", "value", "meaning"], *rows], left=3, remarks=remarks)


def _value(name: str, value: Any) -> str:
    if name in PATH_SETTINGS:
        return display_name(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return without_secrets(", ".join(map(str, value)) if isinstance(value, list) else str(value))


def _meaning(name: str) -> str:
    """Return the first sentence of a setting's help, or a plainer one for those whose help lists choices."""
    plainer = {
        "learner": "The kind of model that is trained.",
        "operator": "How a model is kept close to the one before it.",
        "chains": "How many extra fits were made to random parts of the data.",
        "holdout": "The share of rows to hold out. A retrain aims at no more than a third of the new rows, but tries "
        "to keep those with the same time together.",
        "grades": "The upper edges of the risk grades.",
        "promote": "The gate: the rule that a candidate must pass.",
        "segment": "A column whose segments are each checked for a significant loss.",
    }
    return plainer.get(name) or re.split(r"(?<=\.) ", str(TrainSettings.model_fields[name].description))[0]


def limits(plan: Plan, result: Attempt) -> Section:
    return Section("Limits", "What this page cannot show.", remarks=list(_limits(plan, result)))


def _limits(plan: Plan, result: Attempt) -> Iterator[str]:
    settings, inputs, outcome = plan.settings, plan.inputs, result.outcome
    rows, labelled = len(inputs.evaluation), outcome.metrics.get("labelled_rows") or 0
    yield (
        f"The evidence is {rows:,} rows, of which {labelled:,} have a label. Outcomes are known only for rows like "
        "those in the table: if it has only accepted applicants, nothing here shows how the model does on the others."
    )
    if not (settings.time or settings.eval):
        yield "The test rows are a random part of the table, and not later ones, so they cannot show drift over time."
    if not settings.mature_after:
        yield "No time was set for outcomes to show, so every label is taken as final."
    if outcome.ground == "routine":
        yield "The test found no significant loss. That does not prove that there is none, least of all on few rows."
    if outcome.ground == "always":
        yield "The run was set to pass whatever the test said, so the test decided nothing."
    if inputs.anchor is None:
        yield "There was no earlier version to compare with, so no test or guardrail applied."
    if result.successor.card.refitted:
        yield (
            "The model that ships is a refit, which has also learned the test rows. No label can judge it, so the "
            "figures that need labels are those of the model before it."
        )
    if plan.anchor and result.candidate.operator.anchors:
        yield "The new model is anchored on the champion, so it keeps some of its mistakes, and learns more slowly."
    if inputs.anchor and not settings.segment:
        yield "No segment was named, so no group of customers was checked by itself."
    if inputs.anchor and not settings.guardrails:
        yield "No guardrail was set, so nothing limits how many decisions or grades may change."
    if inputs.table.whole:
        yield "The table was trained on a cluster. The counts and figures here are those of a sample of it."
    if (outcome.impact or {}).get("explanation"):
        yield "Importance says what the model uses, and not what causes an outcome. Related features share it."

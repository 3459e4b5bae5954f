"""Summarize a backtest's replayed policies in a table, and recommend one."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from churn_core.evidence.metrics import LOG_LOSS, MARGIN, METRICS, Metric, break_even, field_of, ratio
from churn_core.method.operators import PLAIN
from churn_core.studies.backtest import WORTHWHILE_RATIO, churn_favouring_auto
from churn_core.studies.loop import Loop, Replay, Step

ALWAYS, NEVER, AVERAGED = "retrain every time", "never retrain", "mean of the last five retrains"
WORTH_A_CHANGE = 0.05  # another policy must beat the config's churn ratio by this much to be recommended
_RETRAIN_PLAINLY = {"operator": PLAIN.name, "promote": "always", "refit": True}
_FIGURES = ["churn", "score_shift", "clipped_log_loss", *map(field_of, METRICS)]


def loop_table(
    loop: Loop,
    replays: Sequence[tuple[Replay, list[Step]]],
    always: list[Step],
    never: list[Step],
    averaged: list[Step],
) -> list[dict[str, Any]]:
    """Return each policy's means over the retrains.

    The rows are "retrain every time", "never retrain", the user's config, the other policies, and last the
    mean of five retrains.
    """
    names = [*_FIGURES, *["grade_churn"] * bool(loop.policy.grades)]
    metric, tables = loop.policy.judge, [pd.DataFrame(steps)[names] for steps in (always, never)]
    plain, field = tables[0].mean(), field_of(loop.policy.metric_name)
    gains = metric.sign * (tables[0][field] - tables[1][field])
    clear = gains.mean() > gains.sem()  # without a clear gain, the fraction of it that is kept would be noise

    def row(name: str, steps: list[Step], **more: Any) -> dict[str, Any]:
        means = pd.DataFrame(steps)[names].mean()
        lost = metric.sign * (plain[field] - means[field])
        return {
            "policy": name,
            "promoted": sum(step["decision"] == "promoted" for step in steps),
            **means.to_dict(),
            **{f"{name}_ratio": ratio(means[name], plain[name]) for name in ("churn", "grade_churn") if name in names},
            "accuracy_gain": means["accuracy"] - plain["accuracy"],
            **{
                f"{name}_change": ratio(means[name], plain[name]) - 1
                for name in ("log_loss", "clipped_log_loss", "cost")
            },
            "metric_loss": lost,
            "gain_kept": round(1 - lost / gains.mean(), 9) + 0.0 if clear else np.nan,
            **more,
            "versions": steps,
        }

    policies = [row(each.name, steps, operator=each.operator, changes=each.changes) for each, steps in replays]
    return [row(ALWAYS, always), row(NEVER, never), *policies, row(AVERAGED, averaged)]


def advise(loop: Loop, rows: Sequence[dict[str, Any]], tolerance: float) -> dict[str, Any]:
    """Recommend the policy with the least churn of those that are as good as retraining every time.

    The user's config wins a near tie.
    """
    policy, (always, _, own, *_) = loop.policy, rows

    def allowed(metric: Metric) -> float:
        return (
            np.inf
            if metric is LOG_LOSS
            else tolerance * metric.margin(break_even(policy.threshold, policy.class_weight)) / MARGIN
        )

    def is_as_good(row: dict[str, Any]) -> bool:
        """Return whether a policy is within tolerance in accuracy or cost, in the metric, and in log loss."""
        costly = row["cost"] - always["cost"] > allowed(METRICS["cost"])
        errs = costly if policy.has_cutoff or policy.class_weight else row["accuracy_gain"] < -tolerance
        within = row["metric_loss"] <= allowed(policy.judge) and row["log_loss_change"] <= loop.settings.max_loss
        return within and not errs

    anchored = [row for row in rows[2:] if row["promoted"] > 0 and row["operator"] != PLAIN.name]
    calmer = [row for row in anchored if row["churn_ratio"] <= WORTHWHILE_RATIO]
    best = min(
        filter(is_as_good, calmer),
        key=lambda row: churn_favouring_auto(row) - WORTH_A_CHANGE * (row is own),
        default=None,
    )
    if best is None:
        advice = (
            f"Anchoring does not help here: no policy removes {1 - WORTHWHILE_RATIO:.0%} of the churn and stays as "
            "good as retraining every time. Use --operator none."
        )
        if nearest := min(calmer, key=lambda row: row["metric_loss"], default=None):
            advice += (
                f" If you can accept a loss, the nearest is {nearest['policy']}: {_trade(nearest, policy.has_cutoff)}."
            )
        plainly = {"recommended": PLAIN.name, "recommendation": advice, "config": _as_toml(_RETRAIN_PLAINLY)}
        return plainly | _closest(nearest, policy.has_cutoff)
    settings = loop.settings.updated(**best["changes"])
    chosen = settings.model_dump(include={"promote", "metric", "refit", "alpha", "epsilon", "band"}, exclude_none=True)
    action = "Keep your settings" if best is own else f"Use --operator {best['operator']} --promote {settings.promote}"
    config = _as_toml({"operator": best["operator"]} | chosen)
    advice = f"{action}: {_trade(best, policy.has_cutoff)}."
    return {"recommended": best["operator"], "recommendation": advice, "config": config} | _closest(
        best, policy.has_cutoff
    )


def _closest(row: dict[str, Any] | None, has_cutoff: bool) -> dict[str, str | None]:
    """Return the name and trade-off of the recommended policy or, if there is none, of the nearest one."""
    return {"best_policy": row["policy"] if row else None, "trade": _trade(row, has_cutoff) if row else None}


def _trade(row: dict[str, Any], has_cutoff: bool) -> str:
    errors = (
        f"{row['cost_change']:+.1%} in cost" if has_cutoff else f"{100 * row['accuracy_gain']:+z.2f} points of accuracy"
    )
    return (
        f"{1 - row['churn_ratio']:.0%} less churn than retraining every time, at {errors} and "
        f"{row['log_loss_change']:+.1%} in log loss"
    )


def _as_toml(settings: dict[str, Any]) -> str:
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())

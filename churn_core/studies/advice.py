"""Summarize a backtest's replayed policies in a table, and recommend one."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from churn_core.evidence.metrics import LOG_LOSS, MARGIN, METRICS, Metric, break_even, field_of, ratio
from churn_core.method.operators import PLAIN
from churn_core.report.advice import shortfall, trade
from churn_core.studies.backtest import WORTHWHILE_RATIO, churn_favouring_auto
from churn_core.studies.loop import Loop, Replay, Step

ALWAYS, NEVER, AVERAGED = "retrain every time", "never retrain", "mean of the last five retrains"
WORTH_A_CHANGE = 0.05  # another policy must beat the config's churn ratio by this much to be recommended
_RETRAIN_PLAINLY = {"operator": PLAIN.name, "promote": "always", "refit": True}
_NO_COST = 1e-12  # stands in for a cost of 0, of which any loss is a large share
Row = dict[str, Any]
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

    policies = [
        row(each.name, steps, operator=each.operator, changes=each.changes, weakened=each.weakened)
        for each, steps in replays
    ]
    return [row(ALWAYS, always), row(NEVER, never), *policies, row(AVERAGED, averaged)]


def bars_of(loop: Loop, always: Row, tolerance: float) -> dict[str, float]:
    """Return the most churn that an advised policy may have, and the most that it may lose in each figure.

    `tolerance` is in accuracy. In any other metric it is the same share of that metric's usual margin.
    """
    policy = loop.policy

    def allowed(metric: Metric) -> float:
        return tolerance * metric.margin(break_even(policy.threshold, policy.class_weight)) / MARGIN

    errors = METRICS["cost" if policy.has_cutoff or policy.class_weight else "accuracy"]
    bars = {field_of(each.name): allowed(each) for each in (errors, policy.judge) if each is not LOG_LOSS}
    if "cost" in bars:
        bars["cost"] /= always["cost"] or _NO_COST
    return {"churn_ratio": WORTHWHILE_RATIO, **bars, "log_loss": loop.settings.max_loss}


def against_bars(row: Row, always: Row, bars: dict[str, float]) -> Row:
    """Return a policy's row with its `losses` against retraining every time, and the names of the bars it `misses`."""

    def loss(name: str) -> float:
        if name == "cost":
            return (row["cost"] - always["cost"]) / (always["cost"] or _NO_COST)
        if name == "log_loss":
            return row["log_loss_change"]
        return row[name] if name == "churn_ratio" else always[name] - row[name]

    losses = {name: loss(name) for name in bars}
    return row | {"losses": losses, "misses": [name for name, most in bars.items() if not losses[name] <= most]}


def _anchored(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows[2:] if row["operator"] != PLAIN.name]


def _best(rows: Sequence[Row]) -> Row | None:
    """Return the policy with the least churn of those that meet every bar. The user's config wins a near tie."""
    good = [row for row in _anchored(rows) if row["promoted"] and not row["misses"]]
    return min(good, key=lambda row: churn_favouring_auto(row) - WORTH_A_CHANGE * (row is rows[2]), default=None)


def _nearest(rows: Sequence[Row]) -> Row | None:
    """Return the policy that loses least of those that cut churn enough, or if none does, the one that churns least."""
    active = [row for row in _anchored(rows) if row["promoted"]]
    if calmer := [row for row in active if "churn_ratio" not in row["misses"]]:
        return min(calmer, key=lambda row: row["metric_loss"])
    return min(active, key=lambda row: row["churn_ratio"], default=None)


def too_weak(row: Row) -> bool:
    """Return whether a policy misses only the bar on churn. One that also loses quality may instead be too strong."""
    return bool(row["misses"] == ["churn_ratio"])


def too_strong(rows: Sequence[Row]) -> Row | None:
    """Return the policy whose anchor to weaken: if none meets the bars, the nearest, unless it misses only on churn.

    If no policy has promoted a version, it is the first that anchors, since the anchor may be what the gate stops.
    """
    if _best(rows):
        return None
    if nearest := _nearest(rows):
        return None if too_weak(nearest) else nearest
    return next(iter(_anchored(rows)), None)


def weaker_policies(rows: Sequence[Row], replays: Sequence[tuple[Replay, list[Step]]]) -> list[Replay]:
    """Return the policy that is too strong with ever weaker anchors, or nothing if none is too strong."""
    strong = too_strong(rows)
    return next((each.weaker(steps) for each, steps in replays if strong and steps is strong["versions"]), [])


def advise(loop: Loop, rows: Sequence[Row], bars: dict[str, float]) -> dict[str, Any]:
    """Recommend the best policy or, if none meets the bars, a plain retrain. `rows` are those of `against_bars`."""
    if (best := _best(rows)) is None:
        nearest = _nearest(rows)
        missed = shortfall(_anchored(rows), nearest, bars)
        offer = trade(nearest) if nearest and "churn_ratio" not in nearest["misses"] else None
        advice = f"No anchored policy that was tried meets every bar, so use --operator none. {missed}"
        advice += f" If you can accept that, it gives {offer}." * bool(offer)
        return {
            "recommended": PLAIN.name,
            "recommendation": advice,
            "config": _as_toml(_RETRAIN_PLAINLY),
            "best_policy": nearest and nearest["policy"],
            "trade": offer,
            "shortfall": missed,
            "nearest_config": _config(loop, nearest) if nearest and offer else None,
        }
    settings = loop.settings.updated(**best["changes"])
    strength = "".join(f" --{name} {value:g}" for name in ("alpha", "band") if (value := best["changes"].get(name)))
    action = f"Use --operator {best['operator']}{strength} --promote {settings.promote}"
    return {
        "recommended": best["operator"],
        "recommendation": f"{'Keep your settings' if best is rows[2] else action}: {trade(best)}.",
        "config": _config(loop, best),
        "best_policy": best["policy"],
        "trade": trade(best),
        "shortfall": None,
        "nearest_config": None,
    }


def _config(loop: Loop, row: Row) -> str:
    """Return the lines that make a policy out of the backtest's own settings."""
    names = {"promote", "metric", "refit", "alpha", "epsilon", "band"}
    chosen = loop.settings.updated(**row["changes"]).model_dump(include=names, exclude_none=True)
    chosen |= loop.settings.model_dump(include={"max_loss"}, exclude_defaults=True)
    return _as_toml({"operator": row["operator"]} | chosen)


def _as_toml(settings: dict[str, Any]) -> str:
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())

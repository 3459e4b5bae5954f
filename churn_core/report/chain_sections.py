"""The report's sections on how a candidate was made: its chains, and what auto chose."""

from collections.abc import Sequence

import numpy as np

from churn_core.evidence.metrics import field_of
from churn_core.evidence.stability import Stability
from churn_core.method.chain import Trace
from churn_core.method.forecast import mean_curves
from churn_core.method.training_set import PROBE_ROWS
from churn_core.method.tuning import Choice
from churn_core.report import plots
from churn_core.report.figures import is_share, title_of, which_is_better
from churn_core.report.section import Section
from churn_core.report.wording.training import chooser_in_words


def _sampled(rows: int) -> str:
    sample = (
        f" This is measured on {PROBE_ROWS:,} of the {rows:,} evaluation rows, so it differs a little from the tables."
    )
    return sample * (rows > PROBE_ROWS)


def chain_curves(traces: Sequence[Trace], rows: int) -> Section | None:
    curves, drawn = mean_curves(traces), []
    for name, title in (("churn", "Churn against the step before"), ("accuracy", "Accuracy")):
        if name in curves and np.isfinite(curves[name][0]).any():
            plot = plots.axes(title, "step")
            plots.band(plot, *curves[name], plots.CHAIN)
            drawn.append(plots.embed(plot))
    text = (
        f"The mean of {len(traces)} chains, shaded by its standard error. Each step trains on a random part of the "
        "data, so its churn is higher, and its accuracy lower, than you should expect of a version that has it all."
    )
    return Section("The chains", text + _sampled(rows), plots=drawn) if drawn else None


def chain_spread(stability: Stability | None, traces: Sequence[Trace], rows: int) -> Section | None:
    if stability is None or stability.chains["gain"].isna().all():
        return None
    metric, chains, own = stability.metric, stability.chains, stability.own
    plot = plots.against_churn(f"Improvement in {metric.title} (higher is better)", metric.spec[-1] == "%")
    plot.axhline(0, color=plots.MARK, linewidth=0.6)
    plot.scatter(chains["churn"], chains["gain"], s=14, color=plots.CHAIN, label="a chain")
    plot.scatter(own["churn"], own["gain"], s=60, color=plots.NEW, marker="D", label="the new model")
    steps = max(len(trace.churn) for trace in traces)
    further = f" They take up to {steps} steps where it takes one, so they end further from the old model." * (
        steps > 1
    )
    text = (
        f"Each of {len(chains)} chains makes the new model again from the old one, on a random part of the data. Their "
        f"spread shows how much is luck. With less data, they tend to gain less and to change more.{further}"
    )
    if stability.averaged:
        text = (
            f"Each of {len(chains)} chains is a fit to a random part of the data, and the new model learns from their "
            "mean. A dot is the old model's scores, moved toward one chain's alone. No model is fitted to those, so "
            "the dots show how much the chains vary, and not what another candidate would score."
        )
    return Section("The chains", text + _sampled(rows), plots=[plots.embed(plot)])


def trade_off(choice: Choice | None, chooser: str) -> Section | None:
    if choice is None or not choice.points:
        return None
    deciding = field_of(choice.metric)
    plot, styles = (
        plots.against_churn(f"{title_of(deciding)} against churn, in validation", is_share(deciding)),
        plots.Styles(),
    )
    for name in dict.fromkeys(point.operator.name for point in choice.points):
        family = [point for point in choice.points if point.operator.name == name]
        label = name if family[0].operator.anchors else "plain retrain"
        plot.plot([p.churn for p in family], [p.accuracy for p in family], label=label, **styles.of(label))
    (chosen,) = (point for point in choice.points if point.operator == choice.operator)
    plot.scatter(chosen.churn, chosen.accuracy, s=150, facecolors="none", edgecolors=plots.MARK, label="chosen")
    text = (
        f"It chose {choice.operator}. Each point is one operator at one strength; further left and "
        f"{which_is_better(deciding)}. These are estimates from training rows, so "
        "they differ from the figures above, which come from the evaluation rows."
    )
    return Section(f"What {chooser_in_words(chooser)} chose", text, plots=[plots.embed(plot)])

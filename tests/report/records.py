"""What is known of a run, apart from its report: its JSON, the ledger, and figures worked out from the tables."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from cases import CUTOFF
from reading import Report
from sklearn.metrics import log_loss


class Known(SimpleNamespace):
    """Records as attributes. One that the run lacks is None."""

    def __getattr__(self, name):
        return None


def known(value):
    if isinstance(value, dict):
        return Known(**{name: known(each) for name, each in value.items()})
    return [known(each) for each in value] if isinstance(value, list) else value


def from_scores(scores):
    """Work out a comparison's figures from both models' probabilities, with none of dechurn's code."""
    old, new, label = scores["old"] >= CUTOFF, scores["new"] >= CUTOFF, scores["label"]
    shift, has = (scores["new"] - scores["old"]).abs(), label.notna()
    figures = {
        "eval_rows": len(scores),
        "diffs": (old != new).sum(),
        "churn": (old != new).mean(),
        "anchor_flag_rate": old.mean(),
        "flag_rate": new.mean(),
        "score_shift": shift.mean(),
        "score_shift_max": shift.max(),
    }
    if has.any():
        figures |= {"wins": (has & (old != new) & (new == label)).sum()}
        figures |= {"losses": (has & (old != new) & (old == label)).sum(), "labelled_rows": has.sum()}
        for prefix, role, flags in (("anchor_", "old", old), ("", "new", new)):
            mistakes = (1 - CUTOFF) * (~flags & (label == 1)) + CUTOFF * (flags & (label == 0))
            figures[prefix + "cost"] = mistakes[has].mean()
            figures[prefix + "log_loss"] = log_loss(label[has], scores[role][has])
    return figures


def from_classes(rows):
    """Work out a comparison's figures from both models' predicted classes."""
    changed, (was_right, is_right) = (
        rows["old"] != rows["new"],
        (rows[role] == rows["label"] for role in ("old", "new")),
    )
    figures = {"eval_rows": len(rows), "diffs": changed.sum(), "churn": changed.mean()}
    figures |= {"wins": (changed & is_right).sum(), "losses": (changed & was_right).sum()}
    return figures | {"anchor_accuracy": was_right.mean(), "accuracy": is_right.mean()}


def swaps_from(scores, served_at):
    old, new = scores["old"] >= served_at, scores["new"] >= CUTOFF
    groups = {"newly_approved": scores["label"][old & ~new], "newly_declined": scores["label"][~old & new]}
    return {name: (len(each), each.mean() if each.count() else None) for name, each in groups.items()}


def records_of(case):
    """An approval's page shows the evidence of the run that it approves, so that run's records fill its gaps."""
    printed = dict(case.json)
    start = next((each for each in case.ledger if each.run_id == printed.get("candidate_run")), None)
    evidence = case.evidence or printed
    r = known({name: evidence.get(name) if value is None else value for name, value in printed.items()})
    vars(r).update(printed.get("metrics", {}))
    r.given = Known(**case.given)
    r.ledger, r.start, r.gate = case.ledger, start, known(evidence)
    r.found = Known(**{each["code"].replace("-", "_"): known(each) for each in printed.get("findings", [])})
    r.name = (r.metric or "").replace("-", "_")
    r.title = r.name.replace("_", " ")
    r.why = r.impact and r.impact.explanation
    r.run = (r.candidate_run or r.run_id or "")[:8]
    r.tables = Report(case.html).tables
    r.scored, r.served_at = case.scores, case.served_at
    r.worked_out = {} if case.scores is None else from_scores(case.scores)
    r.worked_out |= {} if case.classes is None else from_classes(case.classes)
    r.adopted = any(each.kind == "adopt" for each in case.ledger)
    r.learner = case.learner
    return r


def auc(scores, labels):
    ranks, bad = pd.Series(scores).rank().to_numpy(), np.asarray(labels) == 1
    return (ranks[bad].mean() - (bad.sum() + 1) / 2) / (~bad).sum()

"""The cells of a report's tables, worked out from both models' predictions with pandas and scikit-learn."""

import numpy as np
import pandas as pd
from cases import CUTOFF
from sklearn import metrics


def predictions(case):
    """Return the classes `old`, `new` and `label` as text, by id."""
    if case.classes is not None:
        rows = case.classes
    else:
        rows = (case.scores[["old", "new"]] >= CUTOFF).astype(int).astype(str)
        rows["label"] = case.scores["label"].map({0: "0", 1: "1"})
    source = next(case.given[name] for name in ("eval", "data", "new") if name in case.given)
    return rows.set_axis(source["id"].astype(str).to_numpy())


def as_served(rows, case):
    """Return the predictions with the old model at its own cut-off."""
    if case.scores is None:
        return rows
    return rows.assign(old=np.where(case.scores["old"] >= case.served_at, "1", "0"))


def measures(rows, scores, role):
    has = rows["label"].notna().to_numpy()
    label, predicted = rows["label"][has], rows[role][has]
    found = {
        "accuracy": f"{metrics.accuracy_score(label, predicted):.2%}",
        "balanced accuracy": f"{metrics.balanced_accuracy_score(label, predicted):.2%}",
    }
    if scores is None:
        return found
    bad, flagged, risk = label == "1", predicted == "1", scores[role][has]
    return found | {
        "cost": f"{np.mean((1 - CUTOFF) * (bad & ~flagged) + CUTOFF * (flagged & ~bad)):.4f}",
        "log loss": f"{metrics.log_loss(bad, risk):.4f}",
        "AUC": f"{metrics.roc_auc_score(bad, risk):.4f}",
        "recall": f"{metrics.recall_score(bad, flagged):.1%}",
        "precision": f"{metrics.precision_score(bad, flagged):.1%}",
        "flag rate": f"{(rows[role] == '1').mean():.2%}",
    }


def counts(rows):
    changed = rows[rows["old"] != rows["new"]]
    return [f"{count:,}" for count in (len(changed), *((changed[r] == changed["label"]).sum() for r in ("new", "old")))]


def figures(table, rows, case):
    old, new = (measures(rows, case.scores, role) for role in ("old", "new"))
    old |= dict.fromkeys(("churn", "wins", "losses"), "")
    new |= {"churn": f"{(rows['old'] != rows['new']).mean():.2%}", "wins": counts(rows)[1], "losses": counts(rows)[2]}
    shown = {name.rstrip("*"): (cells[0], cells[-1]) for name, *cells in table[1:] if name.rstrip("*") in new}
    assert shown and shown == {name: (old[name], new[name]) for name in shown}


def side_by_side(table, rows, case):
    """Its first column is the old model at its own cut-off. Any changes are counted with both at the new one."""
    counted = [row for row in table if row[0].rstrip("*") in ("churn", "wins", "losses")]
    figures([row for row in table if row not in counted], as_served(rows, case), case)
    figures([table[0], *counted], rows, case)


def directions(table, rows, _):
    pairs = rows[rows["old"] != rows["new"]].groupby(["old", "new"])
    assert sorted(table[1:]) == sorted([*pair, *counts(own)] for pair, own in pairs)


def by_class(table, rows, _):
    changed = rows[rows["old"] != rows["new"]]
    assert table[1:] == [
        [name, f"{len(own):,}"]
        + [f"{(own[role] == name).mean():.1%}" for role in ("old", "new")]
        + [f"{(changed[role] == name).sum():,}" for role in ("old", "new")]
        for name, own in rows.groupby("label")
    ]


def swap_set(table, rows, case):
    rows = as_served(rows, case)
    groups = {"newly approved": "10", "newly declined": "01", "still approved": "00", "still declined": "11"}
    labels = {name: rows["label"][rows["old"] + rows["new"] == pair] for name, pair in groups.items()}
    expected = [[name, f"{len(own):,}", f"{(own.dropna() == '1').mean():.1%}"] for name, own in labels.items()]
    assert [[*row[:2], row[-1]] for row in table[1:]] == expected


def examples(table, rows, _):
    for name, *cells in table[1:]:
        assert cells[:3] == rows.loc[name].fillna("").tolist() and cells[0] != cells[1]


def largest_moves(table, rows, case):
    scores = case.scores.set_axis(rows.index).assign(change=lambda each: each["new"] - each["old"])
    largest = scores.loc[scores["change"].abs().nlargest(len(table) - 1).index]
    assert table[1:] == [
        [r.Index, "1", f"{r.old:.3f}", f"{r.new:.3f}", f"{r.change:+.3f}"] for r in largest.itertuples()
    ]


def approval_rates(table, rows, case):
    regions = pd.Series(case.given["eval"]["region"].to_numpy(), rows.index)
    rates = (rows[["old", "new"]] == "0").groupby(regions).mean()
    assert sorted(table[1:]) == [
        [
            name,
            f"{(regions == name).sum():,}",
            *(f"{rate:.1%}" for rate in own),
            *(f"{r:.2f}" for r in own / rates.max()),
        ]
        for name, own in rates.iterrows()
    ]


CHECKS = {
    "The models side by side": side_by_side,
    "Old and new, figure by figure": figures,
    "Which way the predictions change": directions,
    "By class": by_class,
    "Examples of changed predictions": examples,
}
TWO_CLASSES = {
    "Who is affected: the swap set": swap_set,
    "The probabilities that move most": largest_moves,
    "Approval rates by region": approval_rates,
}


def checked_tables(tables, case):
    """Check each table that follows from the predictions alone, and return their titles."""
    checks, rows = CHECKS | (TWO_CLASSES if case.classes is None else {}), predictions(case)
    titles = [title for title in tables if title in checks]
    for title in titles:
        checks[title](tables[title], rows, case)
    return titles

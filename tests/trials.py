"""A pool without labels, and the person who labels its sheets."""

from pathlib import Path

import pandas as pd
from support import customers, train

from churn_core.config import ReviewSettings
from churn_core.flows.review import review
from churn_core.registry.diff_export import export_diffs

POOL = customers(3000, seed=9)
TRUTH = POOL.set_index("id")["label"]


def begin(months):
    train(months[0])
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    return train(months[1], eval="pool.csv")


def labelled_sheet(size, **options):
    export_diffs("m", size, Path("sheet.csv"), **options)
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(label=TRUTH[sheet["id"]].to_numpy()).to_csv("sheet.csv", index=False)
    return sheet


def bring_back(file="sheet.csv", **options):
    return review(ReviewSettings(file=file, model="m", **options))

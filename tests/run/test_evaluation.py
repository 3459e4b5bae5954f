import pandas as pd
from support import customers, load, train


def test_rows_that_must_not_flip_block_a_promotion(home, months):
    train(months[0], refit=False)
    pd.read_csv(months[1])[["id"]][:40].to_csv("pinned.csv", index=False)
    blocked = train(months[1], must_not_flip="pinned.csv", segment=["plan"])
    assert blocked.decision == "rejected"
    assert train(months[1]).metrics["eval_uses"] == 2
    rows = customers(3000)[:40]
    assert blocked.checks[-1].rows == list(rows["id"][load(1).model.predict(rows) != load(2).model.predict(rows)])

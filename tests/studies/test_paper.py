import pandas as pd
import pytest
from support import real_data

from churn_core.studies.datasets import PAPER, load_dataset
from churn_core.studies.paper import Split


def test_our_copy_of_table_3_is_the_papers():
    published = pd.read_csv(real_data("../paper/table3.csv")).set_index(["dataset", "learner", "method"])
    for key, row in published.iterrows():
        expected = [row["wlr"], row["churn_ratio"], row["accuracy_v1_percent"] / 100, row["accuracy_v2_percent"] / 100]
        assert list(PAPER[key].values()) == pytest.approx(expected)


def test_a_split_follows_table_2():
    split = Split.draw(load_dataset("nomao", real_data("nomao.parquet").parent), "nomao", 0, 0)
    shapes = [part.drop(columns="label").shape for part in (split.first, split.later, split.validation, split.test)]
    assert shapes == [(4000, 84), (5000, 89), (1000, 89), (28465, 89)]
    assert split.first.index.isin(split.later.index).all()
    assert pd.concat([split.later, split.validation, split.test]).index.is_unique

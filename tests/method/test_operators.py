import pickle

import numpy as np
import pytest

from churn_core.config import TrainSettings
from churn_core.method.operators import OPERATORS, Diplopia, Distill, Rcp
from churn_core.runtime.scores import from_signed, to_signed, with_both_classes


def test_distill_pulls_toward_the_anchor_even_where_it_is_wrong():
    targets = Distill(0.75).targets(from_signed(np.array([0.6, -0.2])), np.array([1, 1]), 2)
    assert to_signed(targets)[:, 0] == pytest.approx([0.7, 0.1])


def test_rcp_follows_equation_2():
    f, y = np.array([0.6, -0.2, 0.3, -1.4, 0.0]), np.array([1, 1, 0, 0, 1])
    targets = Rcp(alpha=0.75, epsilon=0.1).targets(from_signed(f), y, 2)
    assert to_signed(targets)[:, 0] == pytest.approx([0.7, 0.1, -0.1, -1.3, 0.25])


def test_diplopia_weights_follow_the_paper():
    p, y = np.array([0.8, 0.4, 0.7, 0.1]), np.array([1, 1, 0, 0])
    targets = Diplopia(alpha=0.5, epsilon=0.2).targets(with_both_classes(p[:, None]), y, 2)
    assert targets[:, 1] == pytest.approx([0.9, 0.7, 0.3, 0.05])


def test_many_classes_mix_with_the_anchor_where_it_is_right_and_with_its_rivals_elsewhere():
    p = np.array([[0.6, 0.3, 0.1], [0.6, 0.3, 0.1]])
    targets = Diplopia(0.5, 0.25).targets(p, np.array([0, 2]), 3)
    assert targets == pytest.approx(np.array([[0.8, 0.15, 0.05], [1 / 6, 1 / 12, 3 / 4]]))


def test_rows_of_a_new_class_keep_their_full_label():
    anchor = np.array([[0.5, -0.5, np.nan], [0.5, -0.5, np.nan]])
    targets = Rcp().targets(from_signed(anchor), np.array([0, 2]), 3)
    assert to_signed(targets) == pytest.approx(np.array([[0.75, -0.75, -1], [-1, -1, 1]]))


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_keeps_its_class_through_a_pickle_and_the_help_names_it(name):
    operator = pickle.loads(pickle.dumps(OPERATORS[name](alpha=0.3)))
    assert (type(operator), operator.name, operator.alpha) == (OPERATORS[name], name, 0.3)
    assert type(OPERATORS[name]()) is OPERATORS[name]
    assert name in TrainSettings.model_fields["operator"].description

import pytest
from samples import training_set

from churn_core.errors import InputError
from churn_core.method.perturbation import Perturbation


@pytest.mark.parametrize(("features", "expected"), [(84, (3, 7)), (58, (3, 7)), (14, (0, 2)), (1, (0, 0))])
def test_default_feature_drops_scale_down_for_narrow_tables(features, expected):
    assert Perturbation().drop_range(features) == expected


def test_dropping_every_feature_is_refused():
    with pytest.raises(InputError, match="Cannot drop"):
        Perturbation(drop_features=5).drop_range(5)


def test_a_draw_keeps_the_share_of_rows_and_drops_whole_features():
    data = training_set()
    for draw in Perturbation(0.7, (2, 3)).plan(data, range(1), 20, seed=1)[0]:
        assert 88 <= len(draw.rows_left_out(data)) <= 90  # one row of each class always stays
        assert len(set(data.owners[draw.columns_kept(data)])) in (12, 13)


def test_a_chains_draws_do_not_depend_on_how_many_chains_run():
    data = training_set()
    few, many = Perturbation().plan(data, range(2), 4, seed=5), Perturbation().plan(data, range(9), 4, seed=5)
    assert few == many[:2]
    assert few[0] != few[1]

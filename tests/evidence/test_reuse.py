import numpy as np

from churn_core.evidence.reuse import level_for, reuse_note, sketch, uses


def test_an_evaluation_set_is_recognized_as_it_grows():
    hashes = np.random.default_rng(0).integers(2**63, size=3000).astype(np.uint64)
    assert uses(sketch(hashes[:1100]), [sketch(hashes[:1000]), sketch(hashes[2000:])]) == 2
    assert not reuse_note(2)
    assert reuse_note(5)[0].figures == {"uses": 5}


def test_the_levels_of_any_number_of_tries_add_up_to_less_than_a_tenth():
    assert level_for(1) == 0.05
    assert 0.099 < sum(map(level_for, range(1, 10_000))) < 0.1

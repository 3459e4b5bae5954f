import numpy as np

from churn_core.evidence.reuse import reuse_note, sketch, uses


def test_an_evaluation_set_is_recognized_as_it_grows():
    hashes = np.random.default_rng(0).integers(2**63, size=3000).astype(np.uint64)
    assert uses(sketch(hashes[:1100]), [sketch(hashes[:1000]), sketch(hashes[2000:])]) == 2
    assert not reuse_note(2)
    assert "wearing out" in reuse_note(5)[0]

import numpy as np
import pytest
from samples import solving, training_set
from sklearn.linear_model import Ridge

from churn_core.method.chain import ChainLength, Consensus, run_chain
from churn_core.method.operators import Rcp
from churn_core.method.perturbation import Perturbation


def test_the_chain_equals_a_loop_written_from_the_paper():
    data = training_set()
    draws = Perturbation().plan(data, range(1), 5, seed=0)[0]
    signs, f = 2.0 * data.y - 1, None
    for draw in draws:
        targets = signs if f is None else np.where(signs * f >= 0, 0.5 * f + 0.5 * signs, 0.5 * signs)
        rows = np.setdiff1d(np.arange(300), draw.rows_left_out(data))
        X = data.X[:, draw.columns_kept(data)]
        f = Ridge().fit(X[rows], targets[rows]).predict(X)
    result = run_chain(solving(data), Rcp(), draws)
    assert 2 * result.final_scores[:, 0] - 1 == pytest.approx(f, abs=1e-9)
    assert result.trace.accuracy[-1] == ((f > 0) == data.y)[:50].mean()


def test_the_consensus_is_the_mean_of_the_chains_or_the_first():
    data = training_set()
    results = [run_chain(solving(data), Rcp(), plan) for plan in Perturbation().plan(data, range(3), 2, 0)]
    finals = [result.final_scores[:, 0] for result in results]
    assert Consensus().collect(results).scores[:, 1] == pytest.approx(np.mean(finals, axis=0))
    assert Consensus(first_only=True).collect(results).scores[:, 1] == pytest.approx(finals[0])


def test_an_automatic_length_is_a_prefix_of_the_chain_and_grows_with_alpha():
    data = training_set()
    solver, draws = solving(data), Perturbation().plan(data, range(1), 30, seed=0)[0]
    short, longer = (run_chain(solver, Rcp(alpha=a), draws, length=ChainLength.of("auto")).trace for a in (0.5, 0.8))
    assert 4 <= len(short.accuracy) < 11 <= len(longer.accuracy) < 30
    assert short.accuracy == run_chain(solver, Rcp(), draws).trace.accuracy[: len(short.accuracy)]

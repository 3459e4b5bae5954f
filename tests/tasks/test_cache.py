from churn_core.tasks.cache import KEPT_RUNS, ChainCache


def test_chain_caches_are_bounded(home):
    for key in range(KEPT_RUNS + 4):
        ChainCache(str(key)).put(1, "result")
    assert len(list((home / "cache").iterdir())) == KEPT_RUNS

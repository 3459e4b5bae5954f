import pickle

from churn_core import __version__
from churn_core.tasks.cache import KEPT_RUNS, ChainCache


def test_chain_caches_are_bounded(home):
    for key in range(KEPT_RUNS + 4):
        ChainCache(str(key)).put(1, "result")
    assert len(list((home / "cache").iterdir())) == KEPT_RUNS


def test_chains_that_were_cached_on_another_scale_are_not_resumed(home):
    earlier = home / "cache" / f"format1-{__version__}-key"
    earlier.mkdir(parents=True)
    (earlier / "1.pkl").write_bytes(pickle.dumps("signed scores"))
    assert ChainCache("key").get(1) is None

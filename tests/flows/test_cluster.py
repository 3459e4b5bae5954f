from contextlib import ExitStack

import numpy as np
import pytest
from samples import slow_learner
from support import DECHURN, TRAIN, customers, environment, free_port, load, running, train, wait_for

pytestmark = pytest.mark.slow


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(home, months, tmp_path):
    distributed = pytest.importorskip("distributed")

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    # The learner's module is only in this folder, and the workers start elsewhere, with no home.
    learner = slow_learner(0.4)
    (tmp_path / "elsewhere").mkdir()
    env = environment(DECHURN_HOME="/nonexistent", PREFECT_API_URL="", PREFECT_HOME=str(tmp_path / "elsewhere"))
    dask = ["env", "-C", "elsewhere", "dask"]
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    flags = ["--learner", learner, "--chains", 8, "--steps", 3]
    with ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", *quiet, "--port", port, env=env, log="scheduler.log"))
        worker = [*dask, "worker", address, *quiet, "--nthreads", 1, "--no-nanny"]
        workers = {n: stack.enter_context(running(*worker, "--name", f"w{n}", env=env, log=f"{n}.log")) for n in (0, 1)}
        client = stack.enter_context(distributed.Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        command = [*DECHURN, "train", months[0], *TRAIN, *flags, "--dask-address", address]
        run = stack.enter_context(running(*command, env=environment(), log="train.log"))
        wait_for(
            lambda: (
                run.poll() is not None
                or (list((home / "cache").glob("*/*-1.pkl")) and all(client.processing().values()))
            )
        )
        assert run.poll() is None, (tmp_path / "train.log").read_text()  # or no worker would be missed
        workers[0].kill()
        assert run.wait(200) == 0, (tmp_path / "train.log").read_text()

        def tables():
            plugins = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
            kept = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
            return [name for names in (*plugins, kept) for name in names if "dechurn" in name]

        assert not tables()
        with running(*command, "--relaunch", "--chains", 500, env=environment(), log="killed.log"):
            wait_for(lambda: len(tables()) == 2)
        wait_for(lambda: not tables(), 20)
    train(months[0], model="local", learner=learner, chains=8)
    rows = customers(200, seed=1)
    assert np.array_equal(load().model.scores(rows), load(model="local").model.scores(rows))

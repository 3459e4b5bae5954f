"""MLflow as teams run it: behind a login, with a read replica, and with its artifacts in a bucket. All on loopback."""

import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from buckets import bucket_server
from mlflow.server.auth.client import AuthServiceClient
from support import answers, customers, environment, free_port, history, load, running, train, wait_for

from churn_core.errors import DechurnError
from churn_core.flows.approval import approval
from churn_core.flows.manage import promote, rollback
from churn_core.registry.archive import segments_of
from churn_core.registry.connection import open_store
from churn_core.registry.locations import PRUNED
from churn_core.registry.lock import locked
from churn_core.registry.pruning import prune
from churn_core.registry.registered_model import Registry

pytestmark = pytest.mark.slow
PASSWORD = "a long password"


def small(number, **settings):
    customers(150 + 10 * number).to_csv("t.csv", index=False)
    return train("t.csv", **{"promote": "always", "operator": "none"} | settings)


def pruned():
    with open_store() as store:
        return prune(Registry(store, "m"), keep=0, dry_run=False)


@contextmanager
def mlflow_server(home, monkeypatch, *flags, **variables):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = ["mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1, *flags]
    env = environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", **variables)
    with running(*command, "--backend-store-uri", f"sqlite:///{home}/mlflow.db", env=env, log="mlflow.log") as process:
        wait_for(lambda: answers(f"{url}/health") or process.poll() is not None, 200)
        assert process.poll() is None, Path("mlflow.log").read_text()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        yield url


@contextmanager
def lagging_copy(primary, replica, seconds):
    ended = threading.Event()

    def follow():
        while not ended.wait(seconds):
            with closing(sqlite3.connect(primary)) as source, closing(sqlite3.connect(replica)) as target:
                source.backup(target)

    shutil.copy(primary, replica)
    (thread := threading.Thread(target=follow)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def test_a_user_who_may_edit_does_all_but_prune_even_with_a_replica(home, monkeypatch):
    monkeypatch.setattr("churn_core.registry.archiving.BATCH", 2)
    Path("auth.ini").write_text(
        "[mlflow]\ndefault_permission = NO_PERMISSIONS\ndatabase_uri = sqlite:///auth.db\nadmin_username = admin\n"
        f"admin_password = {PASSWORD}\nauth_cache_ttl_seconds = 600\n"
        "authorization_function = mlflow.server.auth:authenticate_request_basic_auth\n"
    )
    variables = {"MLFLOW_AUTH_CONFIG_PATH": "auth.ini", "MLFLOW_FLASK_SERVER_SECRET_KEY": "only for this test"}
    flags = ["--app-name", "basic-auth", "--read-replica-backend-store-uri", f"sqlite:///{home}/replica.db"]
    with (
        lagging_copy(home / "mlflow.db", home / "replica.db", 0.3),
        mlflow_server(home, monkeypatch, *flags, **variables) as url,
    ):

        def log_in(name):
            monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", name)
            monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)

        with pytest.raises(DechurnError, match="MLFLOW_TRACKING_USERNAME"):
            small(1)
        log_in("admin")
        for name in ("owner", "editor"):
            (admin := AuthServiceClient(url)).create_user(name, PASSWORD)
        log_in("owner")
        assert small(1, operator="rcp", chains=2).version == 1
        with open_store() as store:
            experiment = store.experiment("m").experiment_id
        log_in("editor")
        with pytest.raises(DechurnError, match="Ask for EDIT"):  # and it is never taken for an empty registry
            small(2)

        log_in("admin")
        admin.grant_user_permission("editor", "experiment", experiment, "EDIT")
        admin.grant_user_permission("editor", "registered_model", "m", "EDIT")
        log_in("editor")
        outcomes = [small(2), rollback("m"), promote("m", version=2), small(3, promote="never")]
        assert [outcome.version for outcome in outcomes] == [2, 1, 2, None] and load().memory
        assert not [note for outcome in outcomes for note in outcome.notes if "MLflow" in note]
        with pytest.raises(DechurnError, match="needs MANAGE"):
            pruned()
        time.sleep(1)  # for the replica
        with open_store() as store:  # it was refused before it began, which matters where it could reach the files
            assert not [model for model in store.client.search_logged_models([experiment]) if PRUNED in model.tags]
        log_in("owner")
        assert len(pruned()) == 1 and len(history()) == 5
        with open_store() as store:
            assert sum(segment.size for segment in segments_of(store.experiment("m")).values()) >= 4

        waits = small(4, require_approval=True)
        log_in("editor")  # who may not delete the alias, so it then names the champion and not what was rejected
        assert approval("m", "reject", "").reason == "Rejected by editor."
        time.sleep(1)
        with open_store() as store:
            aliases = Registry(store, "m").state().aliases
        assert waits.candidate_version == 3 and aliases == {"champion": 2, "candidate": 2}


def test_a_read_replica_neither_gives_out_the_lock_twice_nor_drops_a_decision(home, monkeypatch):
    events = []

    def hold(_):
        with locked(store, "m") as lock:
            events.append("in")
            lock.await_own_writes()
            events.append("out")

    replica = ["--read-replica-backend-store-uri", f"sqlite:///{home}/replica.db"]
    with lagging_copy(home / "mlflow.db", home / "replica.db", 0.4), mlflow_server(home, monkeypatch, *replica):
        assert [small(1).version, small(2).version] == [1, 2]
        with open_store() as store, ThreadPoolExecutor(3) as threads:
            list(threads.map(hold, range(4)))
        assert [entry.version for entry in history()] == [1, 2]
    assert events == ["in", "out"] * 4


def test_a_server_that_forbids_deleting_an_experiments_tag_still_frees_the_lock(home, monkeypatch):
    refused = []

    class Gateway(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.endswith("/delete-experiment-tag"):
                refused.append(body)
                status, content = 403, b"Permission denied"
            else:
                reply = httpx.request(self.command, url + self.path, content=body, headers=dict(self.headers))
                status, content = reply.status_code, reply.content
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    with mlflow_server(home, monkeypatch) as url, ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{gateway.server_port}")
        assert [small(1).version, small(2).version, rollback("m").version] == [1, 2, 1]
        with open_store() as store:
            locks = [value for name, value in store.experiment("m").tags.items() if ".claim." in name]
        gateway.shutdown()
    assert refused and locks and not any(locks)


def test_artifacts_in_a_bucket(home, monkeypatch):
    with bucket_server(monkeypatch) as bucket:
        monkeypatch.setenv("DECHURN_ARTIFACT_LOCATION", "s3://mistyped/risk")
        with pytest.raises(DechurnError, match=r"The bucket .* does not exist"):
            small(1)

        monkeypatch.setenv("DECHURN_ARTIFACT_LOCATION", "s3://models/risk")
        assert small(1).version == 1 and Path(small(2, promote="never").report).is_file()
        before = {each.key for each in bucket.objects.all()}
        (removed,) = pruned()
        gone = before - {each.key for each in bucket.objects.all()}
        assert len(gone) == removed.files and sum(key.endswith("MLmodel") for key in gone) == 1
        assert load().memory and pruned() == []
    monkeypatch.delenv("DECHURN_ARTIFACT_LOCATION")
    for command in (load, lambda: small(3, relaunch=True)):
        with pytest.raises(DechurnError, match=r"bucket .* Could not connect"):
            command()

"""After real runs, a secret is in no file, and the model still gets it."""

import os
import sys
from pathlib import Path

import pytest
from prefect.blocks.system import Secret
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from support import ask_prefect, customers, load, train
from web import reply, serving

import churn_core
from churn_core.errors import DechurnError

LEARNER = """
from sklearn.linear_model import Ridge

class Remote(Ridge):
    def __init__(self, api_key=None):
        super().__init__()
        self.api_key = api_key

    def fit(self, X, y, sample_weight=None):
        if not self.api_key.startswith("good"):
            raise RuntimeError("the service refuses") from KeyError(str(self.api_key))
        self.key_used_ = str(self.api_key)
        return super().fit(X, y, sample_weight)

    def predict(self, X):
        assert self.key_used_.startswith("good")
        return super().predict(X)
"""


@pytest.mark.slow
def test_no_secret_is_stored_and_a_retrain_inherits_its_reference(home, tmp_path, monkeypatch):
    (tmp_path / "remote.py").write_text(LEARNER)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("DECHURN_DEBUG", "1")  # so that the logs have tracebacks too
    tables = [reply(customers(rows).to_csv(index=False).encode()) for rows in (300, 400, 500)]
    secret, plain = "Zq81" + "xW", {"operator": "none", "promote": "always"}
    with serving(*tables, *[tables[-1]] * 4, reply(status=403)) as (address, _):
        url = f"http://user{secret}@{address}/t.csv?sig=query{secret}"
        monkeypatch.setenv("KEY", f"good1{secret}")
        Secret(value=f"good2{secret}").save("service-key", overwrite=True)
        first = train(url, learner="remote:Remote", param=["api_key=env:KEY"], **plain)
        second = train(url, param=["api_key=block:service-key"], **plain)
        third = train(url, **plain)
        monkeypatch.setenv("KEY", f"bad{secret}")
        for value, why in {"env:KEY": "service refuses", "env:UNSET": "UNSET", f"good{secret}": "env:VAR"}.items():
            with pytest.raises(DechurnError, match=why):
                train(url, param=[f"api_key={value}"], **plain)
        with pytest.raises(DechurnError, match="holds a secret"):
            churn_core.train(url, model="m", learner=sys.modules["remote"].Remote(f"good{secret}"), **plain)
        with pytest.raises(DechurnError, match="403"):
            train(url, **plain)
    assert "Hyper-parameters changed: api_key from 'env:KEY' to 'block:service-key'." in second.notes
    with pytest.raises(DechurnError, match="DECHURN_SECRET_SERVICE_KEY"):  # outside a run, no block is read
        load()
    monkeypatch.setenv("DECHURN_SECRET_SERVICE_KEY", f"good2{secret}")
    assert third.version == 3 and load().card.param == ["api_key=block:service-key"]
    assert secret not in f"{first} {second} {third}"

    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)
    logs = ask_prefect(os.environ["PREFECT_API_URL"], "/logs/filter", sort="TIMESTAMP_DESC", limit=100)
    assert any("KeyError: '***'" in log["message"] for log in logs)
    files = [
        path for folder in (home, Path(os.environ["PREFECT_HOME"])) for path in folder.rglob("*") if path.is_file()
    ]
    assert {"prefect.db", "mlflow.db", "report.html"} <= {path.name for path in files}
    assert [path for path in files if secret.encode() in path.read_bytes()] == []

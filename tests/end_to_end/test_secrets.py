"""After real runs, a secret is in the stored models' pickles and nowhere else."""

import os
import sys
from pathlib import Path

import pytest
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from support import ask_prefect, customers, load, train
from web import reply, serving

from churn_core.errors import DechurnError

LEARNER = """
from sklearn.linear_model import Ridge

class Remote(Ridge):
    def __init__(self, api_key=None):
        super().__init__()
        self.api_key = api_key

    def fit(self, X, y, sample_weight=None):
        if not self.api_key.startswith("good"):
            raise RuntimeError("the service refuses") from KeyError(self.api_key)
        return super().fit(X, y, sample_weight)
"""


@pytest.mark.slow
def test_no_secret_is_logged_and_a_retrain_inherits_its_learners(home, tmp_path, monkeypatch):
    (tmp_path / "remote.py").write_text(LEARNER)
    monkeypatch.setattr(sys, "path", list(sys.path))
    tables = [reply(customers(rows).to_csv(index=False).encode()) for rows in (300, 400, 500)]
    secret, plain = "Zq81" + "xW", {"operator": "none", "promote": "always"}
    with serving(*tables, tables[-1], reply(status=403)) as (address, _):
        url = f"http://user{secret}@{address}/t.csv?sig=query{secret}"
        first = train(url, learner="remote:Remote", param=[f"api_key=good1{secret}"], **plain)
        second = train(url, param=[f"api_key=good2{secret}"], **plain)
        third = train(url, **plain)
        with pytest.raises(DechurnError, match="service refuses"):
            train(url, param=[f"api_key=bad{secret}"], **plain)
        with pytest.raises(DechurnError, match="403"):
            train(url, **plain)
    assert "a stored model holds it" in " ".join(first.notes)
    assert "Hyper-parameters changed: api_key from *** to ***." in second.notes
    assert third.version == 3 and load().card.param == [f"api_key=good2{secret}"]
    assert secret not in f"{first} {second} {third}"

    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)
    logs = ask_prefect(os.environ["PREFECT_API_URL"], "/logs/filter", sort="TIMESTAMP_DESC", limit=100)
    assert any("KeyError: '***'" in log["message"] for log in logs)
    files = [
        path for folder in (home, Path(os.environ["PREFECT_HOME"])) for path in folder.rglob("*") if path.is_file()
    ]
    assert {"prefect.db", "mlflow.db", "report.html"} <= {path.name for path in files}
    assert {path.name for path in files if secret.encode() in path.read_bytes()} == {"model.pkl", "param.pkl"}

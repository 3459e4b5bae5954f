"""A deployment's runs, with the parameters of Prefect's Custom run."""

from pathlib import Path

import httpx
import pytest
from prefect.client.orchestration import get_client
from prefect.flow_engine import run_flow
from prefect.states import Pending
from support import codes, customers, figures

from churn_core.flows.train import retrain

pytestmark = pytest.mark.slow


def test_a_runs_parameters_override_the_file(home, tmp_path):
    (folder := tmp_path / "project").mkdir()
    customers(150).to_csv(folder / "rows.csv", index=False)
    customers(160).to_csv(folder / "more.csv", index=False)
    config = Path(folder, "m.toml")
    config.write_text('data = "rows.csv"\ntarget = "label"\nmodel = "m"\nchains = 2\nsteps = 1\noperator = "rcp"')
    deployment = retrain.to_deployment("overrides", parameters={"config": str(config)}).apply()

    def run(**parameters):
        with get_client(sync_client=True) as client:
            made = client.create_flow_run_from_deployment(deployment, parameters=parameters, state=Pending())
        return run_flow(retrain, made, made.parameters)

    assert run().chains == 2
    assert run().decision == "skipped"
    assert run(force=True).chains == 2
    outcome = run(chains=3, promote="always", data="more.csv")
    assert (outcome.chains, outcome.version) == (3, 2)
    assert list(figures(outcome, "overrides")["settings"]) == ["chains", "promote", "data"]
    assert not [code for code in codes(outcome) if code.startswith("overrides-")]  # none of those is inherited
    config.write_text(config.read_text() + '\nthreshold = 0.5\npositive = "leave"')
    changed = run(flag_rate=0.3, metric="auc", require_approval=True, operator="rcp", force=True)
    lasting = {code: figures(changed, f"overrides-{code}")["settings"] for code in ("inherited", "kept", "undone")}
    assert lasting == {"inherited": ["metric"], "kept": ["require_approval"], "undone": ["flag_rate"]}
    assert "operator" not in figures(changed, "overrides")["settings"]  # it is the file's value
    assert outcome.metrics["train_rows"] + outcome.metrics["eval_rows"] == 160
    with get_client(sync_client=True) as client:
        harmless = ["api_key=env:KEY", "headers={'Authorization': 'block:key'}", "sort_key=date", "max_tokens=5000"]
        client.create_flow_run_from_deployment(deployment, parameters={"param": harmless}, state=Pending())
    secrets = [{"param": [pair]} for pair in ("step__api_key=hunter2", "headers={'Authorization': 'hunter2'}")]
    secrets += [{"data": "postgresql://me:hunter2@127.0.0.1/db"}, {"eval": "http://127.0.0.1/t.csv?sig=hunter2"}]
    for bad in ({"chains": -1}, {"promote": "sometimes"}, {"threshold": 1.5}, *secrets):
        with pytest.raises(httpx.HTTPStatusError, match="409"):
            run(**bad)
    assert all(field.get("description") for field in retrain.parameters.properties.values())

"""Point MLflow's links to Prefect at the address that the home's Prefect server has now."""

import re
from collections.abc import Container

from churn_core.addresses import HOST
from churn_core.registry.connection import Store, pages
from churn_core.registry.locations import EXPERIMENTS
from churn_core.registry.runs import PREFIX

_TAG = f"{PREFIX}prefect_url"
_LINK = re.compile(rf"http://{re.escape(HOST)}:\d+(/v2/runs/flow-run/([0-9a-f-]{{36}}))")


def relink_to_prefect(store: Store, address: str, flow_runs: Container[str]) -> None:
    """Rewrite the links to these flow runs, and no others, since a shared store also has other people's."""

    def moved(text: str) -> str:
        return _LINK.sub(lambda link: address + link[1] if link[2] in flow_runs else link[0], text)

    client = store.client
    for version in list(pages(client.search_model_versions, f"tags.`{PREFIX}decision_run` LIKE '_%'")):
        if (text := moved(version.description or "")) != (version.description or ""):
            client.update_model_version(version.name, version.version, text)
    for experiment in list(pages(client.search_experiments, filter_string=f"name LIKE '{EXPERIMENTS}%'")):
        for run in list(pages(client.search_runs, [experiment.experiment_id], f"tags.`{_TAG}` LIKE 'http://{HOST}:%'")):
            if (text := moved(run.data.tags[_TAG])) != run.data.tags[_TAG]:
                client.set_tag(run.info.run_id, _TAG, text)

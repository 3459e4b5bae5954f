"""What `dechurn ui` shows, in a real browser at desktop and phone width."""

import json
import re

import pytest
from prefect.settings import temporary_settings
from support import DECHURN, TRAIN, address, browser_page, cli, environment, processes_of, running, train, wait_for
from trials import POOL, bring_back, labelled_sheet

from churn_core.flows.manage import rollback
from churn_core.flows.train import retrain

pytestmark = pytest.mark.slow


def see(page, *texts):
    for text in texts:
        page.get_by_text(text).filter(visible=True).first.wait_for()


def link(page, label):
    return page.get_by_role("link", name=label, exact=True).first.evaluate("link => link.href")


def look_at_a_launch(page, url):
    """It ends on the verdict."""
    page.goto(f"{url}?tab=Logs")
    see(page, "Chain 2 of 2 ended at an accuracy of", "Launched: m version 1 is the champion.")
    assert page.get_by_text("Finished in state Completed()").count() == 0
    assert page.get_by_text("m: launched v1").count()
    for card, shown in (("The chains", "Churn at its last step"), ("verdict-m", "What to do next")):
        page.goto(f"{url}?tab=Artifacts")
        see(page, "2 of 2 chains done")
        page.get_by_text(card, exact=True).first.click()
        see(page, shown)


def look_at_the_versions(page, mlflow, sources, reviewed):
    page.goto(f"{mlflow}/#/models/m/versions/3")
    see(page, "Rolled back from version 3", "Before that: Promoted.")
    page.goto(f"{mlflow}/#/models/m/versions/2")
    see(page, f"{reviewed['wins']:.0f} wins to {reviewed['losses']:.0f} losses")
    report, source_model = link(page, "Report"), link(page, "model")
    page.goto(report)
    see(page.frame_locator("iframe").first, "Promoted: m version 2")
    page.goto(source_model)
    see(page, "Model versions", re.compile("^v2$"))
    page.goto(f'{mlflow}/#/compare-model-versions?name="m"&runs={json.dumps(sources)}')
    for name, value in (("wins", f"{reviewed['wins']:.0f}"), ("losses", f"{reviewed['losses']:.0f}")):
        row = page.get_by_role("row").filter(has=page.get_by_text(name, exact=True))
        row.get_by_text(value, exact=True).first.wait_for()


def test_both_uis_show_the_runs_and_versions_and_link_to_each_other(home, client, months):
    ports = ["--prefect-port", 0, "--mlflow-port", 0]
    with running(*DECHURN, "ui", *ports, env=environment(True), log="ui.log") as ui:
        prefect, mlflow = address("ui.log", "Prefect"), address("ui.log", "MLflow")
        assert prefect.startswith("http://127.0.0.1:")
        assert mlflow.startswith("http://127.0.0.1:")
        cli("train", months[0], *TRAIN, "--chains", 2, "--steps", 5, embedded=True)
        POOL.drop(columns="label").to_csv("pool.csv", index=False)
        train(months[1], eval="pool.csv")
        labelled_sheet(120)
        reviewed = bring_back().metrics
        train(months[1], seed=1, promote="always")
        rollback("m")
        sources = {number: client.get_model_version("m", number).run_id for number in "12"}
        with temporary_settings({"PREFECT_API_URL": f"{prefect}/api"}):
            deployment = retrain.to_deployment("m", parameters={"config": "m.toml"}).apply()
        with browser_page() as page:
            page.goto(prefect)
            page.wait_for_url(re.compile("/dashboard"))
            opened = page.url.partition("/dashboard")[0]  # of Prefect's two UIs, the one that the address opens
            page.goto(mlflow)  # as the manual directs
            page.get_by_role("button", name="Close", exact=True).click()
            news = page.get_by_role("dialog").get_by_role("button", name="Close")  # MLflow's, on a first visit
            page.add_locator_handler(news, lambda button: button.click())
            for step in ("Model training", "Model registry", "m", "Version 1"):
                page.get_by_text(step, exact=True).first.click()
            launch = link(page, "Its run in Prefect")
            assert launch.startswith(f"{opened}/runs/")
            for width in (1440, 390):
                page.set_viewport_size({"width": width, "height": 2500})  # it only renders what is in view
                page.goto(f"{opened}/deployments/deployment/{deployment}/run")
                see(page, "Train even if the data and settings are unchanged", "Chains to run.")
                look_at_a_launch(page, launch)
                page.goto(link(page, "Report"))
                see(page.frame_locator("iframe").first, "Launched: m version 1")
                page.get_by_role("button", name="Toggle sidebar").click()
                look_at_the_versions(page, mlflow, sources, reviewed)
        ui.kill()
        wait_for(lambda: not processes_of(home), seconds=15)

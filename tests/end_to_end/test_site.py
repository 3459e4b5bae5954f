"""The manual builds strictly as a site that can be searched, fits a phone, and has the whole Python reference."""

import inspect
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import pytest
from support import BIN, ROOT, browser_page

import churn_core
from churn_core.config import TrainSettings

pytest.importorskip("mkdocs", reason="needs the docs extra")
pytestmark = pytest.mark.slow

RESULTS = [
    "churn_core.outcome.Outcome",
    "churn_core.findings.Finding",
    "churn_core.deployments.backtesting.Backtest",
    "churn_core.deployments.loaded.LoadedVersion",
    "churn_core.exports.writing.Export",
    "churn_core.report.comparison_result.ComparisonResult",
]


def build(config, folder):
    return subprocess.run([BIN / "mkdocs", "build", "-f", config, "-d", folder], capture_output=True, text=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    done = build(ROOT / "mkdocs.yml", folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def site(built):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=built)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def public_callables():
    """Each function, class, method and flow that a user may call, by its anchor in the reference."""
    from prefect import Flow

    from churn_core.deployments.loaded import LoadedVersion

    found = {f"churn_core.{name}": getattr(churn_core, name) for name in churn_core.__all__}
    for name in ("fit", "predict", "predict_proba", "decision_function"):
        found[f"churn_core.StableClassifier.{name}"] = getattr(churn_core.StableClassifier, name)
    for name, method in inspect.getmembers(LoadedVersion, inspect.isfunction):
        if not name.startswith("_"):
            found[f"{LoadedVersion.__module__}.LoadedVersion.{name}"] = method
    for file in (ROOT / "flows").glob("[!_]*.py"):
        for name, flow in vars(import_module(f"churn_core.flows.{file.stem}")).items():
            if isinstance(flow, Flow):
                found[f"{flow.fn.__module__}.{name}"] = inspect.unwrap(flow.fn)
    return found


def documented_names(page, anchor):
    """The parameters and attributes that the reference describes under one heading."""
    return set(page.locator(f'[id="{anchor}"] ~ .doc-contents > ul > li > b > code').all_inner_texts())


def test_the_reference_describes_every_public_name_and_parameter(site):
    callables = public_callables()
    assert "churn_core.flows.train.retrain" in callables
    with browser_page() as page:
        page.goto(site + "python-reference.html")
        for anchor, public in callables.items():
            parameters = inspect.signature(public).parameters.values()
            wanted = {each.name for each in parameters if each.kind != each.VAR_KEYWORD} - {"self"}
            documented = documented_names(page, anchor)
            if "**overrides" in documented:  # one entry stands for all the settings
                documented |= set(TrainSettings.model_fields)
            assert wanted and wanted - documented == set(), anchor
        assert [anchor for anchor in RESULTS if not documented_names(page, anchor)] == []


def test_the_reference_gives_types_and_defaults_as_the_code_does(site):
    with browser_page() as page:
        page.goto(site + "python-reference.html")
        entries = page.locator('[id="churn_core.compare"] ~ .doc-contents > ul > li').all_inner_texts()
    shown = {entry.split()[0]: entry for entry in entries}
    assert "array-like" in shown["old"] and '"balanced-accuracy"' in shown["metric"]
    assert "default: None" in shown["metric"]  # and not the first of its choices
    assert "default: 'prediction'" in shown["column"]  # and not that of `target`, which shares its entry


@pytest.mark.parametrize("width", [1440, 360])
def test_search_leads_to_a_page(site, width):
    with browser_page(width) as page:
        page.goto(site)
        if width < 960:
            page.locator('.md-header__button[for="__search"]').click()
        page.get_by_role("textbox", name="Search").press_sequentially("swap set")
        page.locator('.md-search-result__link[href*="glossary.html"][href$="#swap-set"]').click()
        page.wait_for_url("**/glossary.html*")
        assert page.get_by_role("heading", name="Swap set").is_visible()


def test_every_page_fits_a_phone_and_needs_no_other_host(site, built):
    names = sorted(file.name for file in built.glob("*.html") if file.name != "404.html")
    assert len(names) == len(list((ROOT / "docs").glob("*.md")))
    with browser_page(360, 740) as page:
        requested = []
        page.context.on("request", lambda request: requested.append(request.url))
        for name in names:
            page.goto(site + name)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
            assert page.evaluate("[...document.images].every(image => image.naturalWidth)"), name
    assert requested and [url for url in requested if not url.startswith(site)] == []


def test_the_changelog_is_a_page(built):
    headings = re.findall(r"(?m)^## ([\w.]+)", (ROOT / "CHANGELOG.md").read_text())
    page = (built / "changelog.html").read_text()
    assert headings and all(f">{heading}" in page for heading in headings)


def test_a_bad_link_a_bad_anchor_and_an_unlisted_page_fail_the_build(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "CHANGELOG.md").touch()
    (docs := tmp_path / "docs").mkdir()
    (docs / "index.md").write_text("# Home\n\n[a](no-such-page.md) [b](index.md#no-such-anchor)\n")
    (docs / "unlisted.md").write_text("# Unlisted\n")
    (tmp_path / "mkdocs.yml").write_text(f"INHERIT: {ROOT / 'mkdocs.yml'}\nnav: [index.md]\n")
    done = build(tmp_path / "mkdocs.yml", tmp_path / "site")
    assert done.returncode != 0 and "3 warnings" in done.stdout + done.stderr
    assert all(name in done.stderr for name in ("no-such-page.md", "#no-such-anchor", "unlisted.md"))

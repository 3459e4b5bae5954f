"""Every example in a docstring runs."""

import doctest
import inspect
import pydoc
import re
import subprocess
import sys
from importlib import import_module

import pytest
from support import ROOT

import churn_core
from churn_core.config import TrainSettings

FILES = [path for top in ("churn_core", "tasks", "flows", "deployments") for path in (ROOT / top).rglob("*.py")]
WITH_EXAMPLES = [
    ".".join(["churn_core", *path.relative_to(ROOT).with_suffix("").parts]).replace("churn_core." * 2, "churn_core.")
    for path in sorted(FILES)
    if ">>>" in path.read_text()
]


RUN_FLOWS = ("churn_core.deployments", "churn_core.flows")


@pytest.mark.parametrize(
    "module", [pytest.param(name, marks=[pytest.mark.slow] * name.startswith(RUN_FLOWS)) for name in WITH_EXAMPLES]
)
def test_the_examples_run(module, home):
    failed, attempted = doctest.testmod(import_module(module), optionflags=doctest.ELLIPSIS)
    assert attempted and not failed


@pytest.mark.parametrize("name", churn_core.__all__)
def test_each_public_name_documents_its_parameters_and_has_an_example(name):
    public = getattr(churn_core, name)
    text = inspect.getdoc(public)
    documented = {word for names in re.findall(r"(?m)^(\w[\w, ]*) : ", text) for word in names.split(", ")}
    assert set(inspect.signature(public).parameters) <= documented
    sections = ["Attributes"] if inspect.isclass(public) else ["Returns", "Raises"]
    assert all(f"\n{section}\n---" in text for section in (*sections, "Examples")) and "+SKIP" not in text


def test_help_and_an_editor_show_the_real_keywords():
    assert set(inspect.signature(churn_core.train).parameters) == {*TrainSettings.model_fields, "config"}
    assert "mature_after : " in pydoc.render_doc(churn_core.train)
    written = subprocess.check_output([sys.executable, ROOT / "scripts" / "python_keywords.py"], text=True)
    assert written == (ROOT / "deployments" / "keywords.py").read_text(), "Run scripts/python_keywords.py"

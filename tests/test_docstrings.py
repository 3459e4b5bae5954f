"""Every example in a docstring runs."""

import doctest
from importlib import import_module

import pytest
from support import ROOT

FILES = [path for top in ("churn_core", "tasks", "flows", "deployments") for path in (ROOT / top).rglob("*.py")]
WITH_EXAMPLES = [
    ".".join(["churn_core", *path.relative_to(ROOT).with_suffix("").parts]).replace("churn_core." * 2, "churn_core.")
    for path in sorted(FILES)
    if ">>>" in path.read_text()
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_run(module, home):
    failed, attempted = doctest.testmod(import_module(module), optionflags=doctest.ELLIPSIS)
    assert attempted and not failed

"""Read and use MLflow's and Prefect's pages, which go on loading and changing after the browser has opened them.

A single read can meet a part of a page, or the moment in which Prefect draws a table for the second time. So each check
of such a page waits, or is repeated.
"""

import time
from contextlib import suppress

import pytest


def see(page, *texts):
    for text in texts:
        page.get_by_text(text).filter(visible=True).first.wait_for()


def link(page, label):
    return page.get_by_role("link", name=label, exact=True).first.evaluate("link => link.href")


def eventually(check, *arguments, seconds=60):
    """Repeat a function that asserts until it passes. If it never does, its last failure is raised."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(AssertionError):
            return check(*arguments)
        time.sleep(0.2)
    return check(*arguments)


def submit(page):
    """Submit a form in Prefect, which ignores the button while it is checking the values."""
    form, sent = page.url, []
    page.on("request", lambda request: sent.append(request.url.endswith("/create_flow_run")))
    for second in range(100):
        page.wait_for_timeout(1000)
        if any(sent):
            return page.wait_for_url(lambda url: url != form)
        if second % 20 == 1:
            page.get_by_role("button", name="Submit").click()
    pytest.fail("The form was not submitted.")

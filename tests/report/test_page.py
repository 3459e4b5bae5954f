from pathlib import Path

import pytest
from support import browser_page, customers, train

PLOTS = [
    "Churn at each cut-off",
    "Calibration: the share that came true",
    "Accuracy against churn, in validation",
    "Gain in accuracy against churn",
    "Churn against the version before",
    "Accuracy",
]


@pytest.mark.slow
def test_the_report_is_one_safe_page_that_fits_a_phone(home, client):
    trap = "<img src=x onerror=\"document.title='owned'\">"
    table = customers(3000).rename(columns={"usage": trap}).replace({"stay": trap, "pro": trap})
    table[:1500].drop(columns=trap).to_csv("a.csv", index=False)
    table.to_csv("b.csv", index=False)
    train("a.csv")
    outcome = train("b.csv", chains=2, segment=["plan"])
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(outcome.run_id)]
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for width in (1280, 375):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(Path(outcome.report).as_uri())
            assert page.title() == page.inner_text("h1") == "Promoted: m version 2 is the champion."
            assert trap in page.inner_text("body")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0 && image.alt)") == PLOTS
    assert all(url.startswith(("file:", "data:")) for url in requests)

import re
import subprocess
import sys

from churn_core.findings import Finding
from churn_core.outcome import Outcome
from churn_core.report.notebook import with_display_fields

TRAP = "<img src=x onerror=alert(1)>"
HELD = Outcome(
    model=TRAP,
    decision="held",
    ground="too-close",
    reason=f"Too close to call {TRAP}. Warning: {TRAP}",
    findings=[Finding(code="too-close", severity="reason", text=TRAP), Finding(code="recall-falls", text=TRAP)],
    anchor_version=1,
    run_id="0123456789",
    positive=TRAP,
    report=TRAP,
    metrics={"accuracy": 0.75, "anchor_accuracy": 0.76, "churn": 0.02, "wins": 4, "losses": 6, "threshold": 0.2},
    notes=[f"A note on {TRAP}"],
)


def test_an_outcome_shows_its_verdict_choices_table_and_notes_as_text():
    html = with_display_fields(HELD)._repr_html_()
    for said in (
        "stays the champion",
        "What to do next",
        "run=&#x27;01234567&#x27;)",
        "champion (v1)",
        "76.00%",
        "A note on &lt;",
    ):
        assert said in html
    assert set(re.findall(r"<(\w+)", html)) == {"div", "ul", "li", "code", "table", "tr", "th", "td"}


def test_it_sets_no_colour_that_a_dark_theme_could_clash_with():
    styles = ";".join(re.findall('style="(.*?)"', with_display_fields(HELD)._repr_html_()))
    assert set(re.findall("(?:^|;)color:([^;]+)", styles)) == {"inherit"}
    assert set(re.findall("background:([^;(]+)", styles)) == {"none", "rgba"}


def test_showing_an_outcome_needs_no_heavy_library():
    script = """
import sys
from churn_core.outcome import Outcome
assert "churn_core.report" not in sys.modules
from churn_core.report.notebook import with_display_fields
assert with_display_fields(Outcome(model="m", decision="adopted", reason="Adopted.", version=1))._repr_html_()
assert not {"numpy", "matplotlib", "jinja2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

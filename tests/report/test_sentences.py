"""Each sentence of each kind of report is checked against the records of its run, and then read in a browser."""

import shutil
import tomllib
from dataclasses import replace

import pytest
from backtest_claims import BACKTESTS
from cases import KINDS, all_cases, replayed
from claims import DECISIONS, FIGURES, IMPACT, MODELS, true_sentences
from reading import Report, printed_sentences
from records import records_of, swaps_from
from support import browser_page

pytestmark = pytest.mark.slow

CLAIMS = [*DECISIONS, *FIGURES, *MODELS, *IMPACT, *BACKTESTS]
FIRST_SCREEN = """[...document.querySelectorAll('#facts, header, #next li')]
    .filter(each => each.getBoundingClientRect().bottom <= innerHeight).map(each => each.innerText).join('\\n')"""
RESTART = "estart whatever serves the champion"
# For each kind of report: what its first screen has, what the rest has, and what it must not have.
SHOWN = {
    "guardrail": (["rows flip"], ["These are 8 of the"], ["and 15 more"]),
    "by hand": (["the gate had rejected it", "breaks a limit", RESTART], ["Across versions"], ["no test decided"]),
    "promoted": (["Cost improves", RESTART], ["(above 0 is better)", "not down a column"], ["gain in cost", "wins to"]),
    "held": (["too close"], ["What --operator ensemble chose"], ["auto chose"]),
    "broken": (["the new data looks broken", "looks inverted"], [], ["Warning", "did better", "A weaker anchor"]),
    "review": ([RESTART], [], []),
    "approved": (["signed off", RESTART], ["trees, and an ordinary fit"], []),
    "compared files": (["40.0% of the old predictions (2,000 of 5,000)", "Cut-off: 0.3"], [], []),
    "compared versions": (["Cut-off: 0.3", "Cost improves"], [], []),
    "backtest": (["Learner: logistic", "Cut-off: none set", "alpha = 0.3"], ["(misses)"], []),
    "backtest that misses": (["Cut-off: 0.4", "2 with a weaker anchor", "(the bar: 1.00%)"], [], ["does not help"]),
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory, empty_store):
    folder = tmp_path_factory.mktemp("reports")
    shutil.copy(empty_store, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DECHURN_HOME", str(folder))
        patch.chdir(folder)
        return all_cases()


def unfounded(case):
    true = true_sentences(records_of(case), CLAIMS)
    return [each for each in [*Report(case.html).sentences, *printed_sentences(case.terminal)] if each not in true]


def test_the_cases_are_of_every_kind(cases):
    assert sorted(cases) == sorted(KINDS)
    assert [(case.json.get("decision"), case.json.get("ground")) for case in map(cases.get, KINDS[:11])] == [
        ("launched", None), ("skipped", None), ("rejected", "guardrail"), ("promoted", "by-hand"),
        ("promoted", "better"), ("held", "too-close"), ("rejected", "broken-data"), ("needs-labels", "awaiting-labels"),
        ("promoted", "routine"), ("awaiting-approval", "routine"), ("promoted", "approved"),
    ]  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_every_sentence_is_borne_out_by_the_records(cases, kind):
    assert len(Report(cases[kind].html).sentences) > 5
    assert unfounded(cases[kind]) == []


def test_a_new_sentence_a_wrong_figure_and_a_wrong_direction_are_all_caught(cases):
    case = cases["promoted"]
    churn = f"{case.json['metrics']['churn']:.2%}"
    for true, false in (("</header>", "<p>All is well.</p></header>"), (churn, "1.00%"), ("improves", "worsens")):
        assert unfounded(replace(case, html=case.html.replace(true, false))), false


@pytest.mark.parametrize(
    "kind", ["guardrail", "by hand", "promoted", "needs labels", "review", "compared files", "compared versions"]
)
def test_the_records_agree_with_the_models_and_the_tables(cases, kind):
    case = cases[kind]
    records = records_of(case)
    both = {name: value for name, value in records.worked_out.items() if getattr(records, name) is not None}
    if kind == "review":  # it uses only the labels of the changed predictions
        both.pop("labelled_rows", None)
    assert len(both) >= 5 and {name: getattr(records, name) for name in both} == pytest.approx(both, abs=1e-6)
    for name, figures in swaps_from(case.scores).items() if records.impact else ():
        group = getattr(records.impact.swap_set, name)
        assert (group.rows, group.bad_rate) == pytest.approx(figures)


@pytest.mark.parametrize("kind", KINDS[:11])
def test_the_ledger_has_what_was_printed(cases, kind):
    case, last = cases[kind], cases[kind].ledger[-1].model_dump(mode="json")
    fields = ("decision", "ground", "version", "anchor_version", "reason")
    assert [last[name] for name in fields] == [case.json[name] for name in fields]
    assert {name: last["metrics"].get(name) for name in case.json["metrics"]} == case.json["metrics"]


def test_each_version_is_listed_with_the_figures_of_its_own_run(cases):
    case = cases["review"]
    made = [each for each in case.ledger if each.version and each.kind != "rollback"]
    header, *rows = Report(case.html).tables["Across versions"]
    assert header == ["version", "replaced", "rows", "churn", "old cost", "new cost"]
    assert [row[:2] for row in rows] == [["1", "none"], ["2", "1"], ["3", "1"], ["4", "3"]]
    for row, entry in zip(rows, made, strict=True):
        costs = (entry.metrics[name] for name in ("anchor_cost", "cost"))
        assert row[4:] == ["n/a" if cost is None else f"{cost:.4f}" for cost in costs]


def test_a_guardrails_table_counts_all_the_rows_at_fault(cases):
    case = cases["guardrail"]
    failed = Report(case.html).tables["Guardrails"][1]
    assert failed[-1].endswith(f" and {records_of(case).worked_out['diffs'] - failed[-1].count('L1-'):,} more")


def test_the_advised_config_reproduces_the_weaker_policy(cases, home):
    results = cases["backtest"].json
    (advised,) = (row for row in results["loop"] if row["policy"] == results["best_policy"])
    again = replayed(0, operators=["carry"], **tomllib.loads(results["config"])).json
    assert advised["weakened"] and again["loop"][2]["versions"] == advised["versions"]
    assert again["recommendation"].startswith("Keep your settings")


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (375, 667)])
def test_a_browser_shows_it_at_a_desktops_width_and_a_phones(cases, width, height):
    with browser_page(width, height) as page:
        for kind in KINDS:
            first, later, never = SHOWN.get(kind, ([], [], []))
            page.set_content(cases[kind].html)
            seen, text = page.evaluate(FIRST_SCREEN), page.inner_text("body")
            assert [said for said in [*first, page.inner_text("#next li:last-child")] if said not in seen] == [], kind
            assert [said for said in later if said not in text] == [], kind
            assert [said for said in never if said in text] == [], kind
            assert page.evaluate("document.documentElement.scrollWidth") <= width, kind


def test_in_print_a_flag_stays_on_one_line_and_a_long_section_of_plots_may_break(cases):
    lines = """[...document.querySelectorAll('td')].filter(cell => cell.innerText == '--segment').map(cell => {
        cell.style.width = '1px';
        const range = document.createRange();
        range.selectNodeContents(cell);
        return new Set([...range.getClientRects()].map(box => Math.round(box.top))).size;
    })"""
    breaks = "[...document.querySelectorAll('section:has(img)')].map(each => getComputedStyle(each).breakInside)"
    with browser_page(300, 900) as page:
        page.emulate_media(media="print")
        page.set_content(cases["guardrail"].html)
        assert set(page.evaluate(lines)) == {1}
        page.set_content(cases["backtest"].html)
        assert page.evaluate(breaks) == ["auto", "auto"]

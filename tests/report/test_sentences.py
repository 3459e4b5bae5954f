"""Each sentence of each kind of report is checked against the records of its run, and then read in a browser."""

import re
import shutil
import tomllib
from dataclasses import replace

import pytest
from backtest_claims import BACKTESTS, backtest_tables
from benchmark_claims import BENCHMARKS, benchmark_tables
from cases import DECIDED, KINDS, STORIES, replayed
from cells import checked_tables
from claims import DECISIONS, FIGURES, IMPACT, MODELS, true_sentences
from manual_claims import ADOPTED, BY_PEOPLE, NEW_CUTOFF
from reading import Report, printed_sentences
from records import records_of, swaps_from
from scipy.special import logit
from support import browser_page

pytestmark = pytest.mark.slow

CLAIMS = [*DECISIONS, *FIGURES, *MODELS, *IMPACT, *ADOPTED, *BY_PEOPLE, *NEW_CUTOFF, *BACKTESTS, *BENCHMARKS]
FIRST_SCREEN = """[...document.querySelectorAll('#facts, header, #next li')]
    .filter(each => each.getBoundingClientRect().bottom <= innerHeight).map(each => each.innerText).join('\\n')"""
PRINTED_ONLY = ("adopted", "rolled back", "old cut-off restored")
WORKED_OUT = (
    "guardrail", "by hand", "promoted", "needs labels", "review", "left to a person", "decided by hand",
    "weaker anchor", "plain retrain", "three classes", "compared files", "compared versions", "compared, three classes",
    "new cut-off",
)  # fmt: skip
MOVED = "What moved the examples' scores"
RESTART = "estart whatever serves the champion"
# For each kind of report: what its first screen has, what the rest has, and what it must not have.
SHOWN = {
    "guardrail": (["rows flip"], ["These are 8 of the"], ["and 15 more"]),
    "by hand": (["the gate had rejected it", "breaks a limit", RESTART], ["Across versions"], ["no test decided"]),
    "promoted": (["Cost improves", RESTART], ["(above 0 is better)", "not down a column"], ["gain in cost", "wins to"]),
    "held": (["too close"], ["What --operator ensemble chose"], ["auto chose", "--holdout"]),
    "broken": (["the new data looks broken", "looks inverted"], [], ["Warning", "did better", "A weaker anchor"]),
    "review": ([RESTART], [], []),
    "approved": (["signed off", RESTART], ["trees, and an ordinary fit"], []),
    "decided by hand": (["Decided by hand", RESTART], [], ["Overruled", "over the gate"]),
    "validator overruled": (["a validator had rejected it"], [], []),
    "passed and chosen by hand": (["the gate had passed it"], [], ["Overruled", "over the gate"]),
    "plain retrain": (["It is a plain retrain"], ["every anchor is worse"], ["is anchored"]),
    "three classes": (["Accuracy improves"], ["both models are wrong"], ["newly declined"]),
    "new cut-off": (["change in all"], ["a change of policy", "same, new cut-off"], []),
    "approved against the gate": (["signed off", "The gate had not passed it", "too close"], [], []),
    "compared files": (["40.0% of the old predictions (2,000 of 5,000)", "Cut-off: 0.3"], [], []),
    "compared versions": (["Cut-off: 0.3", "Cost improves"], [], []),
    "backtest": (["Learner: logistic", "Cut-off: none set", "alpha = 0.3"], ["(misses)"], []),
    "backtest that misses": (["Cut-off: 0.4", "2 with a weaker anchor", "(the bar: 1.00%)"], [], ["does not help"]),
    "benchmark": (['the method "carry" prevents', "on 4 cases"], ["with a plain classifier"], []),
    "benchmark of the figures": (["no method was compared"], ["nomao, ridge (Fig", "twitter_buzz, ridge (Fig"], []),
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory, empty_store):
    found = {}
    for story in STORIES:
        shutil.copy(empty_store, folder := tmp_path_factory.mktemp("reports"))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DECHURN_HOME", str(folder))
            patch.chdir(folder)
            found |= story()
    return found


def unfounded(case):
    true = true_sentences(records_of(case), CLAIMS)
    return [each for each in [*Report(case.html).sentences, *printed_sentences(case.terminal)] if each not in true]


def test_the_cases_are_of_every_kind(cases):
    assert sorted(cases) == sorted(KINDS)
    assert [(case.json.get("decision"), case.json.get("ground")) for case in map(cases.get, DECIDED)] == [
        ("launched", None), ("skipped", None), ("rejected", "guardrail"), ("promoted", "by-hand"),
        ("promoted", "better"), ("held", "too-close"), ("rejected", "broken-data"), ("needs-labels", "awaiting-labels"),
        ("promoted", "routine"), ("awaiting-approval", "routine"), ("promoted", "approved"), ("adopted", None),
        ("held", "never"), ("promoted", "by-hand"), ("rolled-back", None), ("rejected", "not-approved"),
        *[("awaiting-approval", "by-hand")] * 2, *[("promoted", "better")] * 2, ("launched", None),
        ("promoted", "better"), ("promoted", "better"), ("rolled-back", None), ("promoted", "approved"),
    ]  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_every_sentence_is_borne_out_by_the_records(cases, kind):
    assert len(Report(cases[kind].html).sentences) > 5 or kind in PRINTED_ONLY
    assert unfounded(cases[kind]) == []


def test_a_new_sentence_a_wrong_figure_and_a_wrong_direction_are_all_caught(cases):
    case = cases["promoted"]
    churn = f"{case.json['metrics']['churn']:.2%}"
    for true, false in (("</header>", "<p>All is well.</p></header>"), (churn, "1.00%"), ("improves", "worsens")):
        assert unfounded(replace(case, html=case.html.replace(true, false))), false


@pytest.mark.parametrize("kind", WORKED_OUT)
def test_the_records_agree_with_the_models_and_the_tables(cases, kind):
    case = cases[kind]
    records = records_of(case)
    both = {name: value for name, value in records.worked_out.items() if getattr(records, name) is not None}
    if kind == "review":  # it uses only the labels of the changed predictions
        both.pop("labelled_rows", None)
    assert len(both) >= 5 and {name: getattr(records, name) for name in both} == pytest.approx(both, abs=1e-6)
    swaps = swaps_from(case.scores, case.served_at) if records.impact and case.scores is not None else {}
    for name, figures in swaps.items():
        group = getattr(records.impact.swap_set, name)
        assert (group.rows, group.bad_rate) == pytest.approx(figures)


@pytest.mark.parametrize("kind", DECIDED)
def test_the_ledger_has_what_was_printed(cases, kind):
    case, last = cases[kind], cases[kind].ledger[-1].model_dump(mode="json")
    fields = ("decision", "ground", "version", "anchor_version", "reason")
    assert [last[name] for name in fields] == [case.json[name] for name in fields]
    assert {name: last["metrics"].get(name) for name in case.json["metrics"]} == case.json["metrics"]


@pytest.mark.parametrize("kind", [each for each in WORKED_OUT if each not in ("review", "needs labels")])
def test_the_tables_cells_agree_with_the_models_predictions(cases, kind):
    case = cases[kind]
    checked = checked_tables(Report(case.html).tables, case)
    assert len(checked) >= (1 if "by hand" in kind else 4), checked


def test_each_table_that_has_the_old_model_at_a_new_cutoff_says_so(cases):
    sections = [each for each in cases["new cut-off"].html.split("<section") if "at the new cut-off here" in each]
    assert [re.search("<h2.*?>(.*?)<", each)[1] for each in sections] == [
        "Which way the predictions change", "Examples of changed predictions", "By class",
        "Old and new, figure by figure", "How much changes",
    ]  # fmt: skip


def test_a_wrong_cell_is_caught_in_each_table_that_is_checked(cases):
    case = cases["promoted"]
    for title in checked_tables(Report(case.html).tables, case):
        tables = Report(case.html).tables
        tables[title][1][1:] = ["0.1%"] * len(tables[title][1][1:])
        with pytest.raises(AssertionError):
            checked_tables(tables, case)


@pytest.mark.parametrize("kind", [each for each in KINDS if each.startswith(("backtest", "benchmark"))])
def test_every_cell_of_a_studys_tables_follows_from_its_single_runs(cases, kind):
    case = cases[kind]
    expected = (backtest_tables if kind.startswith("backtest") else benchmark_tables)(records_of(case))
    assert {title: rows[1:] for title, rows in Report(case.html).tables.items()} == expected
    printed = [re.split(r" {3,}", line.strip()) for line in case.terminal.splitlines()]
    in_terminal = [rows for title, rows in expected.items() if not re.search("Table 1|Theorems|run by run", title)]
    assert [row for rows in in_terminal for row in rows if [*filter(None, row)] not in printed] == []


def test_an_added_feature_moves_each_example_the_way_that_its_value_points(cases):
    """The version is an ensemble, so it is explained by permutation. A higher `bureau` means more risk."""
    case = cases["promoted"]
    values, examples = case.given["eval"].set_index("id")["bureau"], case.json["impact"]["explanation"]["examples"]
    moves = {each["id"]: move["change"] for each in examples for move in each["moves"] if move["feature"] == "bureau"}
    clear = {name: change for name, change in moves.items() if abs(values[name]) > 0.5}
    assert len(clear) >= 5 and all(change * values[name] > 0 for name, change in clear.items())


def test_what_moved_an_example_adds_up_to_its_change_in_log_odds(cases):
    case = cases["guardrail"]
    scores, (_, *rows) = case.scores.set_axis(case.given["eval"]["id"]), Report(case.html).tables[MOVED]
    shown = [sum(float(each.split()[-1]) for each in row[-1].split(", ")) for row in rows]
    true = [logit(scores["new"][row[0]]) - logit(scores["old"][row[0]]) for row in rows]
    assert len(rows) == 8 and shown == pytest.approx(true, abs=0.002)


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
        for kind in (each for each in KINDS if each not in PRINTED_ONLY):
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

"""The sentences that pages, the terminal and notebooks share."""

import ast
import inspect
import shlex
from typing import get_args

import pytest

from churn_core.deployments import api
from churn_core.evidence.comparison import Comparison, DecisionCriteria
from churn_core.evidence.gate import DECISIONS, ReasonCode, decide
from churn_core.findings import Finding, finding, note
from churn_core.method.operators import OPERATORS
from churn_core.outcome import Outcome
from churn_core.report.comparison_result import ComparisonResult
from churn_core.report.key_figures import key_figures, operator_in_words, side_by_side
from churn_core.report.steps import next_steps
from churn_core.report.summary import about_p, summary, tone
from churn_core.report.text import describe, describe_comparison
from churn_core.report.wording import in_words, outcome_of

METRICS = {"accuracy": 0.8, "anchor_accuracy": 0.79, "churn": 0.0352, "wins": 40, "losses": 30, "eval_rows": 1000}


def outcome(ground="too-close", metrics=None, **more):
    decision = DECISIONS[ground]
    given = {"model": "m", "decision": decision, "reason": "So.", "anchor_version": 1, "run_id": "0123456789"}
    given["findings"] = [Finding(code=ground, severity="reason", text="So.")]
    given |= {"version": 2} if decision == "promoted" else {}
    return Outcome(ground=ground, metrics=METRICS | (metrics or {}), **given | more)


def commands(decided):
    return [step.command for step in next_steps(decided)]


@pytest.mark.parametrize("ground", get_args(ReasonCode))
def test_every_ground_has_a_judgement_and_something_to_type(ground):
    assert not summary(outcome(ground)).startswith(("Accuracy", "The new model"))
    assert any(commands(outcome(ground)))


@pytest.mark.parametrize(("p", "advised"), [(0.08, True), (0.45, False), (0.8, False)])
def test_a_hold_gives_the_choices_and_advises_more_labels_only_for_a_clear_lead(p, advised):
    held = outcome(metrics={"p_value": p})
    assert next_steps(held)[0].text.startswith("Keep version 1")
    assert commands(held)[-2:] == ["--promote unless-worse", "dechurn promote --model m --run 01234567"]
    assert ("--eval FILE" in commands(held)) == advised


def test_a_command_quotes_the_model_and_names_the_run_that_has_the_candidate():
    reviewed = outcome(model="my; $model", candidate_run="abcdefabcdef")
    assert shlex.split(commands(reviewed)[-1])[2:] == ["--model", "my; $model", "--run", "abcdefab"]


def test_each_step_in_python_is_a_call_that_the_api_takes():
    skips = [outcome(decision="skipped", findings=[Finding(code=code)]) for code in ("unchanged", "trial-pending")]
    others = [outcome("better", anchor_version=None), outcome(model="it's"), outcome(metrics={"p_value": 0.08})]
    typed = [step for each in [*map(outcome, get_args(ReasonCode)), *skips, *others] for step in next_steps(each)]
    for step in (step for step in typed if step.command):
        code = f"churn_core.train(frame, {step.python})" if step.command.startswith("--") else step.python
        (call,) = (n for n in ast.walk(ast.parse(code)) if isinstance(n, ast.Call) and n.func.attr != "predict")
        keywords = {each.arg: getattr(each.value, "value", None) for each in call.keywords}
        inspect.signature(getattr(api, call.func.attr)).bind(*call.args, **keywords)
        words = shlex.split(step.command)
        for name, value in keywords.items():
            flag = words.index("--" + name.replace("_", "-"))
            assert value is None or value is True or words[flag + 1] == str(value)


def test_one_sided_labels_lead_to_a_sheet_only_where_a_trial_is_open():
    assert commands(outcome("one-sided-trial"))[0].startswith("dechurn diffs")
    assert not any("diffs" in command or "review" in command for command in commands(outcome("one-sided")))


def test_a_promotion_with_a_warning_is_not_plainly_good():
    warned = outcome("better", findings=[*outcome("better").findings, Finding(code="recall-falls", text="It falls.")])
    assert [tone(each.decision, each.ground, each.findings) for each in (outcome("better"), warned)] == [
        "good",
        "caution",
    ]
    assert commands(warned)[0] == "dechurn rollback --model m --to 1"


def test_the_table_names_the_models_as_they_stand_after_the_decision():
    names = [[row[0] for row in side_by_side(outcome(ground))[1:]] for ground in ("better", "too-close")]
    assert names == [["old champion (v1)", "new champion (v2)"], ["champion (v1)", "candidate"]]


@pytest.mark.parametrize(
    ("metrics", "metric", "reason"),
    [
        ({"group_wins": 12, "group_losses": 9}, None, "each group one vote, 12 to 9,"),
        ({"chain_churn": 0.1275}, None, "need not be the candidate's 3.52%"),
        ({"chain_churn": 0.1275, "chains_averaged": 40}, None, "learns from the mean of 40 chains"),
        ({"diffs": 90, "labelled_rows": 1000}, None, "20 count as neither a win nor a loss: both models are wrong"),
        (
            {"labelled_rows": 800, "one_sided_labels": 1},
            None,
            "800 of 1,000 rows that have a label. Those are one-sided",
        ),
        ({"labelled_rows": 1000, "one_sided_labels": 1}, None, "So may churn and the flag rate"),
        ({}, "cost", "goes by cost, in which some rows count more"),
    ],
)
def test_figures_that_differ_come_with_a_reason(metrics, metric, reason):
    assert reason in " ".join(key_figures(outcome(metrics=metrics, metric=metric)))
    assert reason not in " ".join(key_figures(outcome()))


@pytest.mark.parametrize("name", sorted(set(OPERATORS) - {"none", "auto", "ensemble"}))
def test_every_operator_is_put_in_words(name):
    assert "70%" in operator_in_words(name, {"name": name} | OPERATORS[name](alpha=0.7, band=0.3).in_force)


def test_the_terminal_explains_p_and_the_jargon_that_it_prints():
    said = describe(outcome(metrics={"deciding_p_value": 0.081}, notes=["On cross-fitted rows."]))
    assert "no better, luck would make it look this good at most 1 time in 12" in said
    assert "Cross-fitted: Each row" in said and "WLR" not in said
    assert "no worse" in about_p("worse", {"deciding_p_value": 1e-9})[0]


def test_a_comparison_marks_the_figures_that_cover_only_labelled_rows():
    """The rows that the old model flags have no label."""
    pair = Comparison.of(list("nnnyy"), list("nnyyn"), [*"nyy", None, None], count=[700, 40, 10, 240, 10])
    pair = Comparison(**vars(pair) | {"standard": DecisionCriteria(positive="y")})
    result = ComparisonResult.of(decide(pair.test(), comparison=pair))
    said = describe_comparison(result.to_dict() | {"report": "r.html"}, result.findings)
    rows = [line.split() for line in said.splitlines()]
    assert ["recall*", "0.0%", "20.0%"] in rows and ["precision*", "n/a", "100.0%"] in rows
    assert ["flag", "rate", "25.00%", "25.00%"] in rows
    assert "* Only on the 750 of 1,000 rows that have a label.\nPrecision is n/a for a model that flags no row" in said


@pytest.mark.parametrize(
    "changed",
    [
        {},
        {"findings": [Finding(code="better", severity="reason", text="So."), Finding(code="recall-falls", text="Oh.")]},
        {"decision": "adopted"},
        {"decision": "rolled-back"},
        {"anchor_version": None},  # it was unclear which version was the champion
    ],
)
def test_every_change_of_champion_advises_a_restart(changed):
    assert any("estart whatever serves" in step.text for step in next_steps(outcome("better", **changed)))
    assert not any("estart" in step.text for step in next_steps(outcome("better", version=1, anchor_version=None)))


@pytest.mark.parametrize(
    ("earlier", "said"),
    [
        (finding("gate-had-rejected", Finding(code="worse", text="")), 'rejected it. Its verdict was: "Not good: the'),
        (finding("gate-had-said", Finding(code="too-close", text=""), decision="held"), "too close to tell"),
        (finding("validator-had-rejected", Finding(code="not-approved", text="")), "a validator had rejected it"),
        (note("no-sample"), "with no new test"),
    ],
)
def test_a_promotion_by_hand_says_what_it_overruled(earlier, said):
    findings = [Finding(code="by-hand", severity="reason", text="So."), earlier]
    assert said in summary(outcome_of(outcome("better").updated(ground="by-hand", findings=findings)))


@pytest.mark.parametrize(
    ("ground", "approved", "declined", "leans"),
    [
        ("better", 0.4, 0.3, True),
        ("better", 0.3, 0.4, False),
        ("worse", 0.3, 0.4, True),
        ("too-close", 0.4, 0.3, False),
    ],
)
def test_a_swap_set_that_leans_against_the_verdict_is_mentioned(ground, approved, declined, leans):
    rates = {"newly_approved": approved, "newly_declined": declined}
    swaps = {name: {"rows": 10, "labelled_rows": 10, "bad_rate": rate} for name, rate in rates.items()}
    decided = outcome(ground, impact={"swap_set": swaps})
    said = f"leans the other way: the bad rate is {approved:.1%} among the newly approved, and {declined:.1%} among"
    assert (said in summary(decided), said in describe(decided)) == (leans, leans)


def test_a_p_value_stands_beside_the_figures_that_it_tests():
    test = {"deciding_p": 0.01, "wins": 3, "losses": 5, "by_group": False}
    by_loss = in_words(finding("better", metric="log-loss", before=0.5, after=0.45, **test))
    assert by_loss.text == "The candidate is better: log loss improves from 0.5000 to 0.4500 (p = 0.01)."
    assert in_words(finding("worse", metric="accuracy", **test)).text.endswith("3 wins to 5 losses (p = 0.01).")


def test_a_verb_agrees_with_its_list():
    said = [in_words(note("unknown-spelling", column="c", values=values)).text for values in (["a"], ["a", "b"])]
    assert '"a" in "c" is unknown' in said[0] and '"a", "b" in "c" are unknown' in said[1]


def test_the_terminal_says_where_it_cuts_a_table():
    classes = [f"c{number}" for number in range(11)]
    pair = Comparison.of(classes, [*classes[1:], classes[0]], classes)
    result = ComparisonResult.of(decide(pair.test(), comparison=pair))
    said = describe_comparison(result.to_dict() | {"report": "r.html"}, result.findings)
    assert "the 8 commonest directions, of 11 in all." in said and "the first 8 classes, of 11 in all." in said

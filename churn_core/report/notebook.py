"""Render an outcome as HTML for a notebook."""

from collections.abc import Sequence
from html import escape

from churn_core.outcome import Outcome
from churn_core.report.impact import impact_lines
from churn_core.report.key_figures import key_figures, side_by_side
from churn_core.report.markdown import verdict
from churn_core.report.section import ACCENTS
from churn_core.report.steps import Step, next_steps
from churn_core.report.summary import about_p, headline, summary, tone
from churn_core.report.wording import cause_of, warnings_of

# Text takes the theme's colour, and backgrounds are translucent, so that it reads on light and dark alike.
_SHADE = "background:rgba(128,128,128,.14)"
_CELL = "padding:.2em .9em .2em 0;border-bottom:1px solid rgba(128,128,128,.35);background:none"


def with_display_fields(outcome: Outcome) -> Outcome:
    """Return a final outcome with its next steps, its Markdown and its notebook HTML filled in."""
    steps = [{"text": step.text, "command": step.command} for step in next_steps(outcome)]
    markdown = outcome.markdown or verdict(outcome, {})
    return outcome.updated(next_steps=steps, markdown=markdown, notebook_html=outcome_html(outcome))


def outcome_html(outcome: Outcome) -> str:
    """Return the verdict, next steps, table of models and notes as an HTML fragment with inline styles only."""
    finding, warnings = cause_of(outcome.findings), warnings_of(outcome.findings)
    accent = ACCENTS[tone(outcome.decision, outcome.ground, outcome.findings)]
    heading = [
        f'<div style="font-size:1.15em;font-weight:600">{escape(headline(outcome))}</div>',
        *map(_line, filter(None, [summary(outcome), warnings and f"Warning: {warnings}"])),
    ]
    parts = [
        f'<div style="padding:.5em .9em;border-left:5px solid {accent};{_SHADE}">{"".join(heading)}</div>',
        _list("What to do next", [_step(step) for step in next_steps(outcome)]),
        _line(" ".join([finding, *about_p(outcome.ground, outcome.metrics)])),
        _table(side_by_side(outcome)),
        _line(" ".join([*impact_lines(outcome.impact, outcome.metrics), *key_figures(outcome)])),
        _list("Notes", [escape(note) for note in outcome.notes]),
        _line(f"Report: {outcome.report}" if outcome.report else ""),
    ]
    # The classes keep MathJax from reading a user's dollar signs as formulas.
    style = "max-width:52em;line-height:1.45;overflow-wrap:anywhere"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def _line(text: str) -> str:
    return f'<div style="margin:.4em 0">{escape(text)}</div>' if text else ""


def _step(step: Step) -> str:
    code = f' <code style="padding:.1em .3em;color:inherit;{_SHADE}">{escape(step.python or step.command)}</code>'
    return escape(step.text) + code * bool(step.command)


def _list(title: str, items: Sequence[str]) -> str:
    """Return a titled list. `items` must already be HTML, since they are not escaped."""
    heading = f'<div style="margin-top:.6em;font-weight:600">{title}</div>'
    return f'{heading}<ul style="margin:.2em 0">{"".join(f"<li>{item}</li>" for item in items)}</ul>' if items else ""


def _table(rows: Sequence[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        sides = ["left", *["right"] * (len(cells) - 1)]
        shown = (
            f'<{tag} style="{_CELL};text-align:{s}">{escape(c)}</{tag}>' for c, s in zip(cells, sides, strict=True)
        )
        return f'<tr style="background:none">{"".join(shown)}</tr>'

    body = "".join(row(cells, "td" if number else "th") for number, cells in enumerate(rows))
    style = "margin:.4em 0;border-collapse:collapse;color:inherit;white-space:nowrap"
    return f'<div style="overflow-x:auto"><table style="{style}">{body}</table></div>' if rows else ""

"""An HTML report: one file, with the verdict and what to do next on its first screen. All text in it is escaped."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from textwrap import shorten

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from churn_core import __version__
from churn_core.report.section import ACCENTS, Section
from churn_core.report.steps import Step
from churn_core.report.summary import Tone
from churn_core.report.terms import Term, found_in
from churn_core.runtime.masking import without_secrets

Facts = Sequence[tuple[str, str]]  # what a report is about, such as ("Data", "april.csv")
LONGEST_QUERY = 120
REPORT_FILE = "report.html"
MARKDOWN_FILE = "verdict.md"
TRAINING_REPORT_FILE = "training.html"  # the name of a run's own report after a later decision promotes its candidate


def queries(named: Mapping[str, str | None]) -> Facts:
    return [(name, shorten(without_secrets(sql), LONGEST_QUERY)) for name, sql in named.items() if sql]


@dataclass(frozen=True)
class Page:
    title: str  # what happened
    summary: str  # whether that is good
    tone: Tone
    facts: Facts
    steps: Sequence[Step]
    sections: Sequence[Section | None]
    warning: str = ""
    time: datetime = field(default_factory=lambda: datetime.now(UTC))

    def html(self) -> str:
        jinja = Environment(loader=PackageLoader("churn_core.report", "."), autoescape=True, undefined=StrictUndefined)
        template = jinja.get_template("page.html")
        return template.render(page=self, accent=ACCENTS[self.tone], terms=_Glossary(), version=__version__)


def _with_whole_flags(text: str) -> Markup:
    """Return the text as HTML in which no line ends inside a flag, as it may after any hyphen."""
    return Markup(re.sub(r"(?<![\w-])--[a-z][a-z-]{0,24}", r'<span class="flag">\g<0></span>', str(escape(text))))


class _Glossary:
    """Collects the terms of a page while it is rendered."""

    def __init__(self) -> None:
        self._used: set[Term] = set()

    def link(self, text: str) -> Markup:
        """Return the text as HTML, with each term's first use on the page linked to its meaning."""
        html, done = Markup(), 0
        for term, start, end in found_in(text):
            if term not in self._used:
                self._used.add(term)
                link = Markup('<a href="#{}" title="{}">{}</a>').format(term.anchor, term.meaning, text[start:end])
                html, done = html + _with_whole_flags(text[done:start]) + link, end
        return html + _with_whole_flags(text[done:])

    def used(self) -> list[Term]:
        return sorted(self._used, key=lambda term: term.name.lower())

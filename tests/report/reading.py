"""Read a report as its sentences and its tables."""

import re
from html.parser import HTMLParser


def sentences(text):
    return [each for each in re.split(r'(?<=\.) (?=[A-Z0-9"*-])|(?<=\.") (?=[A-Z])', " ".join(text.split())) if each]


class Report(HTMLParser):
    """A page's `facts`, its `sentences`, and its `tables` by the title of their section. The glossary is left out."""

    def __init__(self, html):
        super().__init__()
        self.facts, self.sentences, self.tables = "", [], {}
        self._text, self._title, self._in_facts = "", "", False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if tag in ("h1", "h2", "p", "li", "td", "th"):
            self._text, self._in_facts = "", ("id", "facts") in attrs
        elif tag == "tr":
            self.tables.setdefault(self._title, []).append([])

    def handle_data(self, data):
        self._text += data

    def handle_endtag(self, tag):
        text = " ".join(self._text.split())
        if tag == "h2":
            self._title = text
        elif tag in ("td", "th"):
            self.tables[self._title][-1].append(text)
        elif tag == "p" and self._in_facts:
            self.facts = text
        elif tag in ("h1", "p", "li"):
            self.sentences += sentences(text)


def printed_sentences(text):
    """The sentences of a terminal's output. Tables are indented, and a step is joined with its command."""
    lines = re.sub(r"\n {6}(?=--|dechurn )", " ", text).splitlines()
    prose = (line.removeprefix("  - ") for line in lines if not line.startswith("  ") or line.startswith("  - "))
    return [sentence for line in prose for sentence in sentences(line.removeprefix("Note: "))]

"""An MkDocs hook that shows CHANGELOG.md, which is outside docs/, as the site's page changelog.md."""

from pathlib import Path
from typing import Any

from mkdocs.structure.pages import Page

CHANGELOG = Path(__file__).resolve().parents[1] / "CHANGELOG.md"


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    if page.file.src_uri != "changelog.md":
        return markdown
    return CHANGELOG.read_text(encoding="utf-8").replace("](docs/", "](")

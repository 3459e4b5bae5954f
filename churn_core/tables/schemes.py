"""Tell a database's URL from a file's."""

import re


def is_database(source: object) -> bool:
    """Whether it is a URL that no file system answers to."""
    if not (scheme := re.match(r"([\w+]+)://", source) if isinstance(source, str) else None):
        return False
    from fsspec import available_protocols, registry  # slow to import

    return scheme[1].lower() not in (*available_protocols(), *registry)

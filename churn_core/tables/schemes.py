"""Tell a database's URL from a file's."""

import re


def is_database(source: object) -> bool:
    """Return whether `source` is a URL whose scheme belongs to no fsspec file system."""
    if not (scheme := re.match(r"([\w+]+)://", source) if isinstance(source, str) else None):
        return False
    from fsspec import available_protocols, registry  # slow to import

    return scheme[1].lower() not in (*available_protocols(), *registry)

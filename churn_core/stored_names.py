"""Let a pydantic field have a clear name in the code, and keep the key under which it is stored."""

from pydantic import ConfigDict


def stored_as(**keys: str) -> ConfigDict:
    """Return a model's config, given each such field's key. Write the model with `by_alias=True`."""
    return ConfigDict(alias_generator=lambda name: keys.get(name, name), populate_by_name=True)

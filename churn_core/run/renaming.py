"""Apply `--rename`, so that the champion finds its columns under their new names."""

from churn_core.config import LoopOptions
from churn_core.errors import InputError, listed
from churn_core.models.champion import Champion
from churn_core.runtime.names import fold, match_columns


def with_renames(champion: Champion | None, settings: LoopOptions) -> Champion | None:
    """Return the champion with its columns renamed.

    A pair whose new name the champion already has does nothing, so it can stay in a config file.
    """
    if not settings.rename:
        return champion
    if champion is None:
        raise InputError(
            "--rename is for a champion's columns, and there is no champion.",
            "Leave it out: the first version takes the names that the table has.",
        )
    card, names = champion.card, dict[str, str]()
    known = list(dict.fromkeys([*(champion.features or ()), *card.roles.values(), *card.key_columns]))
    unread = [*card.dropped, *card.segments]
    for pair in settings.rename:
        old, new = _split(pair, known)
        own, taken = match_columns([old], [*known, *unread]).get(old), match_columns([new], known).get(new)
        if own is None and not match_columns([new], [*known, *unread]):
            raise InputError(
                f'--rename names "{old}", which is no column of {champion}.',
                f"Write the champion's name first, as OLD=NEW. Its columns are {listed(known, 30)}.",
            )
        if own and (own in names or taken not in (None, own) or match_columns([new], names.values())):
            raise InputError(
                f"--rename {pair} would give two of the champion's columns one name, or one column two.",
                "Rename each column once, to a name that the champion does not use.",
            )
        if own and own != new:
            names[own] = new
    return champion.renamed(names) if names else champion


def _split(pair: str, known: list[str]) -> tuple[str, str]:
    """Split OLD=NEW into its two names. A name may itself contain "=", so prefer a split where OLD is known."""
    splits = [(pair[:at].strip(), pair[at + 1 :].strip()) for at, char in enumerate(pair) if char == "="]
    return next((split for split in splits if fold(split[0]) in map(fold, known)), splits[0])

"""Who the champion is, from a registry written out by hand."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from mlflow.entities.model_registry import ModelVersion

from churn_core.registry.ledger import Entry
from churn_core.registry.state import RegistryState, UnclearChampion
from churn_core.registry.versions import Versions


def state(stages, reigns=(), **aliases):
    """`stages` has a letter for each version: P, S, A, - for no stage, or x if it is deleted."""
    names = {"P": "Production", "S": "Staging", "A": "Archived", "-": "None"}
    versions = {
        number: ModelVersion("m", str(number), 0, current_stage=names[letter])
        for number, letter in enumerate(stages, 1)
        if letter != "x"
    }
    usual = {"model": "m", "decision": "promoted", "reason": "", "kind": "train", "time": datetime.now(UTC)}
    ledger = [
        Entry(**usual, run_id=str(place), version=version, anchor_version=anchor, lineage=1, done=True)
        for place, (anchor, version) in enumerate(zip((None, *reigns), reigns, strict=False))
    ]
    return RegistryState("m", 1, aliases, Versions(versions.values()), ledger)


@pytest.mark.parametrize(
    ("registry", "champion"),
    [
        (state(""), None),
        (state("--"), 2),
        (state("PA"), 1),
        (state("PS-"), 1),
        (state("-A"), 1),
        (state("P-", champion=2), 2),
        (state("---", (1, 2, 3, 2)), 2),
        (state("---", (1, 2, 3, 2), champion=3), 3),
    ],
)
def test_the_champion(registry, champion):
    assert registry.champion == champion


@pytest.mark.parametrize(
    ("registry", "why"),
    [
        (state("PP"), "versions 1, 2 are all in Production"),
        (state("AA"), "no version is in Production"),
        (state("-S"), "no version is in Production"),
        (state("-A", champion=2), "version 2 has the alias champion, but is Archived"),
        (state("--", live=1), "live names version 1, which is not the newest"),
        (state("-x-", (1, 2, 3, 2)), "version 2 was, and it has been deleted"),
        (state("--P", (1, 2, 3, 2)), "version 3 was rolled back"),
        (state("---", (1, 2)), "the alias champion is gone"),
    ],
)
def test_an_unclear_champion_is_refused(registry, why):
    with pytest.raises(UnclearChampion, match=why):
        registry.require_clear()


@pytest.mark.parametrize(
    ("registry", "withdrawn", "predecessor"),
    [
        (state("----", (1, 2, 3, 1, 4), champion=4), {2, 3}, 1),
        (state("-x--", (1, 2, 3, 1, 4), champion=4), {2, 3}, 1),
        (state("-A-", (1, 2, 3), champion=3), set(), 1),
        (state("---", (1, 2, 3), champion=1), {2, 3}, None),
        (state("---", (1, 2, 3, 1, 3), champion=3), {2}, 1),
    ],
)
def test_what_is_withdrawn_and_where_a_rollback_goes(registry, withdrawn, predecessor):
    assert (registry.withdrawn, registry.predecessor()) == (withdrawn, predecessor)


def test_a_run_that_changed_nothing_remembers_that_the_alias_was_moved_back():
    before = state("---", (1, 2, 3))
    held = before.ledger[-1].changed(run_id="held", decision="held", version=None, anchor_version=2)
    with pytest.raises(UnclearChampion, match="version 3 was rolled back"):
        replace(before, ledger=[*before.ledger, held]).require_clear()

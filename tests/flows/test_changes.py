"""A change of champion, or a review, meets a failing write or another home."""

import json
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from samples import SABOTAGE, sabotaged, small, small_trial
from sequences.breaking import Fault, breaking
from support import DECHURN, environment, history, load, wait_for

from churn_core.errors import DechurnError, InputError
from churn_core.flows.manage import rollback

pytestmark = pytest.mark.slow


def tagged_as_withdrawn(client):
    return {int(each.version) for each in client.search_model_versions() if "dechurn.rolled_back" in each.tags}


@pytest.mark.parametrize("mode", ["blip", "lost reply"])
def test_a_rollback_that_fails_at_any_write_says_what_holds_and_goes_back_only_once(client, home, mode):
    for month in (1, 2, 3):
        small(month)
    stored, named = shutil.copy(home / "mlflow.db", "before.db"), set()
    for write in count():
        shutil.copy(stored, home / "mlflow.db")
        try:
            with breaking(fault := Fault(write, mode)):
                rollback("m")
        except DechurnError as error:
            champion = load().version
            assert champion not in tagged_as_withdrawn(client)
            if "champion" in str(error):
                assert f"version {champion} is {'still ' * (champion == 3)}the champion" in str(error)
                named.add(champion)
            rollback("m")
        assert (load().version, tagged_as_withdrawn(client)) == (2, {3})
        assert [entry.version for entry in history()] == [1, 2, 3, 2]
        if not fault.struck:
            break
    assert named == {2, 3}


def test_a_rollback_that_another_command_finished_is_not_taken_further_unasked(client):
    for month in (1, 2, 3):
        small(month)
    with pytest.raises(DechurnError, match="is recorded"), breaking(Fault("UPDATE registered_model_aliases")):
        rollback("m")
    assert small(4, promote="never").anchor_version == 2
    with pytest.raises(InputError, match="has been finished since"):
        rollback("m")
    assert rollback("m", to=1).version == 1


def test_finishing_a_rollback_that_was_in_force_does_not_undo_what_people_did_since(client):
    small(1)
    small(2)
    with (
        pytest.raises(DechurnError, match="version 1 is the champion now"),
        breaking(Fault("INSERT model_version_tags")),
    ):
        rollback("m")
    client.set_registered_model_alias("m", "champion", 2)
    assert small(3, promote="never").anchor_version == 2
    assert [entry.decision for entry in history()[2:]] == ["rolled-back", "held"]


def colleague(home):
    """The settings of another home on this one's store."""
    return {"DECHURN_HOME": str(home.with_name("other")), "MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow.db"}


def test_another_homes_choice_waits_for_a_promotion_and_then_refuses(home, months):
    """It has read version 2 as the champion by the time that it waits."""
    small(1)
    small(2)
    words = [*DECHURN, "promote", "--version", "1", "--model", "m"]
    rival = (
        f"import subprocess, time; rival = subprocess.Popen({words}, env=os.environ | {colleague(home)}, "
        "stderr=open('rival.log', 'w'))\n"
        "while rival.poll() is None and 'Waiting' not in open('rival.log').read(): time.sleep(0.1)"
    )
    done = sabotaged(
        "churn_core.registry.transaction.RegistryTransaction.decide", rival, months[1], "--promote", "always"
    )
    assert done.returncode == 0, done.stderr
    wait_for(lambda: "The champion is now version 3" in Path("rival.log").read_text())
    assert [(entry.anchor_version, entry.version) for entry in history()] == [(None, 1), (1, 2), (2, 3)]


def test_a_train_that_another_homes_rollback_overtakes_starts_again(home, months):
    small(1)
    small(2)
    words = [*DECHURN, "rollback", "--model", "m"]
    rival = f"import subprocess; subprocess.run({words}, env=os.environ | {colleague(home)}, check=True)"
    done = sabotaged("mlflow.MlflowClient.finalize_logged_model", rival, months[1], "--promote", "always")
    assert "starting again" in done.stderr
    assert [(entry.anchor_version, entry.version) for entry in history()][2:] == [(2, 1), (1, 3)]


def test_two_reviews_at_once_keep_both_sheets(home):
    small(1)
    sheet = small_trial(2)
    sheet[:2].to_csv("mine.csv", index=False)
    sheet[2:4].to_csv("theirs.csv", index=False)
    # Each dawdles between reading the labels so far and storing them, until the other has started or for long.
    dawdle = (
        "import time; open(f'{os.getpid()}.read', 'w'); import glob; end = time.time() + 8\n"
        "while len(glob.glob('*.read')) < 2 and time.time() < end: time.sleep(0.1)"
    )
    slowly = [sys.executable, "-c", SABOTAGE, "churn_core.flows.review.save_answers", "1", dawdle]
    reviews = [
        subprocess.Popen(
            [*slowly, "review", file, "--model", "m", "--json"], env=environment(**where), stdout=subprocess.PIPE
        )
        for file, where in (("mine.csv", {}), ("theirs.csv", colleague(home)))
    ]
    assert max(json.loads(each.communicate()[0])["metrics"]["labels"] for each in reviews) == 4


def test_a_reason_is_kept_whole_or_refused(home):
    for month in (1, 2):
        small(month)
    with pytest.raises(InputError, match="2,001 characters"):
        rollback("m", reason="月" * 2001)
    assert load().version == 2
    rollback("m", reason="月" * 1997 + "end")
    assert history()[-1].reason.endswith("月" * 1997 + "end")

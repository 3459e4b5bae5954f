"""Random sequences of commands, faults, races and tidying, against the model in expected.py.

For a long run, set DECHURN_TEST_FAULTS to the number of faults for each database, and pass -s to see the tally.
"""

import os
import shutil
import sys
from collections import Counter
from contextlib import ExitStack, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from databases import postgres
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from sequences.breaking import MODES, Fault
from sequences.expected import Command
from sequences.world import MONTHS, World

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*stages will be removed")]
FAULTS = int(os.environ.get("DECHURN_TEST_FAULTS", "12"))
SEED = int(os.environ.get("DECHURN_TEST_SEED", "0"))
# About the most writes that each command makes
WRITES = {"train": 41, "review": 32, "promote": 31, "rollback": 20, "prune": 12, "approve": 36, "reject": 16}
TIDYING = ["delete run", "purge runs", "move home", "delete version", "archive", "move alias", "delete alias"]


class Enough(BaseException):
    """Ends the search. Hypothesis would take an Exception for a failure."""


class Sequences(RuleBasedStateMachine):
    """Hypothesis favours small values, so a rule takes a seeded generator, and makes its choices evenly."""

    def __init__(self, database, empty_store, tally):
        super().__init__()
        self.stack = ExitStack()
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        (folder / "home").mkdir()
        shutil.copy(empty_store, folder / "home")
        self.world = World(folder, self.stack.enter_context(database()), tally)
        tally["sequences"] += 1

    def teardown(self):
        with self.stack:
            self.stack.callback(lambda: note("\n".join(self.world.story)))
            if not sys.exception() and self.world.expected.history:
                self.world.finish()
        print(faults := self.world.tally["faults"], "faults so far")
        if not sys.exception() and faults >= FAULTS:
            raise Enough  # only after its draws, or Hypothesis finds them inconsistent with an earlier sequence's

    def command(self, verb, random):
        world = self.world
        if verb == "train":
            gate = random.choice(["always", "always", "never", "trial"])
            relaunch = bool(world.expected.since) and not world.now.versions and random.random() < 0.7
            approval, force = random.random() < 0.4, bool(world.expected.submitted) and random.random() < 0.4
            return Command(verb, random.randrange(MONTHS), gate, relaunch=relaunch, approval=approval, force=force)
        if verb == "review" and world.expected.labels is not None:
            diffs, side = world.trial().unanswered, random.choice(["few", "few", "few", "new", "new", "old"])
            diffs = diffs[:4].sample(min(2, len(diffs)), random_state=random.randrange(9)) if side == "few" else diffs
            return Command(verb, labels=dict(zip(diffs["id"], diffs[side.replace("few", "new")], strict=True)))
        if verb in ("rollback", "promote") and world.now.versions and random.random() < 0.4:
            return Command(verb, version=random.choice(sorted(world.now.versions)))
        return Command("prune" if verb == "review" else verb)

    def act(self, verb, random):
        command, home = self.command(verb, random), random.randrange(2)
        rival = self.command(random.choice([verb, *WRITES]), random) if random.random() < 0.2 else None
        self.world.perform(command, home, self.fault(verb, random, 0.8), rival)
        if command.failed and random.random() < 0.3:
            self.tidy(random)
        elif command.failed and random.random() < 0.6:
            self.world.follow_advice(command, home, self.fault(verb, random, 0.4))
        if not self.world.expected.champion and self.world.now.versions and random.random() < 0.6:
            self.name_a_champion(random)
        # A trial is soon overtaken, so the rule for reviews alone would seldom find one.
        if verb in ("train", "review") and self.world.expected.labels is not None and random.random() < 0.7:
            self.act("review", random)
        if self.world.expected.submitted and random.random() < 0.5:
            self.act(random.choice(["approve", "approve", "reject"]), random)

    def fault(self, verb, random, chance):
        return Fault(random.randrange(WRITES[verb]), random.choice(list(MODES))) if random.random() < chance else None

    def name_a_champion(self, random):
        if self.world.now.versions == self.world.now.archived:
            self.world.tidy("unarchive", 0)
        version = random.choice(sorted(self.world.now.versions - self.world.now.archived))
        self.world.perform(Command("promote", version=version), 0, self.fault("promote", random, 0.5))

    @initialize(random=st.randoms(use_true_random=True))
    def launch(self, random):
        self.act("train", random)

    @rule(random=st.randoms(use_true_random=True))
    def train(self, random):
        self.act("train", random)

    @rule(random=st.randoms(use_true_random=True))
    def any_command(self, random):
        self.act(random.choice(list(WRITES)), random)

    @precondition(lambda self: self.world.expected.labels is not None)
    @rule(random=st.randoms(use_true_random=True))
    def review(self, random):
        self.act("review", random)

    @precondition(lambda self: len(self.world.now.versions) > 1)
    @rule(random=st.randoms(use_true_random=True))
    def choose_a_champion(self, random):
        self.act(random.choice(["rollback", "rollback", "promote"]), random)

    @rule(random=st.randoms(use_true_random=True))
    def tidy(self, random):
        self.world.tidy(random.choice([*TIDYING * 3, "delete model"]), random.randrange(3))


@pytest.mark.parametrize("database", [nullcontext, postgres], ids=["sqlite", "postgresql"])
def test_any_sequence_keeps_the_champion_the_history_and_the_labels(database, empty_store, tmp_path, monkeypatch):
    # A claim in a home that has moved cannot be told from one on another machine.
    monkeypatch.setattr("churn_core.registry.lock.SILENCE_SECONDS", 0.2)
    # Decisions are then both in tags and in several segments of the archive.
    monkeypatch.setattr("churn_core.registry.archiving.BATCH", 2)
    monkeypatch.setattr("churn_core.registry.archiving.LARGEST_SEGMENT", 6)
    # Copying dechurn's code in and out of each model would take half the time, and only MLflow's loader reads it.
    (tmp_path / "code").mkdir()
    monkeypatch.setattr("churn_core.registry.packaging._copy_package", lambda _: tmp_path / "code")
    tally = Counter()
    options = settings(
        max_examples=FAULTS,
        stateful_step_count=min(40, FAULTS),
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )

    @seed(SEED)
    def machine():
        return Sequences(database, empty_store, tally)

    with pytest.raises(Enough):
        run_state_machine_as_test(machine, settings=options)
    print(*(f"{number:6} {name}" for name, number in sorted(tally.items())), sep="\n")

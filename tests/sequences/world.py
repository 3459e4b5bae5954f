"""Two homes on one real store, the commands that they run, and what people do to it in MLflow."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from unittest.mock import patch
from uuid import uuid4

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import ViewType
from mlflow.exceptions import MlflowException
from samples import purge_runs
from sequences.breaking import Fault, breaking
from sequences.expected import Command, Expected, Registered
from support import customers, load, train

from churn_core.config import ReviewSettings
from churn_core.errors import DechurnError, InputError
from churn_core.flows.approval import approval
from churn_core.flows.manage import promote, rollback
from churn_core.flows.review import review
from churn_core.outcome import HistoryEntry
from churn_core.registry.archive import read_index
from churn_core.registry.connection import open_store
from churn_core.registry.lock import Lock
from churn_core.registry.overview import overview
from churn_core.registry.pruning import prune
from churn_core.registry.registered_model import Registry
from churn_core.registry.trials import latest_trial, load_trial, require_pending
from churn_core.report.summary import headline

MONTHS = 12


@cache
def month(number):
    return customers(120, seed=number).drop(columns="joined")


class World:
    def __init__(self, folder, database, tally):
        """`database` is a PostgreSQL URL, or None for the SQLite file in `folder`/home."""
        self.folder, self.home, self.database, self.tally = folder, folder / "home", database, tally
        self.story = []  # for when it goes wrong
        self.expected, self.commands, self.given, self.now = Expected(), {}, [], Registered()
        pool = customers(500, seed=99).drop(columns="joined")
        pool[:100].to_csv(folder / "labelled.csv", index=False)
        pool.drop(columns="label").to_csv(folder / "pool.csv", index=False)
        for number in range(MONTHS):
            month(number).to_csv(folder / f"{number}.csv", index=False)

    @property
    def uri(self):
        return self.database or f"sqlite:///{self.home}/mlflow.db"

    @property
    def client(self):
        return MlflowClient(self.uri, self.uri)

    @contextmanager
    def at(self, home):
        shared = {"MLFLOW_TRACKING_URI": self.uri, "DECHURN_ARTIFACT_LOCATION": str(self.home / "artifacts")}
        settings = shared if home or self.database else dict.fromkeys(shared, "")
        with patch.dict(os.environ, settings, DECHURN_HOME=str(self.folder / "other" if home else self.home)):
            yield

    def run(self, command):
        """What it says."""
        if command.verb == "train":
            judged = self.folder / ("pool.csv" if command.gate == "trial" else "labelled.csv")
            gate = {} if command.gate == "trial" else {"promote": command.gate}
            given = {"eval": judged, "operator": "rcp", "steps": 1, "relaunch": command.relaunch}
            given |= {"require_approval": command.approval, "force": command.force}
            outcome = train(self.folder / f"{command.month}.csv", **given, **gate)
        elif command.verb == "review":
            sheet = self.folder / f"{uuid4().hex}.csv"
            pd.Series(command.labels, name="label").rename_axis("id").to_csv(sheet)
            outcome = review(ReviewSettings(file=str(sheet), model="m"))
        elif command.verb in ("approve", "reject"):
            outcome = approval("m", command.verb, "a validator")
        elif command.verb == "prune":
            with open_store() as store:
                self.tally["candidates pruned"] += len(prune(Registry(store, "m"), keep=0, dry_run=False))
                return ""
        else:
            outcome = (
                rollback("m", command.version) if command.verb == "rollback" else promote("m", None, command.version)
            )
        self.tally[f"{command.verb}: {outcome.decision}"] += 1
        return outcome

    def perform(self, command, home=0, fault=None, rival=None):
        """`rival` runs from the other home when `command` is about to take the lock."""
        fault, take, rivals = fault or Fault(), Lock.take, [rival] if rival else []
        calm = not rival and all(each.entry or not each.failed for each in self.given[-1:])
        sure = calm and not self.waiting() and self.expected.must_succeed(command, self.now)

        def overtaken(lock):
            if rivals:
                with fault.paused(), ThreadPoolExecutor() as thread:  # which is outside this command's flow
                    self.observe(command)
                    thread.submit(self.perform, rivals.pop(), 1 - home).result()
                self.tally["races"] += 1
            take(lock)

        outcome = None
        given = command.month, command.gate, command.version, command.approval, command.force
        self.story.append(f"{command.verb} {given} from home {home}, {fault}")
        try:
            with self.at(home), breaking(fault), patch.object(Lock, "take", overtaken):
                outcome = self.run(command)
            command.said = outcome and headline(outcome)
        except (DechurnError, OSError) as error:
            command.said, command.failed = str(error), bool(fault.struck)
            assert fault.struck or not sure, error
            assert fault.struck or isinstance(error, InputError) or "decided nothing" in command.said, error
            self.tally["failures" if fault.struck else "refusals"] += 1
        self.story.append(f"    {fault.struck}: {command.said}")
        self.given.append(command)
        self.tally["commands"] += 1
        if fault.struck:
            self.tally.update(["faults", f"fault: {fault.mode}", f"write: {fault.struck}"])
        self.observe(command)
        self.expected.check_message(command.said)
        if outcome and outcome.run_id:
            assert outcome.run_id in [entry.run_id for entry, _ in self.expected.history], "its decision is lost"
        if outcome and outcome.run_id and not self.expected.tidied and not rival:
            waiting = self.expected.submitted
            assert self.now.runs.get(self.now.candidate) == (waiting and (waiting.candidate_run or waiting.run_id))
        if outcome and command.verb == "review" and outcome.decision == "needs-labels":
            assert outcome.metrics["labels"] == len(self.expected.labels)

    def follow_advice(self, command, home, fault):
        """Do as its error says. Together the two change the champion at most once."""
        advice = re.search(r"run dechurn \w+ --\w+ (\d+)", command.said)
        again = replace(command, version=int(advice[1]) if advice else command.version, said=None, failed=False)
        again.entry = None
        self.perform(again, home, fault)
        assert sum(bool(e.version) for e, each in self.expected.history if each in (command, again)) <= 1

    def waiting(self):
        with self.at(0), open_store() as store:
            return Registry(store, "m").state().waiting

    def trial(self):
        with self.at(0), open_store() as store:
            registry = Registry(store, "m")
            return load_trial(registry, require_pending("m", latest_trial(registry.state())))

    def runs(self):
        found = self.client.get_experiment_by_name("dechurn/m")
        return self.client.search_runs([found.experiment_id], run_view_type=ViewType.ALL) if found else []

    def registered(self):
        versions = self.client.search_model_versions("name = 'm'")
        aliases = (
            {name: int(n) for name, n in self.client.get_registered_model("m").aliases.items()} if versions else {}
        )
        archived = frozenset(int(each.version) for each in versions if each.current_stage == "Archived")
        runs = {int(each.version): each.run_id for each in versions}
        return Registered(aliases.get("champion"), frozenset(runs), archived, aliases.get("candidate"), runs)

    def observe(self, command=None):
        """Check all that must hold at any time."""
        for run in self.runs():
            self.commands.setdefault(run.info.run_id, command)
        self.now, expected = self.registered(), self.expected
        read_index.cache_clear()  # a new command would read the archive's files
        text, shown = "", {"history": [], "champion": None}
        with self.at(0):
            with suppress(InputError):  # there is no such model yet
                text, shown = overview("m")
            entries = [HistoryEntry(**entry) for entry in shown["history"]]
            expected.see(entries, self.commands, self.now, shown["champion"])
            expected.check_message(re.split("\n\n|The cause then", text)[0])
            if expected.champion:
                self.check_loads(None)
            if (waiting := expected.submitted) and not expected.tidied:
                assert load("candidate").run == (waiting.candidate_run or waiting.run_id)
        if expected.labels is not None:
            assert self.trial().answers.to_dict() == expected.labels

    def check_loads(self, number):
        version = load(number)
        assert version.version == (number or self.expected.champion)
        if (data := self.expected.months.get(version.version)) is not None:
            rows = month(data).drop(columns=["id", "label"])
            assert len(version.model.predict(rows)) == len(rows)
            assert version.memory.recall(rows)[0].all()

    def finish(self):
        """One more command finishes everything. Then each decision that was said to be recorded is in the history."""
        self.perform(Command("prune"))
        assert not self.waiting()
        assert all(command.entry for command in self.given if "is recorded" in command.said)
        with self.at(1):
            for number in self.now.versions:
                self.check_loads(number)

    def tidy(self, action, pick):
        """What people do. `pick` chooses among the things that they could do it to."""
        client, expected = self.client, self.expected
        runs = [run.info.run_id for run in self.runs() if run.info.lifecycle_stage == "active"]
        number = sorted(self.now.versions)[~pick % len(self.now.versions)] if self.now.versions else None
        if action == "delete run" and runs:
            client.delete_run(runs[pick % len(runs)])
        elif action == "purge runs" and runs:
            purge_runs(client)
        elif action == "move home":
            self.home = self.home.rename(self.folder / uuid4().hex)
        elif number and action == "delete version":
            client.delete_model_version("m", number)
            expected.alias = None if expected.alias == number else expected.alias
        elif number and action == "archive":
            client.transition_model_version_stage("m", number, "Archived")
        elif self.now.archived and action == "unarchive":
            client.transition_model_version_stage("m", max(self.now.archived), "None")
        elif number and action == "move alias":
            client.set_registered_model_alias("m", "champion", number)
            expected.alias, expected.chosen[number] = number, len(expected.history)
        elif number and action == "delete alias":
            with suppress(MlflowException):
                client.delete_registered_model_alias("m", "champion")
            expected.alias = None
        elif number and action == "delete model":
            client.delete_registered_model("m")
            expected.alias, expected.since, expected.chosen = None, len(expected.history), {}
        else:
            return
        expected.tidied |= action not in ("delete run", "purge runs", "move home")
        self.story.append(f"{action}: {pick}, version {number}")
        self.tally[f"people: {action}"] += 1
        self.observe()

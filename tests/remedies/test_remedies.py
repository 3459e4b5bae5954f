"""Meet each error whose remedy names a flag or a command, and type what it says."""

import ast
import json
import re
import shlex
import shutil
import sqlite3
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
from refusals import ELSEWHERE, REFUSALS
from remedy_files import make
from support import ROOT, environment, history
from typer.testing import CliRunner

from churn_core.deployments.cli import app
from churn_core.errors import DechurnError

FLAG = r"(?<![\w-])--[a-z]+(?:-[a-z]+)*"


def newest(home, pattern):
    return max(home.rglob(pattern), key=lambda path: path.stat().st_mtime_ns)


def change_reference(client, home, remedy):
    for path in home.rglob("reference.json"):
        stored = json.loads(path.read_text())
        path.write_text(json.dumps(stored | {"scores": [score + 1 for score in stored["scores"]]}))


def restore_as_told(client, home, remedy):
    subprocess.run(remedy.partition(": ")[2], shell=True, check=True, env=environment())


def forget_parameters(client, home, remedy):
    """As in a version of the first release whose run is gone."""
    card = newest(home / "artifacts", "data/dechurn/card.json")
    card.write_text(json.dumps(json.loads(card.read_text()) | {"param": None}))
    sqlite3.connect(home / "mlflow.db", isolation_level=None).execute("delete from params").connection.close()


def interrupt_rollback(client, home, remedy):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(client), "set_registered_model_alias", Mock(side_effect=OSError("the disk is full")))
        assert error_of("dechurn rollback --model m")


# What befalls a store between two commands.
EVENTS = {
    "change_reference": change_reference,
    "forget_parameters": forget_parameters,
    "interrupt_rollback": interrupt_rollback,
    "restore_as_told": restore_as_told,
    "lose_model": lambda client, home, _: newest(home / "artifacts", "data/dechurn/model/manifest.json").write_bytes(
        b""
    ),
    "lose_diffs": lambda client, home, _: newest(home, "diffs.parquet").unlink(),
    "rename_model": lambda client, *_: client.rename_registered_model("m", "n"),
    "delete_model": lambda client, *_: client.delete_registered_model("m"),
    "delete_second_version": lambda client, *_: client.delete_model_version("m", "2"),
    "delete_experiment": lambda client, *_: client.delete_experiment(
        client.get_experiment_by_name("dechurn/m").experiment_id
    ),
}


def error_of(command):
    words = shlex.split(command.replace("LATEST", history()[-1].run_id) if "LATEST" in command else command)
    for word in words:
        make(word)
    result = CliRunner().invoke(app, words[1:])
    if result.exit_code and not isinstance(result.exception, DechurnError):
        raise AssertionError(f"{command}\n{result.output}") from result.exception
    return result.exception


@pytest.mark.slow
@pytest.mark.parametrize("refusal", REFUSALS, ids=lambda each: re.sub(r"\W+", "_", each.cause))
def test_each_way_out_that_a_remedy_names_works_as_typed(home, client, monkeypatch, refusal):
    def succeed(commands, remedy=""):
        for command in commands:
            if command.startswith("!"):
                EVENTS[command[1:]](client, home, remedy)
            else:
                assert error_of(command) is None, command

    monkeypatch.setenv("VARIABLE", "k7Qp2vXw9")  # no word: a secret stays masked in later tests' messages
    monkeypatch.syspath_prepend(Path.cwd())
    succeed(refusal.before)
    error = error_of(refusal.command)
    assert error and re.search(re.escape(refusal.cause).replace(r"\{\}", ".*"), error.cause), error
    alike = [each for each in REFUSALS if each.cause == refusal.cause]
    typed = " ".join(command for each in alike for command in (*each.before, each.command, *each.ways_out))
    assert set(re.findall(FLAG, error.remedy)) - {"--experiment-id"} <= set(re.findall(FLAG, typed)), error.remedy
    for spelled_out in re.findall(rf"""{FLAG} (?:"[^"]*"|'[^']*')""", error.remedy):
        assert spelled_out in typed or "=CLASS" in spelled_out or refusal is not alike[0]
    shutil.copytree(home, saved := home.with_name("saved"))
    for way in refusal.ways_out:
        shutil.copytree(saved, home, dirs_exist_ok=True)
        succeed([f"{refusal.command} {way}"] if way.startswith("--") else way.split(" && "), error.remedy)


def text_of(node, names):
    """All the words that an expression can give, with {} for what is filled in."""
    if isinstance(node, ast.JoinedStr):
        return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    if isinstance(node, ast.Constant):
        return str(node.value)
    inside = names.get(node.id, []) if isinstance(node, ast.Name) else ast.iter_child_nodes(node)
    return " ".join(text_of(each, {} if isinstance(node, ast.Name) else names) for each in inside)


def errors_that_name_a_flag_or_a_command():
    for path in (
        path for top in ("churn_core", "tasks", "flows", "deployments") for path in (ROOT / top).rglob("*.py")
    ):
        tree = ast.parse(path.read_text())
        for scope in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
            names = {}
            for node in (node for node in (*tree.body, *ast.walk(scope)) if isinstance(node, ast.Assign)):
                for name in re.findall(r"\w+", ast.unparse(node.targets[0])):
                    names.setdefault(name, []).append(node.value)
            for node in ast.walk(scope):
                if isinstance(node, ast.Call) and re.search("Error$|^StaleAnchor$|^cls$", ast.unparse(node.func)):
                    cause, remedy, *_ = [*(text_of(each, names) for each in node.args), "", ""]
                    if re.search(rf"{FLAG}|dechurn (train|adopt|history|rollback|diffs|review)\b", remedy):
                        yield f"{path.relative_to(ROOT)}:{node.lineno}", cause


def test_no_remedy_that_names_a_flag_or_a_command_is_left_untried():
    errors, tried = dict(errors_that_name_a_flag_or_a_command()), [each.cause for each in REFUSALS]
    assert len(errors) > 100
    left = [place for place, cause in errors.items() if cause.strip() and not any(words in cause for words in tried)]
    assert {place.partition(":")[0] for place in left} == ELSEWHERE, left

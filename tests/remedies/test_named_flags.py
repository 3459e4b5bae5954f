"""A remedy that an error names works as it is typed."""

import ast
import re
import shlex
from pathlib import Path

import pytest
import typer.main
from support import ROOT
from typer.testing import CliRunner

from churn_core.config import TrainSettings
from churn_core.deployments.cli import app
from churn_core.errors import InputError
from churn_core.run.preparation import prepare
from churn_core.settings_file import load_settings
from churn_core.tables.options import ReadOptions

FLAGS = {
    name: {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)} | {"--help"}
    for name, command in typer.main.get_command(app).commands.items()
}
READING = {"--" + name.replace("_", "-") for name in ReadOptions.model_fields}
OF_OTHER_PROGRAMS = {"--experiment-id"}


def sentences():
    """Every string in the source that names a flag, with {} for what is filled in."""
    for path in (
        path for top in ("churn_core", "tasks", "flows", "deployments") for path in (ROOT / top).rglob("*.py")
    ):
        for node in ast.walk(ast.parse(path.read_text())):
            parts = node.values if isinstance(node, ast.JoinedStr) else [node]
            text = "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in parts)
            if re.search(r"--[a-z]|dechurn [a-z]", text) and " " in text:
                yield path.relative_to(ROOT), text


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z]+(?:-[a-z]+)*(?![\w{-])", text))


def test_every_flag_that_is_named_exists_on_the_command_that_it_is_named_for():
    named, wrong = list(sentences()), []
    for path, text in named:
        wrong += [(path, flag) for flag in flags_in(text) - OF_OTHER_PROGRAMS.union(*FLAGS.values())]
        for command, arguments in re.findall(rf"dechurn ({'|'.join(FLAGS)})((?: \S*[{{A-Z]\S*| --\S+)+)", text):
            wrong += [(path, command, flag) for flag in flags_in(arguments) - FLAGS[command]]
    assert len(named) > 150 and wrong == []


def test_every_command_that_reads_a_table_takes_every_reading_flag():
    readers = ("train", "predict", "adopt", "compare", "review", "backtest", "init")
    assert {name: READING - FLAGS[name] for name in readers} == {name: set() for name in readers}


def rows(cell, header="x,a,label", sep=",", label=lambda n: n % 2):
    lines = [sep.join(map(str, [n * 7 % 41, cell(n), label(n)])) for n in range(60)]
    return "\n".join([*filter(None, [header.replace(",", sep)]), *lines, ""])


BAD_FILES = {
    "no header": rows(lambda n: n / 7, header=""),
    "decimal mark": rows(lambda n: f"1.{200 + n}", sep=";"),
    "order of a date": rows(lambda n: f"0{1 + n % 9}/0{1 + n % 7}/2024"),
    "a stray word": rows(lambda n: n / 7 if n else "see $NOTES `now`"),
    "a column with a quote": rows(lambda n: n / 7 if n else "lost", header="x,the 5$ 'fee',label"),
    "mixed marks": rows(lambda n: f"{n}.5" if n % 3 else f"{n},5", sep=";"),
    "a stray label": rows(lambda n: n / 7, label=lambda n: n % 2 if n % 20 else "it's open"),
    "a count as target": rows(lambda n: n / 7, label=lambda n: 100 + n // 2),
}


def refusal(flags):
    """Of init, or else of a run with the config that init has written."""
    Path("dechurn.toml").unlink(missing_ok=True)
    later = [name for name in flags[:1] if name not in FLAGS["init"]]
    started = CliRunner().invoke(app, ["init", "t.csv", "--target", "label", *([] if later else flags)])
    if started.exit_code:
        assert isinstance(started.exception, InputError), started.output
        return started.exception
    given = {name[2:].replace("-", "_"): flags[1:] or True for name in later}
    try:
        prepare(load_settings(TrainSettings, "dechurn.toml", **given), None)
    except InputError as error:
        return error


@pytest.mark.parametrize("problem", BAD_FILES)
def test_each_flag_that_a_refusal_spells_out_gets_the_file_read(folder, problem):
    Path("t.csv").write_text(BAD_FILES[problem])
    remedy = refusal([]).remedy.replace("a,b,c", "x,a,label").replace("=CLASS", "=1")
    typed = re.findall(r"""--[a-z-]+ (?:(?:"[^"]*"|'[^']*')+|[%x]\S*\w)|--exact-labels""", remedy)
    assert typed
    for flags in typed:
        assert "$" not in re.sub(r"'[^']*'", "", flags)
        assert refusal(shlex.split(flags)) is None, flags


def test_a_name_with_a_space_is_quoted_in_the_commands_that_are_named():
    sources = [path for top in ("churn_core", "tasks", "flows", "deployments") for path in (ROOT / top).rglob("*.py")]
    filled = [name for path in sources for name in re.findall(r"--(?:model|config) \{([\w.]+)", path.read_text())]
    assert len(filled) > 10 and set(filled) <= {"quote", "shlex.quote"}

"""Print docs/cli.md from the commands' own definitions.

Usage: python scripts/cli_reference.py > docs/cli.md
"""

from typing import Any

from typer.main import get_command

from churn_core.config import GateOptions, LoopOptions, PolicyOptions
from churn_core.deployments.cli import app
from churn_core.tables.roles import DataOptions, LabelOptions

INTRO = """# Commands and settings

This page lists every command and its settings, as `dechurn COMMAND --help` does. Defaults are in brackets, where "the
champion's" means that a retrain inherits the setting from the version in use. [The glossary](glossary.md) explains the
terms. `scripts/cli_reference.py` generates this page.

{index}
## For all commands

A command that has `--config FILE` can take its settings from a TOML file, and one file serves every command. A flag
overrides the file. Paths in the file are relative to its folder.

| On the command line | In the file |
|---|---|
| `--max-churn 0.05` | `max_churn = 0.05` |
| `--drop age --drop region` | `drop = ["age", "region"]` |
| `DATA` | `data = "loans.csv"` |

`--json` prints one JSON object, and nothing else, on standard output. [Formats](formats.md#json) lists its fields.

| Exit code | Meaning |
|---|---|
| 0 | The command did its job. A run that holds or rejects its candidate exits 0 too. |
| 1 | A failure, such as an unreachable server or a champion that cannot be loaded |
| 2 | Bad input. The message gives the cause and the remedy. |
| 3 | Nothing was promoted under `--require-promotion`, or `reproduce` got other predictions |
| 130 | Stopped by Ctrl-C |

| Environment variable | Meaning |
|---|---|
| `DECHURN_HOME` | The folder in which dechurn keeps its state [`~/.dechurn`] |
| `MLFLOW_TRACKING_URI` | A team's MLflow server, in place of the SQLite store in that folder |
| `PREFECT_API_URL` | A team's Prefect server, in place of a temporary local one |
| `DECHURN_DEBUG` | Show tracebacks and libraries' warnings |
"""
COMMON = {"config", "as_json", "help"}
READING = LabelOptions.model_fields
# train has too many settings for one table. Those that no group names come last, under "The run".
TRAIN_GROUPS = {
    "The table and its columns": [*DataOptions.model_fields, "model", "rename"],
    "The learner": ["learner", "param", "seed"],
    "Anchoring": ["operator", "max_loss", "alpha", "band", "epsilon", "rebuild", "relaunch", "anchor_scores"],
    "Chains": ["chains", "steps", "keep_rows", "drop_features", "ship"],
    "The cut-off and the metric": [*PolicyOptions.model_fields],
    "Evaluation": ["holdout", "eval", "eval_query", "refit", "accept_one_sided"],
    "The gate and guardrails": [*GateOptions.model_fields, "require_approval", "require_promotion"],
}


def name_of(parameter: Any) -> str:
    is_flag = parameter.opts[0].startswith("-")
    names = [parameter.opts[0], *parameter.secondary_opts] if is_flag else [parameter.name.upper()]
    return ", ".join(f"`{name}`" for name in names)


def table(parameters: list[Any]) -> str:
    def row(parameter: Any) -> str:
        choices = parameter.metavar.replace("|", "`, `") if "|" in (parameter.metavar or "") else ""
        default = f" [{parameter.default}]" if parameter.default not in (None, False) else ""
        return f"| {name_of(parameter)} | {f'One of `{choices}`. ' if choices else ''}{parameter.help}{default} |\n"

    return "| Setting | Meaning |\n|---|---|\n" + "".join(map(row, parameters)) if parameters else ""


def grouped_tables(parameters: list[Any]) -> str:
    left = {parameter.name: parameter for parameter in parameters}
    groups = {title: [left.pop(name) for name in names if name in left] for title, names in TRAIN_GROUPS.items()}
    groups["The run"] = list(left.values())
    return "\n".join(f"### {title}\n\n{table(own)}" for title, own in groups.items())


def section(name: str, command: Any) -> str:
    own = [each for each in command.params if each.name not in COMMON and each.name not in READING]
    text = command.help
    if any(each.name == "sep" for each in command.params):
        text += " It also takes the [reading settings](#reading-settings)."
    if name == "backtest":
        shared = [each for each in own if each.name in LoopOptions.model_fields and each.name != "data"]
        own = [each for each in own if each not in shared]
        flags = ", ".join(map(name_of, shared))
        return f"## {name}\n\n{text}\n\n{table(own)}\nThese settings are the same as [train's](#train): {flags}.\n"
    return f"## {name}\n\n{text}\n\n{grouped_tables(own) if name == 'train' else table(own)}".rstrip() + "\n"


def index(commands: dict[str, Any]) -> str:
    rows = (f"| [`{name}`](#{name}) | {command.help.splitlines()[0]} |\n" for name, command in commands.items())
    return "| Command | What it does |\n|---|---|\n" + "".join(rows)


def reference() -> str:
    commands = get_command(app).commands
    reading = table([parameter for parameter in commands["train"].params if parameter.name in READING])
    about = "These override what dechurn guesses when it reads a table. [Files](files.md) describes the guesses."
    sections = [section(name, command) for name, command in commands.items()]
    return "\n".join([INTRO.format(index=index(commands)), *sections, f"## Reading settings\n\n{about}\n\n{reading}"])


if __name__ == "__main__":
    print(reference(), end="")

"""Print docs/cli.md from the commands' own definitions.

Usage: python scripts/cli_reference.py > docs/cli.md
"""

from typer.main import get_command

from churn_core.deployments.cli import app
from churn_core.tables.roles import LabelOptions

INTRO = """# Commands and settings

`scripts/cli_reference.py` writes this page. Defaults are in brackets.

A command that has `--config FILE` takes the same settings from a TOML file: `--max-churn 0.05` is
`max_churn = 0.05`, a repeatable flag is a list, and `DATA` is `data`. Paths are relative to the file, and flags win.
One file serves every command.

`--json` prints one JSON object, and nothing else, on standard output; [formats.md](formats.md) lists its fields.

| Exit code | Meaning |
|---|---|
| 0 | A decision was reached, whichever it was |
| 1 | A failure, such as an unreachable server or a champion that cannot be loaded |
| 2 | Bad input; the message gives the cause and the remedy |
| 3 | No promotion, under `--require-promotion` |
| 130 | Stopped by Ctrl-C |

| Variable | Meaning |
|---|---|
| `DECHURN_HOME` | Where state is kept [`~/.dechurn`] |
| `MLFLOW_TRACKING_URI` | A team's MLflow, in place of the home's SQLite store |
| `PREFECT_API_URL` | A team's Prefect, in place of a temporary local server |
| `DECHURN_DEBUG` | Show tracebacks and libraries' warnings |
"""
COMMON = {"config", "as_json", "help"}


def table(parameters: list) -> str:
    def row(parameter) -> str:
        flag = parameter.opts[0] if parameter.opts[0].startswith("-") else parameter.name.upper()
        choices = parameter.metavar.replace("|", ", ") + ". " if "|" in (parameter.metavar or "") else ""
        own_default = parameter.default not in (None, False)
        return f"| `{flag}` | {choices}{parameter.help}{f' [{parameter.default}]' if own_default else ''} |\n"

    return "| Setting | Meaning |\n|---|---|\n" + "".join(map(row, parameters)) if parameters else ""


def reference() -> str:
    commands, parts = get_command(app).commands, [INTRO]
    for name, command in commands.items():
        own = [p for p in command.params if p.name not in COMMON and p.name not in LabelOptions.model_fields]
        reads = " It also takes the [reading settings](#reading-settings)." * any(
            p.name == "sep" for p in command.params
        )
        parts.append(f"## {name}\n\n{command.help}{reads}\n\n{table(own)}")
    reading = [parameter for parameter in commands["train"].params if parameter.name in LabelOptions.model_fields]
    return "\n".join(
        [*parts, f"## Reading settings\n\n[files.md](files.md) says what they override.\n\n{table(reading)}"]
    )


if __name__ == "__main__":
    print(reference(), end="")

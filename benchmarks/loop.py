"""The loop on five tables: `dechurn backtest` with the config that `dechurn init` writes, and LightGBM's defaults.

Usage: python benchmarks/loop.py DATA_DIR [CASE ...] [--folder FOLDER] [-- FLAGS FOR THE BACKTEST]

Results that are in FOLDER already are not measured again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

TABLES = ["adult", "magic", "news_popularity", "electricity", "bank_marketing"]
CUT = ["--threshold", "0.15"]
GRADES = ["--grades", "0.02,0.05,0.15,0.3"]
CASES = {name: (name, []) for name in TABLES} | {
    "bank-cut-off": ("bank_marketing", CUT),
    "bank-cost": ("bank_marketing", [*CUT, "--metric", "cost"]),
    "letter": ("letter", []),
    **{f"{name}-grades": (name, GRADES) for name in TABLES},
    **{f"{name}-grades-cut-off": (name, [*GRADES, *CUT]) for name in TABLES},
}
FIGURES = ["promoted", "churn_ratio", "accuracy_gain", "clipped_log_loss_change", "log_loss_change", "cost_change"]


def dated(data: Path, name: str) -> pd.DataFrame:
    """The rows' order becomes a date. Magic's file is sorted by class, so it is shuffled."""
    table = pd.read_parquet(data / f"{name}.parquet").drop(columns="duration", errors="ignore")
    table = table.sample(frac=1, random_state=0) if name == "magic" else table
    return table.assign(when=pd.date_range("2020-01-01", periods=len(table), freq="15min"))


def measured(data: Path, case: str, folder: Path, flags: list[str]) -> list[dict]:
    (name, own), dechurn = CASES[case], Path(sys.executable).with_name("dechurn")
    table, config, result = (folder / f"{case}.{suffix}" for suffix in ("parquet", "toml", "json"))
    if not result.exists():
        dated(data, name).to_parquet(table, index=False)
        config.unlink(missing_ok=True)
        subprocess.run([dechurn, "init", table, "--output", config], check=True, stdout=sys.stderr)
        words = ["--config", config, "--learner", "lightgbm", *own, *flags]
        words += [] if "--operators" in flags else ["--operators", "none"]  # the config's own is always replayed
        words += ["--report", folder / f"{case}.html", "--json"]
        result.write_bytes(subprocess.check_output([dechurn, "backtest", *words]))
    results = json.loads(result.read_bytes())
    return [*results["loop"], results["rival"]]


if __name__ == "__main__":
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=[*TABLES, "bank-cut-off"])
    parser.add_argument("--folder", type=Path, default=None)
    arguments = parser.parse_args(sys.argv[1:split])
    folder = (arguments.folder or Path(tempfile.mkdtemp())).resolve()
    folder.mkdir(exist_ok=True)
    os.environ["DECHURN_HOME"] = str(folder / "home")
    rows = [
        row | {"case": case}
        for case in arguments.cases
        for row in measured(arguments.data, case, folder, sys.argv[split + 1 :])
    ]
    shown = ["churn", *FIGURES, "gain_kept", "grade_churn", "grade_churn_ratio"]
    results = pd.DataFrame(rows).set_index(["case", "policy"]).filter(shown).astype(float)
    print(results.round(4).to_string())
    stops = pd.DataFrame(
        step | {"case": row["case"]} for row in rows if row.get("changes") == {} for step in row["versions"]
    )
    print(f"\nOf the config's {len(stops)} retrains, these were not promoted:")
    for step in stops[stops["decision"] != "promoted"].itertuples():
        print(f"{step.case}, retrain {step.version - 1}, {step.ground}: {step.reason}")
    five = results[results.index.get_level_values("case").isin(TABLES)]
    if len(five):
        print(f"\nMeans over the tables:\n{five[FIGURES].groupby('policy', sort=False).mean().round(4).to_string()}")
    print(f"\nThe reports are in {folder}.")

"""An adopted LightGBM on real data, beside its owner's own retrains."""

import runpy

import pandas as pd
import pytest
from support import ROOT, real_data


@pytest.mark.slow
def test_four_bare_retrains_halve_the_owners_churn_at_the_same_cost(home, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # LightGBM would take the other test process's core
    table = pd.read_parquet(real_data("bank_marketing.parquet")).drop(columns="duration")
    table = table.astype(dict.fromkeys(table.select_dtypes(["object", "string"]), "category"))
    figures = runpy.run_path(ROOT / "benchmarks" / "risk_model.py")["one_seed"]("bank_marketing", table, 0)
    assert figures["churn", "ratio"] <= 0.55
    assert figures["cost", "ratio"] <= 1.02
    assert figures["log_loss", "ratio"] <= 1.01
    assert figures["flag_rate", "ratio"] == pytest.approx(1, abs=0.1)

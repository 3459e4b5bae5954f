"""Experiments that measure the method: the paper's benchmark, and backtests on a user's table."""

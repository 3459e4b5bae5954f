"""The method: operators, perturbation, the chain and the solvers behind them."""

"""The demo: two versions of a model of loan defaults, on generated data."""

from churn_core.config import TrainSettings, home
from churn_core.deployments.examples import FIRST_ROWS, LATER_FEATURES, LATER_ROWS, write_examples
from churn_core.flows.train import train
from churn_core.outcome import Outcome
from churn_core.registry.connection import open_store
from churn_core.registry.registered_model import Registry


def run_demo() -> list[tuple[str, Outcome]]:
    """Launch and retrain a demo model, and return each step's title and outcome.

    Each demo registers a model of its own: demo, demo-2 and so on.
    """
    folder = home() / "demo"
    write_examples(folder)
    with open_store() as store:
        name, number = "demo", 1
        while (state := Registry(store, name).state()).versions or state.last_served:
            number += 1
            name = f"demo-{number}"
    first = TrainSettings(
        data=str(folder / "march.csv"), eval=str(folder / "holdout.csv"), target="outcome", id="loan_id", model=name
    )
    second = first.updated(data=str(folder / "april.csv"), operator="auto", add=LATER_FEATURES)
    return [
        (f"1. Launch on {FIRST_ROWS:,} generated loans (in {folder}), with 40 chains.", train(first)),
        (
            f"2. Retrain with auto on the latest {LATER_ROWS:,} loans, and {len(LATER_FEATURES)} more features.",
            train(second),
        ),
    ]

"""Load a model that is to be adopted."""

from churn_core.registry import adoption
from churn_core.tasks.base import step

load_source = step("load-model")(adoption.load_source)

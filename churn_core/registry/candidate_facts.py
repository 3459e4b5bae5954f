"""Look up the tables that a stored candidate was trained and judged on, for a later report."""

from contextlib import suppress

from churn_core.registry.failures import STORE_ERRORS
from churn_core.registry.ledger import Entry
from churn_core.registry.registered_model import Registry
from churn_core.report.page import Facts, queries
from churn_core.tables.schemes import is_database
from churn_core.tables.sources import display_name


def candidate_facts(registry: Registry, start: Entry, labels: str | None = None, query: str | None = None) -> Facts:
    """Return the tables and queries behind a candidate, as facts for a report.

    They are named only in the run that trained the candidate, so they are left out if that run has been deleted.
    """
    tables, judged = {"Labels": labels}, "Pool" if start.trial else "Evaluated on"
    sql = {"Labels query": query if is_database(labels) else None}
    with suppress(*STORE_ERRORS):
        params = registry.store.client.get_run(start.candidate or start.id).data.params
        tables |= {"Data": params.get("data"), judged: params.get("eval")}
        sql |= {"Query": params.get("query"), "Evaluation query": params.get("eval_query")}
    rows = {"Data": start.metrics.get("train_rows"), judged: start.metrics.get("eval_rows")}
    sizes = {name: f", {count:,.0f} rows" + " trained on" * (name == "Data") for name, count in rows.items() if count}
    named = [(name, display_name(table) + sizes.get(name, "")) for name, table in tables.items() if table]
    return [*named, *queries(sql)]

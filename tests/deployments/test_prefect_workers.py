"""A process that calls dechurn again and again keeps nothing large from its earlier calls."""

import gc
from ssl import SSLContext

import pytest
from prefect.events import Event
from support import customers

import churn_core


@pytest.mark.slow
def test_a_call_leaves_no_connection_or_event_behind(home):
    counts = []
    for seed in range(3):
        churn_core.train(customers(150, seed), target="label", id="id", model="m", chains=0, operator="none")
        gc.collect()
        counts.append(sum(type(each) in (SSLContext, Event) for each in gc.get_objects()))
    assert counts[2] <= counts[1]

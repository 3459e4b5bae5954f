"""Prefect flows that put the tasks in order."""

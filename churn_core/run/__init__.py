"""A run of a flow: its settings, the rows that it reads, what it measures on them, and its identity."""

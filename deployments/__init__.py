"""Ways to start the flows: the CLI, local servers and schedules."""

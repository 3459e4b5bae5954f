"""Opens what earlier releases stored, in formats 1 and 2. Nothing else knows those formats."""

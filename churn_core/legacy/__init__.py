"""Opens what earlier releases stored."""

"""Format results for people to read. Nothing in this package computes a result."""

"""Reading, typing, splitting and fingerprinting tables."""

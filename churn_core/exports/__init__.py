"""A version as its own library holds it: the native model, its contributions, and files that need no dechurn."""

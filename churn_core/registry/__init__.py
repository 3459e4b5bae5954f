"""The model registry: decisions, versions and their files. This is the only code that talks to MLflow."""

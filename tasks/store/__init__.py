"""The one MLflow adapter: runs, logged models and the registry."""

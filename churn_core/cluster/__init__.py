"""Train on a Parquet folder that only the workers of a Dask cluster read."""

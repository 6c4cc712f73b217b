"""Many projects, on local processes or on a Dask cluster."""

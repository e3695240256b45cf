"""Tables that do not fit in memory: on disk, or on a Dask cluster."""

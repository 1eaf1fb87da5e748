"""The stages as Dask work."""

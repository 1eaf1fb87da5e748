"""The Zarr layouts, and the one resumable writer."""

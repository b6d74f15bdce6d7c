"""A fitted model as plain state: gathered from a frame, chunks or Dask, and saved to a file."""

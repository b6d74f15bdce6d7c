"""From a frame, a stream or Dask to moments and rows."""

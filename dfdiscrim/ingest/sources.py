"""The one way in for training data, whether a frame, a stream of frames or Dask."""

from collections.abc import Mapping
from typing import Any

from dfdiscrim.frames.tables import as_frame, is_dask, is_stream
from dfdiscrim.ingest.chunks import ingest_stream
from dfdiscrim.ingest.frame import ingest_frame
from dfdiscrim.ingest.ingested import Ingested
from dfdiscrim.ingest.partitions import ingest_dask
from dfdiscrim.ingest.request import Request


def ingest(request: Request, data: Any, scope: Mapping[str, Any]) -> Ingested:
    """Read the training data. `scope` holds the caller's names, which the formula may use."""
    if is_dask(data):
        return ingest_dask(request, data, scope)
    if is_stream(data):
        return ingest_stream(request, data, scope)
    return ingest_frame(request, as_frame(data), scope)

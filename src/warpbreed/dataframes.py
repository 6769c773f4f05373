"""Converts the data frames of other libraries to pandas, the only kind that the rest reads."""

import re
from typing import Any

from warpbreed.errors import InputError

UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # as stored in Arrow


def as_pandas(given: Any) -> Any:
    """Convert a data frame or a column of any library. Anything else is returned as it is."""
    kind = type(given)  # not the instance, which may expose its columns as attributes
    if hasattr(kind, "collect") and hasattr(kind, "columns"):
        raise InputError(f"A {kind.__name__} has no rows yet. Call its collect() first.")
    protocols = ("to_pandas", "__arrow_c_stream__", "__dataframe__")
    if not any(hasattr(kind, protocol) for protocol in protocols):
        return given
    import pandas as pd
    import pyarrow as pa
    from pyarrow import interchange

    if isinstance(given, pd.DataFrame | pd.Series):
        return given
    if not isinstance(given, pa.Table | pa.RecordBatch):
        if hasattr(kind, "to_pandas"):
            return given.to_pandas()
        is_stream = hasattr(kind, "__arrow_c_stream__")
        given = pa.table(given) if is_stream else interchange.from_dataframe(given)
    # Drop pandas' metadata, so that a named index stays the column that the user sees.
    kept = [i for i, name in enumerate(given.schema.names) if not UNNAMED_INDEX.fullmatch(name)]
    names = [given.schema.names[i] for i in kept]
    columns = pa.table([given.column(i) for i in kept], list(map(str, kept)))
    return columns.to_pandas().set_axis(names, axis=1)

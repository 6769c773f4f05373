"""Reads Parquet and Feather files."""

from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from warpbreed.dataframes import as_pandas
from warpbreed.errors import InputError
from warpbreed.formats.source import require_shape, require_size
from warpbreed.formats.tables.dataframes import column_texts, table_from_frame
from warpbreed.formats.tables.table import ReadingOptions, Table

_PARQUET, _FEATHER = b"PAR1\x15", b"ARROW1\0\0"
COLUMNAR_MAGIC = (_PARQUET, _FEATHER)  # how such a file begins


def read_columnar(source: str, file: IO[bytes], options: ReadingOptions) -> Table:
    file.seek(0)
    is_feather = file.read(len(_FEATHER)) == _FEATHER
    try:
        frame = _with_index_first((_read_feather if is_feather else _read_parquet)(source, file))
    except InputError:
        raise
    except (pa.ArrowException, ValueError, KeyError, TypeError) as error:  # or bad pandas metadata
        kind = "Feather" if is_feather else "Parquet"
        raise InputError(f"{source} cannot be read as {kind} ({error}). Save it again.") from None
    if frame.empty:
        raise InputError(f"{source} has no rows. It needs rows of numbers.")
    table = table_from_frame(frame, options.missing, source, options.decimal)
    if options.keeps_text:
        by_row = np.arange(frame.size).reshape(frame.shape[::-1]).T.ravel()
        texts = pa.chunked_array([column_texts(column) for _, column in frame.items()])
        table.raw_cells = texts.take(by_row).fill_null("")
    return table


def _read_parquet(source: str, file: IO[bytes]) -> pa.Table:
    from pyarrow import parquet

    reader = parquet.ParquetFile(file)
    about = reader.metadata
    require_shape(source, about.num_rows, about.num_columns)
    size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    require_size(source, size, size)
    return reader.read()


def _read_feather(source: str, file: IO[bytes]) -> pa.Table:
    reader, batches, rows, size = pa.ipc.open_file(file), [], 0, 0
    for i in range(reader.num_record_batches):
        batches.append(batch := reader.get_batch(i))
        rows, size = rows + batch.num_rows, size + batch.nbytes
        require_shape(source, rows, batch.num_columns)
        require_size(source, size, size)
    return pa.Table.from_batches(batches, reader.schema)


def _with_index_first(columns: pa.Table) -> pd.DataFrame:
    """Convert to a frame with its index first, as in CSV. Stored last, it would be the target."""
    frame, stored = as_pandas(columns), []
    for index in (columns.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, str):
            stored.append(index)
        elif index["name"] is not None and (name := str(index["name"])) not in frame:
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == len(frame):  # or else rows were removed since
                frame.insert(0, name, values)
    return frame.iloc[:, np.argsort(~frame.columns.isin(stored), kind="stable")]

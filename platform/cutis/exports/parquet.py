"""results.csv as a Parquet file, with a type for each column."""

from collections.abc import Iterable
from itertools import islice
from typing import IO

import pyarrow as pa
from pyarrow import parquet

from cutis.exports.table import Row
from cutis.features.catalogue import FEATURES
from cutis.models.classes import PROBABILITY_COLUMNS
from cutis.segmentation.overlap import SCORES

_TYPES = {
    **dict.fromkeys(("confidence", "age", "mm_per_pixel", *FEATURES, *PROBABILITY_COLUMNS, *SCORES), pa.float64()),
    **dict.fromkeys(("width_px", "height_px", "skin_type", "feature_version"), pa.int32()),
    "date": pa.date32(),
}
_ROW_GROUP = 4000


def write_parquet(columns: list[str], rows: Iterable[Row], file: IO[bytes]) -> None:
    schema, remaining = pa.schema([(name, _TYPES.get(name, pa.string())) for name in columns]), iter(rows)
    with parquet.ParquetWriter(file, schema) as writer:
        while group := list(islice(remaining, _ROW_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))

"""How much memory a stranger's Parquet file would take, found without decoding it.

The footer's sizes may lie, as the reader goes by each page's own header. pyarrow does not show
those headers, so they are read here.
"""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

_DATA_PAGES = frozendict({0: (5, 2), 3: (8, 4)})
"""By a page's type, the field of its header that describes it, and that one's for the encoding."""
# Plain, run-length and delta integers. With a dictionary, one long text could fill every row.
_BOUNDED_ENCODINGS = (0, 3, 5)
_BYTES_A_VALUE = 8
_TRUE, _FALSE, _INT32, _INT64, _BINARY, _STRUCT = 1, 2, 5, 6, 8, 12  # Thrift's compact types


def decoded_size(content: bytes) -> int:
    """About how many bytes, at most. A ValueError says that the file is not as format 1 has it."""
    try:
        metadata = pq.read_metadata(pa.BufferReader(content))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        size = unclaimed = len(content)
        for group in groups:
            if group.num_columns != metadata.num_columns:
                raise ValueError("its row groups differ in their columns")
            for chunk in map(group.column, range(group.num_columns)):
                unclaimed -= chunk.total_compressed_size
                if unclaimed < 0 or min(chunk.total_compressed_size, chunk.data_page_offset) < 0:
                    raise ValueError("its columns overlap")
                size += _chunk_size(content, chunk)
    except OSError, LookupError, TypeError, RecursionError, pa.ArrowException:
        raise ValueError("it is not a Parquet file of format 1") from None
    return size


def _chunk_size(content: bytes, chunk: pq.ColumnChunkMetaData) -> int:
    if chunk.has_dictionary_page or chunk.physical_type == "FIXED_LEN_BYTE_ARRAY":
        raise ValueError("it has an encoding that format 1 has not")
    reader = _Thrift(content, chunk.data_page_offset)
    end, size, values = reader.at + chunk.total_compressed_size, 0, 0
    while reader.at < end:
        header = reader.struct()
        description, encoding = _DATA_PAGES[header[1]]
        if header[description][encoding] not in _BOUNDED_ENCODINGS:
            raise ValueError("it has an encoding that format 1 has not")
        unpacked, packed, count = header[2], header[3], header[description][1]
        size, values = size + unpacked + count * _BYTES_A_VALUE, values + count
        reader.at += packed
    if values != chunk.num_values:
        raise ValueError("its pages disagree with its footer")
    return size


class _Thrift:
    """As much of the compact protocol as a page's header needs."""

    def __init__(self, content: bytes, at: int) -> None:
        self._content, self.at = content, at

    def struct(self) -> dict[int, Any]:
        fields: dict[int, Any] = {}
        number = 0
        while byte := self._byte():
            step, kind = divmod(byte, 16)
            number += step
            if not step:  # it could repeat a field, which the two readers might take differently
                raise ValueError("a page's header is out of order")
            fields[number] = self._value(kind)
        return fields

    def _value(self, kind: int) -> Any:
        if kind == _STRUCT:
            return self.struct()
        if kind in (_INT32, _INT64):
            magnitude, is_negative = divmod(self._varint(), 2)
            if not is_negative:
                return magnitude
        elif kind == _BINARY:
            length = self._varint()
            self.at += length
            return None
        elif kind in (_TRUE, _FALSE):
            return None
        raise ValueError("a page's header is not valid")

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            more, bits = divmod(self._byte(), 128)
            value |= bits << shift
            if not more:
                return value
        raise ValueError("a page's header is not valid")

    def _byte(self) -> int:
        self.at += 1
        return self._content[self.at - 1]

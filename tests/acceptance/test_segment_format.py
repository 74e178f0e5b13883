"""Tamp encodes some Parquet pages itself, so two other readers have to agree with what it wrote."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from readers import READERS, published
from tables import assert_same_rows, column, days_ago, file_bytes


def scattered_columns(rows, null_share):
    """Codes from 1 to 16 bits wide, at the ends of their types too, and codes in runs."""
    rng = np.random.default_rng(rows)

    def pick(values):
        mask = rng.random(rows) < null_share
        mask[65_536:131_072] |= null_share > 0.5  # One page has no value at all.
        return values.take(pa.array(rng.integers(0, len(values), rows), mask=mask))

    columns = {f"text{count}": pick(pa.array([f"é{i}" for i in range(count)])) for count in (2, 3, 256, 257, 40_000)}
    return columns | {
        "bytes": pick(pa.array([b"", b"\x00", b"\x7f", b"\xff\xfe"])),
        "long_text": pick(pa.array(["a" * 5000, "b", "z" * 5000] + [f"m{i}" for i in range(500)])),
        "least_int": pick(pa.array(range(-(2**31), -(2**31) + 5), pa.int32())),
        "signed": pick(pa.array(range(-300, 300), pa.int32())),
        "greatest_long": pick(pa.array(range(2**63 - 9, 2**63), pa.int64())),
        "distinct_text": pa.array(
            [f"{number:x}é"[: 0 if number % 50 == 0 else None] for number in rng.integers(0, 2**62, rows)]
        ),
        "distinct_urls": pa.array([f"https://shop.example/søk/{number}" for number in rng.permutation(rows)]),
        "constant": pick(pa.array(["only"])),
        "in_runs": pa.array(np.repeat(rng.integers(0, 700, rows), rng.choice([1, 1, 7, 16, 23, 300], rows))[:rows]),
        "close_together": pick(pa.array(range(2**62, 2**62 + 2**29, 1001), pa.int64())),
        "far_apart": pick(pa.array([-(2**63), 0, 2**63 - 1], pa.int64())),
    }


@pytest.mark.parametrize(("rows", "null_share"), [(9, 0), (505, 0.3), (140_001, 0), (140_003, 0.1), (140_005, 0.9)])
def test_other_readers_find_the_same_values_and_true_statistics(new_table, rows, null_share):
    columns = scattered_columns(rows, null_share)
    types = {pa.string(): "STRING", pa.binary(): "BYTES", pa.int32(): "INT", pa.int64(): "LONG"}
    dimensions = [column(name, types[values.type]) for name, values in columns.items()]
    table = new_table(schema={"dimensionFieldSpecs": dimensions, "metricFieldSpecs": []})
    data = pa.table(columns | {"ts": np.full(rows, days_ago(3))})

    table.upload("a.parquet", file_bytes(data)).json()

    assert_same_rows(table.files(), "FROM inputs", data)
    stored = pq.ParquetFile(table.files()[0])
    assert stored.read().equals(data)
    for index in range(stored.num_row_groups):
        group, values = stored.metadata.row_group(index), stored.read_row_group(index)
        chunks = [group.column(i) for i in range(group.num_columns)]
        assert group.total_byte_size == sum(chunk.total_uncompressed_size for chunk in chunks)
        for chunk, found in zip(chunks, values.columns, strict=True):
            assert chunk.statistics.null_count == found.null_count
            if found.null_count == len(found):
                continue
            least, greatest = pc.min_max(found).as_py().values()
            if chunk.path_in_schema == "long_text":
                assert chunk.statistics.min <= least <= greatest <= chunk.statistics.max
            else:
                assert (chunk.statistics.min, chunk.statistics.max) == (least, greatest)


def test_delta_readers_read_texts_that_are_stored_without_their_shared_prefixes(new_table):
    # Each is a prefix of the next, equal to it, or parts from it within a character.
    pages = [f"https://shop.example/item/{number}{end}" for number in range(3000) for end in ("", "é", "è", "èè")]
    pages.insert(7, pages[7])
    table = new_table(schema={"dimensionFieldSpecs": [column("page", "STRING")], "metricFieldSpecs": []})
    table.upload("a.parquet", file_bytes(pa.table({"page": pages, "ts": np.full(len(pages), days_ago(3))}))).json()

    assert "DELTA_BYTE_ARRAY" in pq.read_metadata(table.files()[0]).row_group(0).column(0).encodings
    for reader in READERS:
        assert sorted(row["page"] for row in reader.rows(published(table)["location"])) == sorted(pages)

"""What the Delta log says of each change, and the faults that other writers' logs have had."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from api import wait_until
from delta_tables import COMPACTION, OLD, UPSERT, assert_all_read, changes, values
from readers import DELTALAKE, DUCKDB, READERS, ReadError, exported_rows
from tables import column, daily_rollup, days_ago, event, events, file_bytes, level


def data_changes(table, action):
    """The values of `dataChange` in the versions that the action makes."""
    since = table.version() + 1
    action()
    return {fields["dataChange"] for fields in table.actions("add", "remove", since=since)}


@pytest.mark.parametrize(
    ("merge", "changes_rows"), [(level(), False), (daily_rollup(), True)], ids=["concat", "rollup"]
)
def test_a_merge_is_a_change_of_data_only_if_it_changes_rows(delta_table, merge, changes_rows):
    table = delta_table(merge=merge)
    assert data_changes(table, lambda: table.load_days([3])) == {True}
    assert data_changes(table, table.merge) == {changes_rows}


def test_retention_is_a_change_of_data(delta_table):
    table = delta_table(segments={"retentionTimeUnit": "DAYS", "retentionTimeValue": "5"})
    table.load(events(days_ago(1), count=3))
    table.load(events(days_ago(9)))
    table.api.run_retention()
    wait_until(lambda: len(table.segments()) == 1, "the old segment expires")
    assert [fields["dataChange"] for fields in table.actions("remove")] == [True]
    assert len(table.agreed_rows()) == 3


def test_only_an_upsert_table_declares_deletion_vectors(delta_table):
    table = delta_table(schema=UPSERT["schema"])
    assert table.actions("protocol") == [{"minReaderVersion": 1, "minWriterVersion": 2}]

    table.config["upsertConfig"] = UPSERT["upsertConfig"]
    table.save_config(force="true").json()
    protocol = table.actions("protocol")[-1]
    assert protocol["readerFeatures"] == protocol["writerFeatures"] == ["deletionVectors"]
    table.load(changes([1, 1], 1))
    assert len(table.agreed_rows()) == 1


def test_a_file_keeps_one_identity_as_its_vector_grows_and_it_is_compacted(delta_table):
    table = delta_table(**UPSERT)
    table.load(changes(range(6), 1))

    assert data_changes(table, lambda: table.load(changes([1], 2, gone=True))) == {True}
    assert values(table.agreed_rows(), "id") == [0, 2, 3, 4, 5]
    assert data_changes(table, lambda: table.load(changes([4], 2, gone=True))) == {True}
    assert values(table.agreed_rows(), "id") == [0, 2, 3, 5]
    assert data_changes(table, lambda: table.run(COMPACTION)) == {False}
    assert values(table.agreed_rows(), "id") == [0, 2, 3, 5]
    assert table.last_checkpoint() == -1


def test_a_checkpoint_alone_hides_what_the_log_hid(delta_table, tmp_path):
    table = delta_table(**UPSERT)
    table.load(changes(range(6), 1))
    table.load(changes([1], 2, gone=True))
    rows = table.agreed_rows()

    assert values(rows, "id") == [0, 2, 3, 4, 5]
    assert_all_read(table.copy_from_checkpoint(tmp_path / "copy"), rows)


def test_positions_hold_across_row_groups_however_the_file_is_read(delta_table):
    count = 510_000
    table = delta_table(**UPSERT)
    data = pa.table({"id": np.arange(count), "n": np.arange(count) % 7, "ts": np.full(count, OLD)})
    table.upload("a.parquet", file_bytes(data)).json()
    footer = pq.read_metadata(table.files()[0])
    ends = np.cumsum([footer.row_group(group).num_rows for group in range(footer.num_row_groups)]).tolist()
    assert len(ends) >= 3
    deleted = [2] + [end - 2 for end in ends]
    table.load(changes(deleted, 1, gone=True))
    table.version()

    live = np.delete(np.arange(count), deleted)
    for reader in READERS:

        def ids(clause, reader=reader):
            return np.sort(reader.query(table.location, f"SELECT id FROM t {clause}")["id"].to_numpy())

        assert np.array_equal(ids(""), live), reader
        assert np.array_equal(ids("WHERE n = 2"), live[live % 7 == 2]), reader
        for key in deleted:
            assert ids(f"WHERE id BETWEEN {key - 1} AND {key + 1}").tolist() == [key - 1, key + 1], reader
        for limit in (5, len(live) - 1):
            limited = ids(f"LIMIT {limit}")
            assert np.diff(limited).all() and not np.isin(limited, deleted).any() and len(limited) == limit, reader
        totals = reader.query(table.location, "SELECT count(*) AS n FROM t")
        assert totals.to_pylist() == [{"n": len(live)}], reader


def test_an_added_column_is_null_in_older_rows(delta_table):
    table = delta_table()
    table.load([event(OLD)])
    before = table.version()
    table.schema["dimensionFieldSpecs"].append(column("device", "STRING"))
    assert "warnings" not in table.save_schema()
    table.load([event(OLD + 1, device="phone")])

    assert [row["device"] for row in table.agreed_rows()] == ["phone", None]
    assert_all_read(table.location, [event(OLD, device=None)], where="device IS NULL")
    assert table.agreed_rows(before) == [event(OLD)]


def test_an_added_columns_default_reaches_readers_when_the_rows_are_rewritten(delta_table):
    table = delta_table(merge=level())
    table.schema["dimensionFieldSpecs"].append(column("early", "STRING", defaultNullValue="none"))
    assert "warnings" not in table.save_schema()
    table.load([event(OLD, early="a")])
    table.schema["dimensionFieldSpecs"].append(column("device", "STRING", defaultNullValue="unknown"))

    [warning] = table.save_schema()["warnings"]
    assert all(word in warning for word in (table.name, "'device'", "defaultNullValue"))
    table.version()
    assert values(exported_rows(table), "device") == ["unknown"]
    assert_all_read(table.location, [event(OLD, early="a", device=None)])

    assert data_changes(table, table.merge) == {True}
    assert values(table.agreed_rows(), "device") == ["unknown"]


def test_a_column_that_is_removed_by_force_leaves_the_later_versions(delta_table):
    table = delta_table(**UPSERT)
    table.load(changes([1, 1, 2], 1))
    before = table.version()
    table.schema["metricFieldSpecs"] = []
    assert "warnings" not in table.save_schema(force="true")

    assert table.agreed_rows() == [{"id": key, "gone": False, "ts": OLD + 1} for key in (1, 2)]
    assert table.agreed_rows(before) == changes([1, 2], 1)


def test_a_removed_column_comes_back_only_by_force(delta_table):
    table = delta_table()
    table.load([event(OLD)])
    table.schema["dimensionFieldSpecs"] = []
    table.save_schema(force="true")
    table.schema["dimensionFieldSpecs"] = [column("Page", "LONG")]
    table.api.request("PUT", f"/schemas/{table.raw_name}", table.schema).assert_error(400, "'Page'", "force=true")
    table.schema["dimensionFieldSpecs"] = [column("page", "STRING")]
    table.save_schema(force="true")
    assert values(table.agreed_rows(), "page") == [event(OLD)["page"]]


def test_other_changes_that_a_reader_sees_otherwise_are_warned_of(delta_table):
    columns = [column(f"c{number}", "INT") for number in range(33)]
    table = delta_table(schema={"dimensionFieldSpecs": columns})
    table.load([event(OLD)])

    def warning():
        [text] = table.save_schema(force="true")["warnings"]
        return text

    columns.reverse()
    assert "no bounds for the column 'c32'" in warning()
    columns[0]["defaultNullValue"] = 7
    assert "defaultNullValue" in warning()
    columns[1]["name"] = "C31"
    assert "DuckDB" in warning()


def change_type(delta_table, old, new, value):
    table = delta_table(merge=level(), schema={"dimensionFieldSpecs": [column("x", old)], "metricFieldSpecs": []})
    table.load([{"x": value, "ts": OLD}])
    table.schema["dimensionFieldSpecs"] = [column("x", new)]
    [warning] = table.save_schema(force="true")["warnings"]
    assert all(word in warning for word in (table.name, "'x'", "old type"))
    return table


@pytest.mark.parametrize(("old", "new", "where"), [("INT", "LONG", "x = 10"), ("LONG", "STRING", "x < '9'")])
def test_readers_convert_a_type_that_is_widened_by_force(delta_table, old, new, where):
    table = change_type(delta_table, old, new, 10)
    assert '"x"' not in table.actions("add")[-1]["stats"]
    assert_all_read(table.location, table.agreed_rows(), where=where)


def test_a_type_that_readers_cannot_convert_is_right_once_it_is_rewritten(delta_table):
    table = change_type(delta_table, "LONG", "TIMESTAMP", OLD)
    table.version()
    assert values(DELTALAKE.rows(table.location), "x") == [OLD]  # As microseconds.
    with pytest.raises(ReadError, match="Conversion Error"):
        DUCKDB.rows(table.location)

    assert data_changes(table, table.merge) == {True}
    assert values(table.agreed_rows(), "x") == [OLD * 1000]

"""Loads into upsert and dedup tables, judged by DuckDB."""

import json
import random
import shutil

import fastavro
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from api import wait_until
from servers import Cli
from tables import Table, assert_same_rows, column, days_ago, event, file_bytes, make_config, make_schema, to_arrow

GAME_COLUMNS = ["playerId", "name", "game", "score", "timestampInEpoch", "deleted"]
START = days_ago(3)


def newest(key, order):
    """The winner of each key in `inputs`, whose column `arrival` breaks ties."""
    return f"""SELECT * EXCLUDE (arrival) FROM inputs
               QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY {order} DESC NULLS LAST, arrival DESC) = 1"""


class KeyedTable(Table):
    def key_count(self):
        return self.api.get(f"/tables/{self.name}/keyCount")

    def export(self, folder):
        path = folder / "live.parquet"
        Cli(self.host.url).text("export", self.name, "--output", path)
        return path

    def live(self, folder, *columns):
        rows = pq.read_table(self.export(folder)).to_pylist()
        assert self.key_count()["keyCount"] == len(rows)
        return sorted(tuple(row[name] for name in columns) for row in rows)

    def assert_live(self, folder, query):
        inputs = pa.concat_tables(self.loaded)
        exported = self.export(folder)
        assert_same_rows([exported], query, inputs.append_column("arrival", [range(len(inputs))]))
        assert self.key_count()["keyCount"] == pq.read_metadata(exported).num_rows


@pytest.fixture
def keyed_table(cluster, table_name):
    """Makes a REALTIME table whose key is the page, unless `schema` says otherwise."""

    def make(schema=None, host=cluster, **config):
        schema = make_schema(table_name, primaryKeyColumns=["page"]) | (schema or {}) | {"schemaName": table_name}
        config["segments"] = {"timeColumnName": schema["dateTimeFieldSpecs"][0]["name"]}
        return KeyedTable(host, schema, make_config(table_name, tableType="REALTIME", **config))

    yield make
    cluster.api.request("DELETE", f"/tables/{table_name}_REALTIME")


def updates(seed, count=300):
    """Rows for a few pages, out of order and with many ties."""
    rng = random.Random(seed)
    pages = [str(number * 7919) for number in range(-10, 50)]
    return [
        event(START + rng.randrange(20), rng.choice(pages), rng.randrange(100), country=rng.choice(["", "1", "SE"]))
        for _ in range(count)
    ]


def load_game_scores(table, path):
    """Sends the file as it is, and has Arrow read it for DuckDB."""
    options = {"recordReader.prop.header": ",".join(GAME_COLUMNS)}
    table.upload(path.name, path.read_bytes(), options=options).json()
    rows = pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(column_names=GAME_COLUMNS)).to_pylist()
    if "partial" in path.name:
        rows = [row | {"game": [row["game"]]} for row in rows]
    table.loaded.append(to_arrow(table.schema, rows))


def test_game_scores_keep_each_players_newest_row_and_obey_deletes(keyed_table, public_data, tmp_path):
    folder = public_data / "pinot" / "gameScores"
    schema = json.loads((folder / "upsert_table_test.schema").read_text())
    table = keyed_table(schema, upsertConfig={"mode": "FULL", "deleteRecordColumn": "deleted"})
    expected = f"FROM ({newest('playerId', 'timestampInEpoch')}) WHERE NOT deleted"
    for name in ("gameScores_large.csv", "gameScores.csv"):
        load_game_scores(table, folder / name)
        table.assert_live(tmp_path, expected)

    def score(player, deleted, time):
        return dict(zip(GAME_COLUMNS, (player, "Ann", "chess", 1.5, time, deleted), strict=True))

    table.load([score(100, True, START), score(101, True, 1_500_000_000_000), score(102, True, START)])
    table.load([score(100, False, START - 1), score(102, False, START)])
    table.assert_live(tmp_path, expected)
    assert table.live(tmp_path, "playerId") == [(101,), (102,)]


def test_game_scores_are_merged_by_a_partial_upsert(keyed_table, public_data, tmp_path):
    folder = public_data / "pinot" / "gameScores"
    schema = json.loads((folder / "partial_upsert_table_test.schema").read_text())
    next(field for field in schema["dimensionFieldSpecs"] if field["name"] == "game")["singleValueField"] = False
    strategies = {"game": "UNION", "score": "MAX", "name": "IGNORE"}
    table = keyed_table(
        schema,
        upsertConfig={"mode": "PARTIAL", "deleteRecordColumn": "deleted", "partialUpsertStrategies": strategies},
        tableIndexConfig={"nullHandlingEnabled": True},
    )
    load_game_scores(table, folder / "gameScores_partial_upsert.csv")
    table.assert_live(
        tmp_path,
        """WITH winners AS (FROM inputs QUALIFY timestampInEpoch =
                                max(timestampInEpoch) OVER (PARTITION BY playerId ORDER BY arrival))
           SELECT playerId, arg_min(name, arrival) AS name, list_sort(list_distinct(flatten(list(game)))) AS game,
                  max(score) AS score, max(timestampInEpoch) AS timestampInEpoch, false AS deleted
           FROM winners GROUP BY playerId""",
    )


def test_dedup_keeps_the_first_row_of_each_key(keyed_table, public_data, tmp_path):
    folder = public_data / "pinot" / "dedup"
    table = keyed_table(json.loads((folder / "dedupIngestionTestSchema.schema").read_text()), dedupConfig={})
    with (folder / "dedupIngestionTestData.avro").open("rb") as file:
        table.loaded.append(to_arrow(table.schema, list(fastavro.reader(file))))
    for kept in (5, 0):
        reply = table.upload("rows.parquet", file_bytes(table.loaded[0])).json()
        assert reply["rows"] == kept
        assert reply["warnings"] == [f"rows.parquet: dedup left out {10 - kept} row(s) whose keys had come before"]
        table.assert_live(tmp_path, newest("id", "-arrival"))


def java_hash(values, start):
    for value in values:
        start = (start * 31 + value + 2**31) % 2**32 - 2**31
    return abs(start)


# Each function's hash of some keys. Those of Murmur are from Kafka's own tests, and those of Murmur3 from SMHasher's.
HASHES = {
    "Modulo": {"12": 12, "-7": -7, "1000003": 1000003},
    "Murmur": {"21": -973932308 & 0x7FFFFFFF, "foobar": -790332482 & 0x7FFFFFFF, "abc": 479470107},
    "Murmur3": {"The quick brown fox jumps over the lazy dog": 0x2E4FF723, "hello": 0x248BFA47, "foo": 0x76A5C420},
    "HashCode": {key: java_hash(map(ord, key), 0) for key in ("hello", "checkout", "søk")},
    "ByteArray": {key: java_hash(key.encode(), 1) for key in ("hello", "checkout", "cart")},
}


@pytest.mark.parametrize("function", HASHES)
def test_each_key_is_resolved_in_the_partition_that_its_function_gives(keyed_table, tmp_path, function):
    partitioning = {"columnPartitionMap": {"page": {"functionName": function, "numPartitions": 11}}}
    table = keyed_table(upsertConfig={}, tableIndexConfig={"segmentPartitionConfig": partitioning})
    known = [event(START + 10, page) for page in HASHES[function]]
    table.load(known + updates(1))
    table.load(updates(2) + known, "csv")
    table.assert_live(tmp_path, newest("page", "ts"))

    homes = {}
    for segment in table.segments():
        for page in pq.read_table(segment["uri"])["page"].to_pylist():
            assert homes.setdefault(page, segment["partition"]) == segment["partition"]
    assert {page: homes[page] for page in HASHES[function]} == {key: n % 11 for key, n in HASHES[function].items()}
    counts = {str(partition): list(homes.values()).count(partition) for partition in homes.values()}
    assert table.key_count()["partitions"] == counts


def test_a_composite_key_is_all_of_its_columns(keyed_table, tmp_path):
    table = keyed_table({"primaryKeyColumns": ["page", "country"]}, upsertConfig={})
    table.load([*updates(1), event(START, "ab", country="c"), event(START, "a", country="bc")])
    table.load(updates(2))
    table.assert_live(tmp_path, newest("page, country", "ts"))


def versioned_table(keyed_table, **upsert):
    """The column `clicks` orders a page's rows, and the country "true" deletes it."""
    return keyed_table(upsertConfig={"comparisonColumns": ["clicks"], "deleteRecordColumn": "country", **upsert})


def put(page, version, revenue=0.0):
    return event(START, page, version, revenue=revenue)


def delete(page, version):
    return event(START, page, version, country="true")


def test_a_baseline_loses_to_any_record_whenever_it_arrives(keyed_table, tmp_path):
    table = versioned_table(keyed_table)
    table.load([put("early", -5, 1), put("late", None, 2), put("twice", None, 3), delete("gone", -5)])
    table.load([put(page, None, 4) for page in ("early", "twice", "gone")] + [put("late", -5, 5)])
    assert table.live(tmp_path, "page", "revenue") == [("early", 1), ("late", 5), ("twice", 4)]


def test_a_delete_keeps_older_rows_out_until_its_ttl_has_passed(keyed_table, tmp_path):
    table = versioned_table(keyed_table)
    table.load([delete("old", 10), delete("edge", 90), put("baseline", None), put("clock", 100)])
    table.config["upsertConfig"]["deletedKeysTTL"] = 10
    table.save_config().json()
    late = [put("old", 5), put("edge", 5)]
    table.load(late)
    assert table.live(tmp_path, "page") == [("baseline",), ("clock",)]
    table.load(late)
    assert table.live(tmp_path, "page") == [("baseline",), ("clock",), ("old",)]


def test_rows_out_of_order_can_be_dropped(keyed_table):
    table = versioned_table(keyed_table, dropOutOfOrderRecord=True)
    reply = table.upload("a.parquet", file_bytes(to_arrow(table.schema, [put("a", 2), put("a", 1), put("a", 3)])))
    assert "dropOutOfOrderRecord left out 1 row(s)" in reply.json()["warnings"][0]
    assert table.rows("clicks") == [(2,), (3,)]


def test_rows_out_of_order_can_be_marked(keyed_table):
    dimensions = [column("page", "STRING"), column("late", "BOOLEAN")]
    table = keyed_table({"dimensionFieldSpecs": dimensions}, upsertConfig={"outOfOrderRecordColumn": "late"})
    table.load([event(START + 2, late=True), event(START + 1), event(START + 3)])
    assert table.rows("ts", "late") == [(START + 1, True), (START + 2, False), (START + 3, False)]


def test_a_null_key_is_a_bad_row(keyed_table, tmp_path):
    table = keyed_table(upsertConfig={})
    content = file_bytes(to_arrow(table.schema, [event(START, "a"), event(START, None)]))
    table.upload("a.parquet", content).assert_error(400, "a.parquet: row 2, column 'page'", "primary key")
    assert table.segments() == []
    table.config["ingestionConfig"] = {"continueOnError": True}
    table.save_config().json()
    assert "row 2, column 'page'" in table.upload("a.parquet", content).json()["warnings"][0]
    assert table.live(tmp_path, "page") == [("a",)]


@pytest.mark.parametrize("block", ["upsertConfig", "dedupConfig"])
def test_metadata_ttl_is_refused_by_name(api, table_name, block):
    api.post("/schemas", make_schema(table_name, primaryKeyColumns=["page"]))
    config = make_config(table_name, tableType="REALTIME", **{block: {"metadataTTL": 60}})
    api.request("POST", "/tables", config).assert_error(400, "metadataTTL")


# A row that is applied twice, or to an entry that is out of date, changes the sum.
SUMS = {
    "upsertConfig": {"mode": "PARTIAL", "partialUpsertStrategies": {"clicks": "INCREMENT"}},
    "tableIndexConfig": {"nullHandlingEnabled": True},
}


def test_a_repeated_idempotency_key_applies_the_file_once(keyed_table, tmp_path):
    table = keyed_table(**SUMS)
    content = file_bytes(to_arrow(table.schema, [event(START, clicks=5)]))
    for key in ("first", "first", "second", "first"):
        table.upload("a.parquet", content, key=key).json()
    assert table.live(tmp_path, "clicks") == [(10,)]


def test_the_index_outlives_a_killed_minion_and_is_rebuilt_after_a_wipe(own_cluster, keyed_table, tmp_path):
    own_cluster.start_controller()
    minion = own_cluster.start_minion()
    table = keyed_table(host=own_cluster, **SUMS)

    def load_and_measure():
        """How many rebuilds the minion has made, and how many rows it has read for them."""
        table.load([event(START, str(page)) for page in range(100)])
        name = 'tamp_minion_key_index_{}_total{{table="' + table.name + '"}}'
        return tuple(minion.api.metrics()[name.format(figure)] for figure in ("rebuilds", "rows_read"))

    assert load_and_measure() == load_and_measure() == (0, 0)
    minion.kill()
    work_dir = own_cluster.folder / "minion-1"
    (own_cluster.folder / "minion-0").rename(work_dir)
    wait_until(lambda: not own_cluster.instance_id(minion), "its session ends")
    minion = own_cluster.start_minion()
    assert load_and_measure() == (0, 0)
    shutil.rmtree(work_dir)
    assert load_and_measure() == load_and_measure() == (1, 100)
    assert table.live(tmp_path, "clicks") == [(5,)] * 100


def test_a_column_that_was_dropped_and_compacted_away_does_not_come_back_from_the_index(keyed_table, tmp_path):
    table = keyed_table(
        upsertConfig={"mode": "PARTIAL"},
        tableIndexConfig={"nullHandlingEnabled": True},
        task={"taskTypeConfigsMap": {"UpsertCompactMergeTask": {"bufferTimePeriod": "0d"}}},
    )
    for page in "ab":
        table.upload("rows.csv", f"page,country,ts\n{page},secret,{START}\n".encode()).json()
    without = [field for field in table.schema["dimensionFieldSpecs"] if field["name"] != "country"]
    table.api.post("/schemas", table.schema | {"dimensionFieldSpecs": without}, force="true")
    task = table.api.post("/tasks/schedule", tableName=table.name)["UpsertCompactMergeTask"]
    assert table.api.wait_for_task(task) == "COMPLETED"
    table.api.post("/schemas", table.schema, force="true")
    table.upload("rows.csv", f"page,ts\na,{START + 1}\n".encode()).json()
    assert table.live(tmp_path, "page", "country") == [("a", None), ("b", None)]


def test_a_keys_max_length_cannot_change_over_rows(keyed_table):
    table = keyed_table(upsertConfig={})
    table.upload("rows.csv", f"page,ts\norder1,{START}\n".encode()).json()
    fields = [field | {"maxLength": 4} for field in table.schema["dimensionFieldSpecs"] if field["name"] == "page"]
    fields += [field for field in table.schema["dimensionFieldSpecs"] if field["name"] != "page"]
    reply = table.api.request("POST", "/schemas", table.schema | {"dimensionFieldSpecs": fields})
    assert reply.status == 400
    assert "maxLength" in reply.text


def test_rows_from_before_the_time_column_are_not_merged_into_a_segment_that_will_expire(new_table):
    upsert = {"comparisonColumns": ["clicks"]}
    task = {"taskTypeConfigsMap": {"UpsertCompactMergeTask": {"bufferTimePeriod": "0d"}}}
    table = new_table(schema={"primaryKeyColumns": ["page"]}, upsertConfig=upsert, task=task, segmentsConfig={})
    table.load([event(START, "old", 1)])
    table.config["segmentsConfig"] = {"timeColumnName": "ts"}
    table.save_config().json()
    table.load([event(START, "new", 1)])
    assert table.api.get(f"/tables/{table.name}/plan")["subtasks"] == []

"""Apache Pinot's own schemas and table configs, posted as they are but for the addresses in them."""

import json

from servers import free_port

# What docs/pinot.md lists as refused on purpose.
REFUSED = {
    "upsertMeetupRsvp_schema.json": "the function 'toSphericalGeography' is not supported",
    "upsertPartialMeetupRsvp_schema.json": "the function 'toSphericalGeography' is not supported",
    "dailySales_realtime_table_config.json": "aggregationConfigs is not supported",
}


def on_loopback(value, folder):
    """Brokers become a port that nothing listens on, and buckets a local folder."""
    if isinstance(value, list):
        return [on_loopback(each, folder) for each in value]
    if isinstance(value, dict):
        broker = {key: f"127.0.0.1:{free_port()}" for key in value if key.endswith(("broker.list", ".url"))}
        return {key: on_loopback(each, folder) for key, each in value.items() if ".fs." not in key} | broker
    return folder.as_uri() if isinstance(value, str) and value.startswith("s3://") else value


def test_each_is_accepted_or_refused_on_purpose(standalone, public_data, tmp_path):
    api = standalone.api
    files = sorted(path for path in (public_data / "pinot").rglob("*") if path.suffix in (".json", ".schema"))
    texts = {path.name: path.read_text() for path in files}
    schemas = {
        name: json.loads(text) for name, text in texts.items() if '"schemaName"' in text and '"tableName"' not in text
    }
    configs = {name: json.loads(text) for name, text in texts.items() if '"tableName"' in text}
    assert len(schemas) >= 12
    assert len(configs) >= 9

    for name, schema in schemas.items():
        if name in REFUSED:
            api.request("POST", "/schemas", schema).assert_error(400, REFUSED[name])
            # Without that one function the schema is good, so its table can be tried too.
            for field in schema["dimensionFieldSpecs"]:
                field.pop("transformFunction", None)
        api.post("/schemas", schema, force="true")

    for name, original in configs.items():
        config = on_loopback(original, tmp_path)
        if name in REFUSED:
            api.request("POST", "/tables", config).assert_error(400, REFUSED[name])
            continue
        assert api.post("/tables", config)["unrecognizedProperties"] == {}, name

"""SASL and TLS against a real broker. What it refuses is shown, is no outage, and gives no password away."""

import socketserver
import subprocess
import threading

import pytest
from confluent_kafka import admin

from api import wait_until
from health_server import metric, wait_for_status
from kafka import Kafka, results, stream_config, stream_parts
from servers import Server
from tables import make_config, make_schema
from test_stream_ingest import StreamTable, numbered

PASSWORD, WRONG_PASSWORD, STORE_PASSWORD = "right-hunter2", "wrong-hunter2", "store-hunter2"
PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required"
ROWS = numbered(0, 20)
TOPIC = "guarded"

TRUST = {"ssl.truststore.type": "PEM", "ssl.truststore.location": "{keys}/certificate.pem"}
IDENTITY = {"ssl.keystore.type": "PEM", "ssl.keystore.location": "{keys}/both.pem"}
PKCS12 = {"ssl.keystore.location": "{keys}/both.p12", "ssl.keystore.password": STORE_PASSWORD}


def login(password, mechanism="PLAIN", user="ann"):
    module = PLAIN if mechanism == "PLAIN" else SCRAM
    return {"sasl.mechanism": mechanism, "sasl.jaas.config": f'{module} username="{user}" password="{password}";'}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """One certificate serves as the authority, the broker's and the client's. It names 127.0.0.1 alone."""
    folder = tmp_path_factory.mktemp("keys")

    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    openssl(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=tamp "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    )
    (folder / "both.pem").write_text((folder / "key.pem").read_text() + (folder / "certificate.pem").read_text())
    openssl(f"pkcs12 -export -in both.pem -out both.p12 -passout pass:{STORE_PASSWORD}")
    return folder


@pytest.fixture(scope="module")
def broker(keys, tmp_path_factory):
    properties = {key: value.format(keys=keys) for key, value in (TRUST | IDENTITY).items()}
    properties["listener.name.ssl.ssl.client.auth"] = "required"
    properties["sasl.enabled.mechanisms"] = "PLAIN,SCRAM-SHA-512"
    properties["authorizer.class.name"] = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
    properties["super.users"] = "User:ANONYMOUS;User:ann;User:CN=tamp"
    users = f'user_ann="{PASSWORD}" user_bob="{PASSWORD}"'
    for listener in ("sasl_plaintext", "sasl_ssl"):
        properties[f"listener.name.{listener}.plain.sasl.jaas.config"] = f"{PLAIN} {users};"
        properties[f"listener.name.{listener}.scram-sha-512.sasl.jaas.config"] = f"{SCRAM};"
    server = Kafka(tmp_path_factory.mktemp("kafka"), properties, listeners=["SSL", "SASL_PLAINTEXT", "SASL_SSL"])
    scram = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
    credential = admin.UserScramCredentialUpsertion("ann", scram, PASSWORD.encode())
    results(server.admin.alter_user_scram_credentials([credential]))
    server.create_topic(TOPIC)
    server.produce(TOPIC, ROWS)
    yield server
    server.kill()


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("standalone")
    server = Server(folder / "standalone.log", "standalone", "--data-dir", folder / "data", "--log-level", "debug")
    yield server
    assert server.stop() == 0


@pytest.fixture
def guarded_table(host, broker, keys, table_name):
    """Makes a table that reads through a listener, by default with that listener's protocol."""

    def make(listener, settings, host_name="127.0.0.1"):
        address = broker.addresses[listener].replace("127.0.0.1", host_name)
        settings = {key: value.format(keys=keys) for key, value in ({"security.protocol": listener} | settings).items()}
        parts = stream_parts(stream_config(address, TOPIC, settings))
        return StreamTable(host, make_schema(table_name), make_config(table_name, **parts))

    yield make
    host.api.request("DELETE", f"/tables/{table_name}_REALTIME")
    assert "hunter2" not in host.log()


def stream_of(table):
    [stream] = table.config["ingestionConfig"]["streamIngestionConfig"]["streamConfigMaps"]
    return stream


def assert_refused(table, cause):
    errors = str(wait_until(lambda: table.api.get(f"/tables/{table.name}/pauseStatus")["errors"], "it is refused"))
    assert cause in errors
    assert "hunter2" not in errors
    wait_for_status(table.api, stream_of(table)["stream.kafka.broker.list"], "HEALTHY")
    assert metric(table.api, "tamp_health_transitions_total", to="UNHEALTHY") == 0
    assert table.segments() == []


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("SASL_PLAINTEXT", {"sasl.mechanisms": "PLAIN", "sasl.username": "ann", "sasl.password": PASSWORD}),
        ("SASL_SSL", TRUST | login(PASSWORD, "SCRAM-SHA-512")),
        ("SSL", TRUST | IDENTITY),
        ("SSL", TRUST | PKCS12),
    ],
    ids=["plain", "scram over tls", "pem certificate", "pkcs12 certificate"],
)
def test_records_arrive_through_a_guarded_listener(guarded_table, listener, settings):
    table = guarded_table(listener, settings)
    table.wait_for_offsets(len(ROWS))
    table.assert_has(ROWS)


def test_a_wrong_password_is_shown_and_correcting_it_is_enough(guarded_table, host):
    table = guarded_table("SASL_PLAINTEXT", login(WRONG_PASSWORD))
    assert_refused(table, "Invalid username or password")
    assert "librdkafka FAIL" in host.log()
    stream_of(table).update(login(PASSWORD))
    table.save_config().json()
    table.wait_for_offsets(len(ROWS))
    table.assert_has(ROWS)


@pytest.mark.parametrize(
    ("listener", "settings", "cause"),
    [
        ("SASL_PLAINTEXT", {"security.protocol": "PLAINTEXT"}, "might require SASL"),
        ("SSL", {"security.protocol": "PLAINTEXT"}, "security.protocol does not match"),
        ("SASL_PLAINTEXT", login(PASSWORD, user="bob"), "authorization failed"),
        ("SSL", IDENTITY, "certificate verify failed"),
        ("SSL", TRUST, "alert"),
        ("SSL", TRUST | PKCS12 | {"ssl.keystore.password": WRONG_PASSWORD}, "ssl.keystore.location"),
    ],
    ids=["no login", "no tls", "no rights", "unknown authority", "no client certificate", "wrong store password"],
)
def test_a_refusal_is_shown_and_is_no_outage(guarded_table, listener, settings, cause):
    assert_refused(guarded_table(listener, settings), cause)


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
def test_a_proxy_that_hangs_up_on_every_protocol_is_an_outage(new_table, protocol):
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_address[1]}"
        table = new_table(**stream_parts(stream_config(address, TOPIC, {"security.protocol": protocol})))
        assert "no broker answers" in wait_for_status(table.api, address, "UNHEALTHY")["reason"]
        table.api.delete(f"/tables/{table.name}")
        proxy.shutdown()


def test_the_brokers_name_is_verified_unless_that_is_turned_off(guarded_table):
    table = guarded_table("SSL", TRUST | IDENTITY, host_name="localhost")
    assert_refused(table, "certificate verify failed")
    stream_of(table)["ssl.endpoint.identification.algorithm"] = ""
    table.save_config().json()
    table.wait_for_offsets(len(ROWS))


@pytest.mark.parametrize(
    ("key", "cause"),
    [("sasl.kerberos.kinit.cmd", "is not allowed"), ("ssl.truststore.location", "keytool"), ("sasl.jaas.config", "")],
)
def test_bad_client_settings_are_refused_with_the_table(host, broker, table_name, key, cause):
    host.api.post("/schemas", make_schema(table_name))
    config = make_config(table_name, **stream_parts(broker.stream_config(TOPIC, {key: "hunter2.jks"})))
    reply = host.api.request("POST", "/tables", config)
    reply.assert_error(400, key.removesuffix(".location"), cause)
    assert "hunter2" not in reply.text + host.log()

"""The ways to get Tamp onto a machine: the tarball, the .deb, `cmake --install`, a clone, and the compose file."""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pyarrow as pa
import pytest

from api import Api
from containers import ENTRYPOINT, Container, loopback_addresses
from plugin_builds import HIDE_CHECKOUT, build_example, build_plugin, without_checkout
from programs import output_of, run
from servers import ENV, ROOT, TAMP, Process, Server, free_port
from tables import DAILY_SUMS, Table, assert_same_rows, daily_rollup, make_config, make_schema

OF_THE_SYSTEM = {"libc", "libm", "libdl", "librt", "libpthread", "libresolv", "libgcc_s", "libstdc++"}
OF_THE_SYSTEM |= {"libssl", "libcrypto"}


def assert_runs_quickstart(folder, command, examples):
    """Runs the quickstart's job, with `command` in place of `tamp`."""
    shutil.copytree(examples, folder / "examples")
    (folder / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts" / "quickstart.py", folder / "scripts")
    tamp = folder / "tamp"
    tamp.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    tamp.chmod(0o755)
    env = ENV | {"TAMP_BINARY": str(tamp), "TMPDIR": str(folder)}
    arguments = [sys.executable, script, "--port", "0", "--exit"]
    result = subprocess.run(arguments, cwd=folder, env=env, capture_output=True, text=True, check=False, timeout=300)
    assert "The totals match." in result.stdout, result.stdout + result.stderr
    assert result.returncode == 0


def assert_loads_example(command, plugins, tmp_path):
    """`command` stands for `tamp`."""
    flags = ["--data-dir", tmp_path / "data", "--plugin-dir", plugins]
    server = Server(tmp_path / "standalone.log", *command[1:], "standalone", *flags, program=command[0])
    assert "loaded BlankColumnsTask" in server.log()
    assert server.stop() == 0


@pytest.fixture
def debian(packages, tmp_path):
    """Runs commands on a throwaway copy of this system, which lacks the checkout. `root` is its / from outside."""
    if os.geteuid() != 0:
        pytest.skip("installing a .deb takes root")
    layers = tmp_path / "layers"
    layers.mkdir()
    script = [f"mount -t tmpfs none {layers}"]
    for name in ("usr", "etc", "var"):
        options = f"lowerdir=/{name},upperdir={layers}/{name},workdir={layers}/{name}-work"
        script += [f"mkdir {layers}/{name} {layers}/{name}-work", f"mount -t overlay none -o {options} /{name}"]
    # The package's scripts must not find a running systemd.
    script += ["mount -t tmpfs none /run", HIDE_CHECKOUT, "echo ready", "exec sleep infinity"]
    holder = Process(["unshare", "--mount", "sh", "-c", " && ".join(script)], tmp_path / "holder.log")
    holder.wait_until(lambda: "ready" in holder.log(), "the copy is mounted")
    enter = ["nsenter", "--target", holder.child.pid, "--mount"]
    system = SimpleNamespace(enter=enter, root=f"/proc/{holder.child.pid}/root")
    system.run = lambda *command: output_of(*enter, *command)
    [deb] = packages.glob("tamp_*.deb")
    system.run("dpkg", "--install", deb)
    yield system
    holder.kill()


def test_the_tarball_runs_the_quickstart_anywhere(unpacked_tarball, tmp_path):
    program = unpacked_tarball / "bin" / "tamp"
    assert_runs_quickstart(tmp_path, without_checkout(program), unpacked_tarball / "share/tamp/examples")

    libraries = re.findall(r"(\S+)\.so\S* => (.*) \(", output_of("ldd", program))
    assert {name for name, path in libraries if not path.startswith(str(unpacked_tarball))} <= OF_THE_SYSTEM
    licenses = {path.name for path in (unpacked_tarball / "share/doc/tamp/licenses").iterdir()}
    assert {"arrow", "librdkafka1", "libzookeeper-mt2"} <= licenses


def test_the_deb_runs_the_quickstart(debian, tmp_path):
    command = [*debian.enter, f"--wd={tmp_path}", "/usr/bin/tamp"]
    assert_runs_quickstart(tmp_path, command, f"{debian.root}/usr/share/tamp/examples")
    depends = debian.run("dpkg-query", "--show", "--showformat=${Depends}", "tamp")
    assert {"librdkafka1", "libzookeeper-mt2", "tzdata"} <= set(re.findall(r"[^ ,]+", depends))


def test_the_deb_builds_and_loads_a_plugin(debian, tmp_path):
    source = shutil.copytree(f"{debian.root}/usr/share/tamp/examples/plugin", tmp_path / "plugin")
    assert_loads_example([*debian.enter, "/usr/bin/tamp"], build_plugin(source, [*debian.enter, "cmake"]), tmp_path)


def test_the_units_start_servers_and_a_purge_keeps_their_data(debian, zookeeper, tmp_path):
    for role in ("standalone", "controller", "minion"):
        unit = configparser.ConfigParser()
        assert unit.read(f"{debian.root}/usr/lib/systemd/system/tamp-{role}.service")
        user, port = unit["Service"]["User"], free_port()
        command = ["setpriv", "--reuid", user, "--regid", user, "--clear-groups", "--pdeathsig", "KILL"]
        env = {"TAMP_PORT": str(port)} | ({} if role == "standalone" else {"TAMP_ZK": f"{zookeeper.address}/units"})
        server = Process([*debian.enter, *command, *unit["Service"]["ExecStart"].split()], tmp_path / role, env)
        server.wait_until(Api(f"http://127.0.0.1:{port}").is_healthy, f"the {role} is healthy")
        if role == "controller":
            controller = server  # The minion needs it.
        else:
            assert server.stop() == 0
    assert controller.stop() == 0

    debian.run("dpkg", "--purge", "tamp")
    assert not os.path.exists(f"{debian.root}/etc/tamp")
    assert set(os.listdir(f"{debian.root}/var/lib/tamp")) == {"standalone", "deep-store", "minion"}


def test_cmake_installs_under_any_prefix(tmp_path):
    output_of("cmake", "--install", TAMP.parent, "--prefix", tmp_path)
    assert output_of(*without_checkout(tmp_path / "bin" / "tamp"), "--version") == output_of(TAMP, "--version")
    assert_loads_example(without_checkout(tmp_path / "bin" / "tamp"), build_example(tmp_path, tmp_path), tmp_path)


def test_a_fresh_clone_runs_the_quickstart(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no Git checkout")
    output_of("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    quickstart = tmp_path / "clone" / "scripts" / "quickstart"
    assert "The totals match." in output_of(quickstart, "--port", 0, "--exit", env={"TMPDIR": tmp_path}, timeout=1800)


def test_the_compose_files_servers_merge(unpacked_tarball, zookeeper, tmp_path):
    describe = ["docker-compose", "--file", ROOT / "compose.yaml", "config", "--format", "json"]
    assert "TAMP_TOKEN" in run(*describe).stderr
    services = json.loads(output_of(*describe, env={"TAMP_TOKEN": "token-of-test"}))["services"]
    addresses = dict(zip(("controller", "minion"), loopback_addresses(), strict=False))

    def start(name):
        service, mounts = services[name], {}
        for volume in service["volumes"] + [{"target": path} for path in service["tmpfs"]]:
            mounts[volume["target"]] = (tmp_path / volume.get("source", name + volume["target"]), False)
            mounts[volume["target"]][0].mkdir(parents=True, exist_ok=True)
        env = service["environment"] | {"TAMP_ZK": f"{zookeeper.address}/compose", "TAMP_HOST": addresses[name]}
        command = ENTRYPOINT + service["command"]
        where = {"hosts": addresses.items(), "address": addresses[name]}
        return Container(tmp_path / name, unpacked_tarball, command, env=env, mounts=mounts, **where)

    servers = [start("minion"), start("controller")]
    api = Api(f"http://{addresses['controller']}:{services['controller']['ports'][0]['target']}", "token-of-test")
    servers[1].wait_until(lambda: api.is_healthy() and api.get("/instances")["instances"], "the minion has joined")
    table = Table(SimpleNamespace(api=api), make_schema("clicks"), make_config("clicks", daily_rollup()))
    table.load_days([3])
    assert table.merge()
    files = [tmp_path / "tables" / file.relative_to("/var/lib/tamp") for file in table.files()]
    assert_same_rows(files, DAILY_SUMS, pa.concat_tables(table.loaded))
    assert [server.stop() for server in servers] == [0, 0]


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["ta"], ["table", "task"]),
        (["fleet", ""], ["drain", "enable", "list"]),
        (["minion", "--slots", "2", "--w"], ["--work-dir"]),
    ],
)
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_shells_complete_commands_and_flags(unpacked_tarball, tmp_path, shell, words, offered):
    share, line = unpacked_tarball / "share", shlex.join(["tamp", *words])
    scripts = {
        "bash": f"""source '{share}/bash-completion/completions/tamp'
            COMP_WORDS=({line}) COMP_CWORD={len(words)}; _tamp; printf '%s\\n' "${{COMPREPLY[@]}}" """,
        "zsh": f"""_describe() {{ print -l -- ${{(P)2}} }}; fpath=('{share}/zsh/vendor-completions'); autoload _tamp
            words=({line}); CURRENT={len(words) + 1}; _tamp""",
        "fish": f"source '{share}/fish/vendor_completions.d/tamp.fish'; complete -C 'tamp {' '.join(words)}'",
    }
    env = {"PATH": f"{unpacked_tarball}/bin:{ENV['PATH']}", "HOME": tmp_path}
    assert re.findall(r"^[-a-z]+", output_of(shell, "-c", scripts[shell], env=env), re.M) == offered

"""Tamp and ZooKeeper as processes on loopback."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
from pathlib import Path

from api import Api, wait_until

ROOT = Path(__file__).resolve().parents[2]
TAMP = Path(os.environ.get("TAMP_BINARY", ROOT / "build" / "tamp")).resolve()
# With one more task type, whose subtasks hang and crash to order: see tests/drill.
DRILL = TAMP.parent / "tests" / "tamp_drill"
PUBLIC_DATA = Path(os.environ.get("TAMP_TEST_DATA", ROOT.parent / "shared" / "data"))

# Any TAMP_* variable of the developer's would set a flag, and the AWS settings would lead to a real account.
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("TAMP_", "AWS_", "MINIO_"))}
ENV |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}


def run_tamp(*args, env=None, **options):
    """Runs one command to its end, and returns it with its output as text."""
    options = {"capture_output": True, "text": True, "timeout": 120, "stdin": subprocess.DEVNULL} | options
    return subprocess.run([TAMP, *map(str, args)], env=ENV | (env or {}), check=False, **options)


def assert_within_memory(peak_kib, limit):
    """A sanitizer's own memory is no part of the limit, so such a build is not held to it."""
    if b"libasan" not in TAMP.read_bytes():
        assert peak_kib << 10 <= limit


class Cli:
    def __init__(self, url, env=None):
        self.env = {"TAMP_CONTROLLER": url} | (env or {})

    def run(self, *args, **options):
        return run_tamp(*args, env=self.env, **options)

    def text(self, *args, **options):
        result = self.run(*args, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *args):
        return json.loads(self.text(*args, "--json"))

    def fails(self, *args, naming):
        result = self.run(*args)
        assert result.returncode == 1, result.stdout + result.stderr
        for cause in naming:
            assert cause in result.stderr
        return result

    def on_terminal(self, *args, typed=""):
        """Returns the exit code and all that the terminal was sent."""
        ours, theirs = pty.openpty()
        os.write(ours, typed.encode())
        env = ENV | self.env | {"TERM": "xterm"}
        shown = b""
        with subprocess.Popen([TAMP, *map(str, args)], stdin=theirs, stdout=theirs, stderr=theirs, env=env) as child:
            os.close(theirs)
            try:
                while block := os.read(ours, 4096):
                    shown += block
            except OSError:  # How Linux says that the other end has closed.
                pass
        os.close(ours)
        return child.returncode, shown.decode()


given_ports = set()


def free_port():
    """Never the same twice: the kernel may offer a port again until its server has bound it."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in given_ports:
            given_ports.add(port)
            return port


class Process:
    """A child whose output goes to a file. It does not outlive pytest, even if that is killed."""

    def __init__(self, command, log_path, env=None):
        self.log_path = log_path
        log_path.parent.mkdir(parents=True, exist_ok=True)
        with log_path.open("wb") as log:
            command = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
            env = ENV | (env or {})
            self.child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def is_running(self):
        return self.child.poll() is None

    def wait_until(self, condition, what, timeout=60):
        def checked():
            assert self.is_running(), f"it exited with {self.child.returncode} before {what}:\n{self.log()}"
            return condition()

        return wait_until(checked, what, timeout)

    def freeze(self):
        self.child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)

    def kill(self):
        self.child.kill()
        self.child.wait()

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit code."""
        self.thaw()
        self.child.send_signal(signal_number)
        try:
            return self.child.wait(30)
        finally:
            self.kill()


class ZooKeeper(Process):
    """A member of an ensemble is given its `peers`, as scripts/service takes them, and is not waited for."""

    def __init__(self, folder, port=None, peers=""):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        command = [ROOT / "scripts" / "service", "zookeeper", self.port, folder]
        super().__init__(command, folder / "zookeeper.log", {"ZOOKEEPER_PEERS": peers})
        if not peers:
            self.wait_until(self.is_serving, "ZooKeeper serves", timeout=300)

    def ask(self, word):
        """The answer to one of its four-letter commands."""
        with socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
            connection.sendall(word.encode())
            return connection.makefile("rb").read().decode()

    def is_serving(self):
        try:
            return "Mode:" in self.ask("srvr")
        except OSError:
            return False


class Server(Process):
    """A standalone, controller or minion on a free port. It is healthy by the time that it is constructed."""

    def __init__(self, log_path, *args, env=None, program=TAMP, connect=Api):
        super().__init__([program, *args, "--port", 0], log_path, env)
        bound = self.wait_until(lambda: re.search(r'Listening on (\S+:(\d+))["\n]', self.log()), "it is bound")
        self.url, self.port = bound[1], int(bound[2])
        self.api = connect(self.url)
        self.wait_until(self.api.is_healthy, "it is healthy")


def start_standalone(folder):
    return Server(folder / "standalone.log", "standalone", "--data-dir", folder / "data")


class Cluster:
    """Controllers and minions under one ZooKeeper root. `url` and `api` are the first live controller's.

    `deep_store` is a folder unless a URI is given. `env` goes to every server, and is what a command needs to reach it.
    """

    def __init__(self, zookeeper, folder, session_timeout="20s", deep_store=None, env=None):
        self.folder = folder
        self.deep_store = deep_store or folder / "deep-store"
        self.env = env or {}
        self.options = {}  # For each Server.
        self.flags = ["--zk", f"{zookeeper.address}/{folder.name}", "--zk-session-timeout", session_timeout]
        self.controllers = []
        self.minions = []

    @property
    def controller(self):
        return next(controller for controller in self.controllers if controller.is_running())

    @property
    def url(self):
        return self.controller.url

    @property
    def api(self):
        return self.controller.api

    def start_controller(self):
        log_path = self.folder / f"controller-{len(self.controllers)}.log"
        flags = [*self.flags, "--deep-store", self.deep_store]
        self.controllers.append(Server(log_path, "controller", *flags, env=self.env, **self.options))
        return self.controllers[-1]

    def start_minion(self, *flags):
        work_dir = self.folder / f"minion-{len(self.minions)}"
        minion = Server(
            work_dir.with_suffix(".log"),
            "minion",
            *self.flags,
            "--work-dir",
            work_dir,
            *flags,
            env=self.env,
            **self.options,
        )
        self.minions.append(minion)
        minion.wait_until(lambda: self.instance_id(minion), "the controller knows the minion")
        return minion

    def instance_id(self, minion):
        """None while the minion is not online."""
        for status in self.api.get("/minions/status")["minionStatus"]:
            if int(status["port"]) == minion.port and status["status"] == "ONLINE":
                return status["instanceId"]
        return None

    def stop(self):
        """Returns the exit codes of the servers that were still running."""
        return [server.stop() for server in self.minions + self.controllers if server.is_running()]

"""Stands in for a container engine: bubblewrap gives a process a read-only root with only its own files in it."""

import contextlib
import json
import os
import random
import re
import signal
from pathlib import Path

from servers import ROOT, Process

DOCKERFILE = (ROOT / "Dockerfile").read_text()
ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.M)[1])
USER = int(re.search(r"^USER (\d+)", DOCKERFILE, re.M)[1])

# What the official image's script does, with Debian's server, and on the container's own address.
ZOOKEEPER_SCRIPT = """#!/bin/sh
set -e
test "$1" = start-foreground
{ cat "$2"; echo "clientPortAddress=$(hostname -i)"; } >/tmp/zoo.cfg
exec java "-Xmx${ZK_SERVER_HEAP}m" -XX:+UseSerialGC -XX:TieredStopAtLevel=1 $SERVER_JVMFLAGS \\
  -Dzookeeper.jmx.log4j.disable=true -cp /usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar \\
  org.apache.zookeeper.server.quorum.QuorumPeerMain /tmp/zoo.cfg
"""


def zookeeper_image(folder):
    script = folder / "bin" / "zkServer.sh"
    script.parent.mkdir(parents=True)
    script.write_text(ZOOKEEPER_SCRIPT)
    script.chmod(0o755)
    return folder


def loopback_addresses():
    """Each container gets its own, so that all can listen on their usual ports."""
    prefix = f"127.{random.SystemRandom().randrange(1, 255)}.{random.SystemRandom().randrange(255)}"
    return (f"{prefix}.{number}" for number in range(1, 255))


class Container(Process):
    """`image` is a folder with bin/ in it. `hosts` is pairs of a name and an address, and `mounts` has, for each
    path inside, the folder outside and whether it is read-only. The process has no variable but `env`, and is PID 1."""

    def __init__(self, folder, image, command, *, env, mounts, hosts, address, user=USER):
        folder.mkdir(parents=True, exist_ok=True)
        self.address = address
        self.hosts_file = folder / "hosts"
        self.set_hosts(hosts)
        (folder / "host.conf").write_text("multi on\n")
        self.sandbox = ["bwrap", "--unshare-user", "--uid", user, "--gid", user, "--unshare-pid", "--as-pid-1"]
        self.sandbox += ["--unshare-uts", "--hostname", "container", "--die-with-parent", "--clearenv"]
        self.sandbox += ["--proc", "/proc", "--dev", "/dev", "--chdir", "/", "--ro-bind", image, "/image"]
        for path in ("/usr", "/etc", "/bin", "/lib", "/lib64"):
            self.sandbox += ["--ro-bind-try", path, path]
        for name in ("hosts", "host.conf"):
            self.sandbox += ["--ro-bind", folder / name, f"/etc/{name}"]
        for path, (source, read_only) in mounts.items():
            self.sandbox += ["--ro-bind" if read_only else "--bind", source, path]
        for name, value in ({"PATH": "/image/bin:/usr/bin", "AWS_EC2_METADATA_DISABLED": "true"} | env).items():
            self.sandbox += ["--setenv", name, value]
        self.sandbox += ["--remount-ro", "/"]
        super().__init__([*self.sandbox, *command], folder / "log")

    def set_hosts(self, hosts):
        own = [("localhost", self.address), ("container", self.address)]
        self.hosts_file.write_text("".join(f"{address} {name}\n" for name, address in [*own, *hosts]))

    def send(self, number):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for pid in Path(f"/proc/{self.child.pid}/task/{self.child.pid}/children").read_text().split():
                os.kill(int(pid), number)

    def freeze(self):
        self.send(signal.SIGSTOP)

    def thaw(self):
        self.send(signal.SIGCONT)

    def stop(self, signal_number=signal.SIGTERM):
        self.thaw()
        self.send(signal_number)
        try:
            return self.child.wait(60)
        finally:
            self.kill()

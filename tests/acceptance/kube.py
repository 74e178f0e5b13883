"""A real kube-apiserver and etcd on loopback, and releases of the chart in it. Nothing here runs a pod."""

import base64
import itertools
import json
import ssl

import yaml

from api import Api
from programs import output_of, program, run
from servers import ROOT, Process, free_port

CHART = ROOT / "helm"
TOKEN = "testtoken"

# Each kind that the chart makes, and where the API lists it.
KINDS = {
    "ConfigMap": ("v1", "configmaps"),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims"),
    "Secret": ("v1", "secrets"),
    "Service": ("v1", "services"),
    "ServiceAccount": ("v1", "serviceaccounts"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "Job": ("batch/v1", "jobs"),
    "HorizontalPodAutoscaler": ("autoscaling/v2", "horizontalpodautoscalers"),
    "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets"),
    "Ingress": ("networking.k8s.io/v1", "ingresses"),
    "NetworkPolicy": ("networking.k8s.io/v1", "networkpolicies"),
}
# The server gets definitions of these that take any content.
CUSTOM_KINDS = {
    "ScaledObject": ("keda.sh/v1alpha1", "scaledobjects"),
    "ServiceMonitor": ("monitoring.coreos.com/v1", "servicemonitors"),
    "PrometheusRule": ("monitoring.coreos.com/v1", "prometheusrules"),
}

namespace_numbers = itertools.count()


def example_values(name):
    return yaml.safe_load((CHART / "examples" / f"{name}.yaml").read_text())


def try_render(values, release="tamp"):
    return run("helm", "template", release, CHART, "--namespace", "lake", "--values", "-", input=json.dumps(values))


def render(values, release="tamp"):
    """The objects, by kind and name."""
    result = try_render(values, release)
    assert result.returncode == 0, result.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(result.stdout) if each}


class ApiServer(Process):
    def __init__(self, folder):
        self.folder = folder
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        flags = {"data-dir": folder / "etcd", "listen-client-urls": client, "advertise-client-urls": client}
        flags |= {"listen-peer-urls": peer}
        self.etcd = Process([program("etcd"), *as_flags(flags)], folder / "etcd.log")

        port = free_port()
        url, key, authority = f"https://127.0.0.1:{port}", folder / "accounts.key", folder / "apiserver.crt"
        output_of("openssl", "genrsa", "-out", key, 2048)
        (folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
        flags = {"etcd-servers": client, "bind-address": "127.0.0.1", "advertise-address": "127.0.0.1"}
        flags |= {"secure-port": port, "endpoint-reconciler-type": "none", "cert-dir": folder}
        flags |= {"token-auth-file": folder / "tokens.csv", "authorization-mode": "RBAC"}
        flags |= {"service-cluster-ip-range": "10.0.0.0/24", "service-account-issuer": url}
        flags |= {"service-account-key-file": key, "service-account-signing-key-file": key}
        super().__init__([program("kube-apiserver"), *as_flags(flags)], folder / "apiserver.log")

        def is_ready():
            try:
                self.api = Api(url, TOKEN, ssl.create_default_context(cafile=authority))
                return self.api.request("GET", "/readyz").status == 200
            except OSError:
                return False

        self.wait_until(is_ready, "the API server is ready", timeout=180)
        self.write_kubeconfig(url, authority)
        for kind, (version, plural) in CUSTOM_KINDS.items():
            self.define(kind, *version.split("/"), plural)

    def write_kubeconfig(self, url, authority):
        config = {
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": str(authority)}}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.env = {"KUBECONFIG": str(self.folder / "kubeconfig"), "HOME": str(self.folder)}
        (self.folder / "kubeconfig").touch(0o600)
        (self.folder / "kubeconfig").write_text(json.dumps(config))

    def define(self, kind, group, version, plural):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
        spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
        definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        self.wait_until(
            lambda: self.api.request("GET", f"/apis/{group}/{version}/{plural}").status == 200, "it is served"
        )

    def create(self, path, body, **query):
        reply = self.api.request("POST", path, body, **query)
        assert reply.status == 201, reply.text

    def kill(self):
        super().kill()
        self.etcd.kill()


def as_flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


class Release:
    """A release named tamp, in a namespace of its own that admits only pods of the restricted standard."""

    def __init__(self, server):
        self.server, self.api = server, server.api
        self.namespace = f"lake{next(namespace_numbers)}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        server.create("/api/v1/namespaces", {"metadata": {"name": self.namespace, "labels": labels}})

    def helm(self, *args, **options):
        return run("helm", *args, "--namespace", self.namespace, env=self.server.env, **options)

    def try_apply(self, values, *flags):
        """Installs or upgrades."""
        return self.helm("upgrade", "--install", "tamp", CHART, "--values", "-", *flags, input=json.dumps(values))

    def apply(self, values, *flags):
        result = self.try_apply(values, *flags)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def uninstall(self):
        result = self.helm("uninstall", "tamp")
        assert result.returncode == 0, result.stderr

    def path(self, kind):
        version, plural = (KINDS | CUSTOM_KINDS)[kind]
        return f"/{'api' if version == 'v1' else 'apis'}/{version}/namespaces/{self.namespace}/{plural}"

    def get(self, kind, name):
        return self.api.get(f"{self.path(kind)}/{name}")

    def list(self, kind):
        return self.api.get(self.path(kind), labelSelector="app.kubernetes.io/instance=tamp")["items"]

    def objects(self):
        return {(kind, each["metadata"]["name"]) for kind in KINDS | CUSTOM_KINDS for each in self.list(kind)}

    def secret(self, name):
        return {key: base64.b64decode(text).decode() for key, text in self.get("Secret", name)["data"].items()}

    def add_secret(self, name, data):
        self.server.create(self.path("Secret"), {"metadata": {"name": name}, "stringData": data})

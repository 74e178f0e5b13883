"""Runs a release's StatefulSets and Jobs as the API server has them: their arguments, variables, files and probes."""

import math
import os
import re
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from api import Api, wait_until
from containers import ENTRYPOINT, Container, loopback_addresses, zookeeper_image


class Pod(Container):
    def __init__(self, node, name, template, claims=()):
        self.node, self.name, self.template = node, name, template
        self.spec = template["spec"]
        [self.container] = self.spec["containers"]
        self.folder = node.folder / "pods" / f"{name}-{len(node.started)}"
        env = self.variables()
        command = self.container.get("command", ENTRYPOINT) + self.container.get("args", [])
        volumes = {volume["name"]: self.prepare(volume) for volume in self.spec["volumes"]}
        volumes |= {claim: node.claim(f"{claim}-{name}") for claim in claims}
        super().__init__(
            self.folder,
            node.images[self.container["image"].split(":")[0]],
            [re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], word) for word in command],
            env=env,
            mounts={
                mount["mountPath"]: (volumes[mount["name"]], mount.get("readOnly", False))
                for mount in self.container["volumeMounts"]
            },
            hosts=node.hosts,
            address=node.address_of(name),
            user=self.spec["securityContext"]["runAsUser"],
        )
        node.started.append(self)

    def variables(self):
        release, env = self.node.release, {}
        for source in self.container.get("envFrom", []):
            env |= release.secret(source["secretRef"]["name"])
        for variable in self.container["env"]:
            match variable:
                case {"value": value}:
                    pass
                case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                    value = self.name
                case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                    value = self.node.address_of(self.name)
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    value = release.secret(name)[key]
                case {"valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}:
                    value = str(math.ceil(float(self.container["resources"]["limits"].get("cpu", os.cpu_count()))))
                case _:
                    raise AssertionError(f"this kind of variable is not emulated: {variable}")
            env[variable["name"]] = value
        return env

    def prepare(self, volume):
        """Returns the volume's folder."""
        release = self.node.release
        match volume:
            case {"persistentVolumeClaim": {"claimName": name}}:
                return self.node.claim(release.get("PersistentVolumeClaim", name)["metadata"]["name"])
            case {"configMap": {"name": name}}:
                files = release.get("ConfigMap", name)["data"]
            case {"secret": {"secretName": name, "items": items}}:
                files = {item["path"]: release.secret(name)[item["key"]] for item in items}
            case {"secret": {"secretName": name}}:
                files = release.secret(name)
            case {"emptyDir": _} | {"ephemeral": _}:
                files = {}
            case _:
                raise AssertionError(f"this kind of volume is not emulated: {volume}")
        folder = self.folder / volume["name"]
        folder.mkdir(parents=True)
        # As Kubernetes lays them out: links into a hidden folder.
        for name, text in files.items():
            (folder / "..data").mkdir(exist_ok=True)
            (folder / "..data" / name).write_text(text)
            (folder / name).symlink_to(f"..data/{name}")
        return folder

    def api(self, token=None):
        [port] = self.container["ports"]
        unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
        url = f"{port['name']}://{self.address}:{port['containerPort']}"
        return Api(url, token, unverified if port["name"] == "https" else None)

    def passes(self, probe):
        match self.container[f"{probe}Probe"]:
            case {"exec": {"command": command}}:
                command = [*map(str, self.sandbox), *command]
                return subprocess.run(command, capture_output=True, check=False, timeout=30).returncode == 0
            case {"httpGet": {"path": path, "port": port, "scheme": scheme}}:
                assert self.api().url == f"{scheme.lower()}://{self.address}:{port}"
                try:
                    return self.api().request("GET", path).status == 200
                except OSError:
                    return False
            case other:
                raise AssertionError(f"this kind of probe is not emulated: {other}")


class Node:
    def __init__(self, release, folder, tamp_image):
        self.release, self.folder = release, folder
        self.images = {"tamp": tamp_image, "zookeeper": zookeeper_image(folder / "zookeeper-image")}
        self.free_addresses, self.addresses = loopback_addresses(), {}
        self.hosts = []
        self.pods = {}  # Those of StatefulSets, by name.
        self.jobs = {}  # By the Job's uid.
        self.started = []

    def address_of(self, pod_name):
        if pod_name not in self.addresses:
            self.addresses[pod_name] = next(self.free_addresses)
        return self.addresses[pod_name]

    def claim(self, name):
        folder = self.folder / "claims" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def pods_of(self, component):
        return [pod for pod in self.pods.values() if pod.container["name"] == component]

    def names_for(self, wanted):
        """A Service's name leads straight to its pods."""
        for service in self.release.list("Service"):
            name = f"{service['metadata']['name']}.{self.release.namespace}.svc"
            for pod, spec in wanted.items():
                if service["spec"]["selector"].items() <= spec["template"]["metadata"]["labels"].items():
                    yield name, self.address_of(pod)
                    if spec["serviceName"] == service["metadata"]["name"] and service["spec"]["clusterIP"] == "None":
                        yield f"{pod}.{name}", self.address_of(pod)

    def run_stateful_sets(self):
        wanted = {
            f"{each['metadata']['name']}-{number}": each["spec"]
            for each in self.release.list("StatefulSet")
            for number in range(each["spec"]["replicas"])
        }
        self.hosts = list(self.names_for(wanted))
        for name, pod in list(self.pods.items()):
            assert pod.is_running(), pod.log()
            pod.set_hosts(self.hosts)
            if name not in wanted or pod.template != wanted[name]["template"]:
                assert self.pods.pop(name).stop() == 0 or pod.container["name"] == "zookeeper", pod.log()
        for name in wanted.keys() - self.pods.keys():
            claims = [claim["metadata"]["name"] for claim in wanted[name].get("volumeClaimTemplates", [])]
            self.pods[name] = Pod(self, name, wanted[name]["template"], claims)

    def run_job(self, job):
        self.run_stateful_sets()
        name = job["metadata"]["name"]
        pod = self.jobs[job["metadata"]["uid"]] = Pod(self, name, job["spec"]["template"])
        succeeded = pod.child.wait(200) == 0
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        conditions = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
        status = {"startTime": now, "conditions": [{"type": each, "status": "True"} for each in conditions]}
        status |= {"succeeded": 1, "completionTime": now} if succeeded else {"failed": 1}
        path, kind = f"{self.release.path('Job')}/{name}/status", {"Content-Type": "application/merge-patch+json"}
        self.release.api.request("PATCH", path, {"status": status}, kind).json()

    def try_apply(self, values):
        """Installs or upgrades the release, runs its hooks, and returns how Helm ended."""

        def serve_hooks():
            for job in self.release.list("Job"):
                if job["metadata"]["uid"] not in self.jobs:
                    self.run_job(job)
            return helm.done()

        with ThreadPoolExecutor() as threads:
            helm = threads.submit(self.release.try_apply, values | {"listenAddress": "$(POD_IP)"}, "--timeout=2m")
            wait_until(serve_hooks, "Helm ends", timeout=300)
        self.run_stateful_sets()
        return helm.result()

    def apply(self, values):
        result = self.try_apply(values)
        assert result.returncode == 0, result.stderr + "".join(pod.log() for pod in self.jobs.values())
        self.wait_until_ready()

    def wait_until_ready(self):
        for pod in self.pods.values():
            pod.wait_until(lambda pod=pod: pod.passes("readiness"), f"{pod.name} is ready", timeout=120)

    def kill(self):
        for pod in self.started:
            pod.kill()

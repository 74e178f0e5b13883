"""The chart against a real API server, which checks far more than `helm lint` does."""

import json

import pytest

from containers import USER
from kube import CUSTOM_KINDS, KINDS, example_values, render, try_render

DIGEST = "sha256:" + "ab" * 32
KEPT = {("Secret", "tamp-auth"), ("PersistentVolumeClaim", "tamp-deep-store")}


def pool_settings(pool):
    objects = render({"minionPools": {"default": pool}})
    return json.loads(objects["ConfigMap", "tamp-minion-default"]["data"]["settings.json"])


def with_memory(limit, **others):
    return {"resources": {"limits": {"memory": limit}}, **others}


def test_tokens_and_tables_outlive_upgrades_and_uninstalling(release):
    assert "port-forward service/tamp-controller 9000:9000" in release.apply({})
    assert release.objects() == set(render({}))
    secrets = release.secret("tamp-auth")
    assert len(set(secrets.values())) == 3

    release.apply({"controller": {"replicas": 3}, "minionPools": {"default": None, "large": {"slots": 1}}})
    replicas = {each["metadata"]["name"]: each["spec"]["replicas"] for each in release.list("StatefulSet")}
    assert replicas == {"tamp-controller": 3, "tamp-minion-large": 2, "tamp-zookeeper": 3}
    assert release.secret("tamp-auth") == secrets

    release.uninstall()
    assert release.objects() == KEPT
    release.apply({})
    assert release.secret("tamp-auth") == secrets


def test_every_kind_of_object_is_accepted_and_every_pod_is_restricted(release):
    values = example_values("everything") | {"tables": example_values("s3")["tables"], "zookeeper": {}}
    assert "https://tamp.example.com/" in release.apply(values, "--no-hooks")
    rendered = render(values)
    assert release.objects() == set(rendered) - {("Job", "tamp-tables")}
    assert {kind for kind, _ in rendered} == {*KINDS, *CUSTOM_KINDS} - {"PersistentVolumeClaim"}

    for (kind, name), owner in rendered.items():
        if kind in ("StatefulSet", "Job"):
            spec = owner["spec"]["template"]["spec"]
            spec["volumes"] += [{"name": "data", "emptyDir": {}}]  # A StatefulSet adds its claims.
            pod = {"metadata": {"name": name}, "spec": spec}
            release.server.create(f"/api/v1/namespaces/{release.namespace}/pods", pod, dryRun="All")
            assert spec["securityContext"]["runAsUser"] == USER
            assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]

    release.uninstall()
    assert release.objects() == set()


def test_an_upgrade_leaves_an_autoscaled_pool_its_size(release):
    values = {"minionDefaults": {"autoscaling": {"kind": "hpa"}}}
    release.apply(values)
    scale = f"{release.path('StatefulSet')}/tamp-minion-default/scale"
    release.api.request("PATCH", scale, {"spec": {"replicas": 7}}, {"Content-Type": "application/merge-patch+json"})
    release.apply(values | {"logFormat": "text"})
    assert release.get("StatefulSet", "tamp-minion-default")["spec"]["replicas"] == 7


def test_the_ensemble_is_not_resized(release):
    release.apply({"zookeeper": {"replicas": 1}})
    assert "zookeeper.replicas cannot change" in release.try_apply({"zookeeper": {"replicas": 3}}).stderr


@pytest.mark.parametrize(
    ("pool", "limit"),
    [
        ({}, "1638M"),
        (with_memory("1.5Gi"), "1228M"),
        (with_memory("1G"), "762M"),
        (with_memory(1 << 30, memoryPercent=50), "512M"),
    ],
)
def test_the_memory_limit_follows_the_containers(pool, limit):
    assert pool_settings(pool)["memory-limit"] == limit


def test_a_pool_can_override_a_default_with_zero():
    assert pool_settings({"drainSeconds": 0})["drain-timeout"] == "0s"


def container(values):
    return render(values)["StatefulSet", "tamp-minion-default"]["spec"]["template"]["spec"]["containers"][0]


def test_a_pod_requests_the_disk_that_it_may_use():
    assert container({})["resources"]["requests"] == {"cpu": "1", "ephemeral-storage": "20Gi"}
    assert container({"minionDefaults": {"scratch": {"storageClass": "fast"}}})["resources"]["requests"] == {"cpu": "1"}


@pytest.mark.parametrize(
    ("image", "name"),
    [({"tag": "1.10"}, "tamp:1.10"), ({"tag": 20260301}, "tamp:20260301"), ({"digest": DIGEST}, f"tamp@{DIGEST}")],
)
def test_the_image_is_named_as_given(image, name):
    emptied = dict.fromkeys(["settings", "podLabels", "podAnnotations"])
    assert container({"image": image, "minionDefaults": emptied, "controller": emptied})["image"] == name


def test_a_minion_has_time_to_drain():
    spec = render({"minionDefaults": {"drainSeconds": 600}})["StatefulSet", "tamp-minion-default"]["spec"]
    assert spec["template"]["spec"]["terminationGracePeriodSeconds"] > 600


def test_work_for_any_minion_grows_only_the_untagged_pool():
    objects = render(example_values("everything"))
    [metric] = objects["HorizontalPodAutoscaler", "tamp-minion-default"]["spec"]["metrics"]
    assert metric["external"]["metric"]["selector"]["matchExpressions"][0]["values"] == [
        "minion_untagged",
        "minion_any",
    ]
    [trigger] = objects["ScaledObject", "tamp-minion-large"]["spec"]["triggers"]
    assert 'minion_tag=~"large"' in trigger["metadata"]["query"]


def test_long_names_fit_and_stay_apart():
    values = {"minionPools": {"fourteen-chars": {}}}
    first, second = ({name for _, name in render(values, "r" * 52 + end)} for end in "ab")
    assert max(map(len, first)) <= 52
    assert not first & second


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"controler": {}}, "controler"),
        ({"minionPools": {"default": {"slot": 4}}}, "slot"),
        ({"minionPools": {"Big_Pool": {}}}, "Big_Pool"),
        ({"deepStore": {"s3": {"uri": "lake/tamp"}}}, "/deepStore/s3/uri"),
        ({"zookeeper": {"replicas": 2}}, "/zookeeper/replicas"),
        ({"minionDefaults": with_memory("2GB")}, "memory"),
        ({"minionDefaults": with_memory("100Mi")}, "less than the 128Mi"),
        ({"minionDefaults": with_memory(None)}, "needs resources.limits.memory"),
        ({"minionDefaults": {"autoscaling": {"kind": "keda"}}}, "monitoring.prometheus.url"),
        ({"minionDefaults": {"autoscaling": {"kind": "hpa", "minReplicas": 0}}}, "only with keda"),
        ({"minionDefaults": {"autoscaling": {"kind": "hpa", "minReplicas": 11}}}, "above its maxReplicas"),
        ({"minionDefaults": {"settings": {"drain-timeout": "1h"}}}, "drainSeconds"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, cause):
    result = try_render(values)
    assert result.returncode != 0
    assert cause in result.stderr

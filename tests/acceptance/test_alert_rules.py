"""Each alert rule under `promtool test rules`, on series that should fire it and on series that should not."""

import re

import pytest
import yaml

from kube import CHART, example_values, render
from programs import output_of
from servers import ROOT

RULES_FILE = CHART / "files" / "alerts.yaml"
RULES = {rule["alert"]: rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]}

TABLE = 'table="t"'
TYPE = 'table="t",task_type="Merge"'
TOPIC = 'table="t",topic="clicks"'
TAG = 'minion_tag="large"'
DISPATCHABLE = f'tamp_demand_subtasks{{{TAG},state="dispatchable"}}'
BROKERS_DOWN = 'tamp_health_unhealthy_targets{category="BROKER"}'
LAGS = {f'tamp_stream_lag_offsets{{{TOPIC},partition="{number}"}}': "600000x120" for number in range(2)}


def threshold(alert, metric, labels, highest_quiet, minutes):
    """A gauge alerts once it has been above `highest_quiet` for so many minutes."""
    series = f"{metric}{{{labels}}}"
    yield alert, {series: f"{highest_quiet + 1}x120"}, minutes, labels
    yield alert, {series: f"{highest_quiet}x120"}, 120, None
    if minutes > 0:
        yield alert, {series: f"{highest_quiet + 1}x120"}, minutes - 1, None


def event(alert, metric):
    """A counter alerts for an hour after it grows, even if it was not there before."""
    series = f"{metric}{{{TOPIC}}}"
    yield alert, {series: "0x70 3x70"}, 100, TOPIC
    yield alert, {series: "_x70 3x70"}, 100, TOPIC
    yield alert, {series: "0x200 stale _x100 900x100"}, 320, TOPIC
    yield alert, {series: "3x200 stale _x100 3x100"}, 320, None
    yield alert, {series: "_x70 0x70"}, 100, None
    yield alert, {series: "0x70 3x70"}, 135, None


def rows(stored, live):
    return {f"tamp_table_rows{{{TABLE}}}": f"{stored}x800", f"tamp_table_live_rows{{{TABLE}}}": f"{live}x800"}


# The alert, the series with a sample a minute, the minute to look at, and the alert's labels or None for no alert.
CASES = [
    ("TampNoLeader", {"tamp_build_info{}": "1x30", "tamp_leader{}": "1x9 0x20"}, 12, ""),
    ("TampNoLeader", {"tamp_build_info{}": "1x30", "tamp_leader{}": "1x9 0 1x20"}, 12, None),
    ("TampNoLeader", {"tamp_build_info{}": "1x9", "tamp_leader{}": "1x9"}, 120, ""),
    ("TampNoLeader", {"tamp_build_info{}": "1x30", 'tamp_leader{pod="a"}': "0x30", "tamp_leader{}": "1x30"}, 20, None),
    ("TampNoMinionForWork", {DISPATCHABLE: "1x30", f"tamp_minions_taking_work{{{TAG}}}": "0x30"}, 10, TAG),
    ("TampNoMinionForWork", {DISPATCHABLE: "1x30", f"tamp_minions_taking_work{{{TAG}}}": "0x5 1x25"}, 10, None),
    ("TampNoMinionForWork", {DISPATCHABLE: "0x30", f"tamp_minions_taking_work{{{TAG}}}": "0x30"}, 20, None),
    *threshold("TampTargetDown", "tamp_health_unhealthy_targets", 'category="BROKER"', 0, 5),
    *threshold("TampWorkWaitsForSlots", "tamp_demand_max_wait_seconds", TAG, 900, 5),
    *threshold("TampSubtasksParked", "tamp_subtasks_parked", TYPE, 0, 5),
    *threshold("TampTableQuarantined", "tamp_table_quarantined", TABLE, 0, 0),
    *threshold("TampPlanningFails", "tamp_generation_failing", TYPE, 0, 15),
    *threshold("TampMergeBehind", "tamp_task_delay_buckets", f'{TYPE},level="day"', 7, 60),
    ("TampDeadRows", rows(stored=3_000_000, live=1_000_000), 720, TABLE),
    ("TampDeadRows", rows(stored=3_000_000, live=1_000_000), 719, None),
    ("TampDeadRows", rows(stored=3_000_000, live=1_500_000), 720, None),
    ("TampDeadRows", rows(stored=1_000_010, live=10), 720, None),
    *threshold("TampStreamBehind", "tamp_stream_lag_offsets", TABLE, 1_000_000, 15),
    ("TampStreamBehind", LAGS | {f"tamp_stream_consumption_paused{{{TABLE}}}": "0x120"}, 15, TABLE),
    ("TampStreamBehind", LAGS | {f"tamp_stream_consumption_paused{{{TABLE}}}": "1x120"}, 60, None),
    *threshold("TampStreamHalted", "tamp_stream_halted_partitions", TOPIC, 0, 1),
    ("TampTopicUnreadable", {f"tamp_stream_topic_readable{{{TOPIC}}}": "0x30", BROKERS_DOWN: "0x30"}, 10, TOPIC),
    ("TampTopicUnreadable", {f"tamp_stream_topic_readable{{{TOPIC}}}": "0x30", BROKERS_DOWN: "1x30"}, 20, None),
    ("TampTopicUnreadable", {f"tamp_stream_topic_readable{{{TOPIC}}}": "1x30"}, 20, None),
    *event("TampRecordsLost", "tamp_stream_lost_offsets_total"),
    *event("TampDeadLetters", "tamp_stream_dead_letters_total"),
    *threshold("TampReadersSeeOldData", "tamp_publish_lag_seconds", TABLE, 300, 5),
    *threshold("TampKeyCountDrift", "tamp_key_count_drift", TABLE, 0, 0),
    ("TampKeyCountDrift", {f"tamp_key_count_drift{{{TABLE}}}": "-2x5"}, 5, TABLE),
    ("TampSweepFails", {f"tamp_sweep_failures_total{{{TABLE}}}": "0x359 1x359 2x359"}, 800, TABLE),
    ("TampSweepFails", {f"tamp_sweep_failures_total{{{TABLE}}}": "0x359 1x719"}, 800, None),
]


def as_test(alert, series, minute, labels):
    """Another cluster, in which all is well, must neither raise nor hide the alert."""
    inputs = [{"series": name.replace("{", '{job="sick",'), "values": values} for name, values in series.items()]
    inputs += [{"series": f'{name}{{job="well"}}', "values": "1x900"} for name in ("tamp_build_info", "tamp_leader")]
    expected = []
    if labels is not None:
        found = dict(re.findall(r'(\w+)="(.*?)"', labels), job="sick")
        notes = RULES[alert]["annotations"]
        summary = re.sub(r"\{\{ \$labels\.(\w+) }}", lambda name: found[name[1]], notes["summary"])
        expected = [{"exp_labels": found | RULES[alert]["labels"], "exp_annotations": notes | {"summary": summary}}]
    check = {"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": expected}
    return {"interval": "1m", "input_series": inputs, "alert_rule_test": [check]}


@pytest.mark.parametrize("alert", RULES)
def test_an_alert_fires_when_it_should_and_only_then(alert, tmp_path):
    cases = [case for case in CASES if case[0] == alert]
    assert {labels is None for *_, labels in cases} == {True, False}
    suite = {"rule_files": [str(RULES_FILE)], "tests": [as_test(*case) for case in cases]}
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    assert "SUCCESS" in output_of("promtool", "test", "rules", tmp_path / "suite.yaml")


def test_the_runbook_has_an_entry_for_each_alert():
    assert re.findall(r"^## (.*)", (ROOT / "docs" / "runbook.md").read_text(), re.M) == list(RULES)
    assert all(rule["annotations"]["runbook"] == f"docs/runbook.md#{alert.lower()}" for alert, rule in RULES.items())


def test_the_chart_ships_these_rules():
    [group] = render(example_values("everything"))["PrometheusRule", "tamp-monitoring"]["spec"]["groups"]
    assert group["rules"] == list(RULES.values())

"""The console in Chromium, against live clusters. Screenshots go to TAMP_SCREENSHOTS, or to each test's folder."""

import os
import re
import time
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from api import MERGE, Api, wait_until
from drills import DrillTable
from kafka import stream_parts
from programs import program
from tables import HOUR, Table, daily_rollup, days_ago, event, events, level, make_config, make_schema
from test_stream_ingest import FULL, KEYED

MARKUP = "<img src=x onerror=alert(1)><b>bold"
YEARLY = {"schedule": "0 0 0 1 1 ?"}
ADMIN, READER = "admin-of-test", "reader-of-test"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


class Console:
    def __init__(self, page, shots):
        self.page, self.shots = page, shots
        self.faults, self.requests = [], []
        page.on("pageerror", self.record)
        page.on("dialog", self.record)
        page.on("console", lambda line: "Content Security Policy" in line.text and self.record(line.text))
        page.on("request", lambda request: self.requests.append(request.url))

    def record(self, fault):
        self.faults.append(fault)

    def open(self, url):
        self.url = url
        self.page.goto(url)

    def section(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def figure(self, label):
        tile = self.page.locator(".stats > div", has=self.page.get_by_text(label, exact=True))
        return tile.locator(".figure")

    def press(self, name, confirm=False):
        self.page.get_by_role("button", name=name).first.click()
        if confirm:
            self.page.get_by_role("button", name="Confirm").click()

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def expect_verdict(self, verdict):
        expect(self.section("Status").get_by_role("heading")).to_have_text(verdict)

    def shoot(self, name):
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        self.page.screenshot(path=self.shots / f"{name}.png", full_page=True)


@pytest.fixture
def console(browser, tmp_path):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    console = Console(page, Path(os.environ.get("TAMP_SCREENSHOTS", tmp_path)))
    yield console
    page.close()
    assert console.faults == []
    assert all(request.startswith(f"{console.url}/") for request in console.requests)


def test_an_empty_cluster_and_a_lost_one_say_so(own_cluster, console):
    controller = own_cluster.start_controller()
    console.open(own_cluster.url)
    expect(console.section("Tables")).to_contain_text("There are no tables yet")
    expect(console.section("Status")).to_contain_text("No minion takes work")
    console.expect_verdict("Held or behind")
    console.shoot("empty")
    own_cluster.start_minion()
    console.expect_verdict("Keeping up")

    console.page.goto(f"{own_cluster.url}/#/tables/{MARKUP}")
    expect(console.page.get_by_role("main")).to_contain_text(f"no table named {MARKUP}")
    console.follow("Overview")
    console.expect_verdict("Keeping up")
    controller.kill()
    expect(console.page.locator("#trouble")).to_contain_text("The controller cannot be reached")
    console.shoot("unreachable")


def test_a_table_is_shown_planned_and_merged(own_cluster, console):
    own_cluster.start_controller()
    own_cluster.start_minion()
    retention = {"retentionTimeUnit": "DAYS", "retentionTimeValue": "30"}
    # It reaches back into the same day of the rows even if the run has passed midnight.
    buffer = f"{int(time.time() * 1000 - days_ago(2, 12)) // HOUR}h"
    merge = YEARLY | level("day", bufferTimePeriod=buffer) | level("week", bucket="7d", bufferTimePeriod="12d")
    table = Table(own_cluster, make_schema("clicks"), make_config("clicks", merge, retention))
    for day in range(7, 27):
        table.load(events(days_ago(day), count=2000 + 300 * (day % 7)))
    table.merge()
    for day in range(1, 7):
        for hour in range(0, 24, 6):
            table.load(events(days_ago(day, hour), count=400 + 30 * (day + hour), span=5 * 3_600_000))

    console.open(own_cluster.url)
    console.follow(table.name)
    expect(console.section("Segments").locator("rect.mark")).to_have_count(len(table.segments()))
    for text in ("Retention edge", "Not merged", "Level day", "Level week"):
        expect(console.section("Segments")).to_contain_text(text)
    expect(console.section("Dry run")).to_contain_text("Would run 4 subtasks")
    expect(console.section("Dry run")).to_contain_text("buffer")
    console.shoot("table")
    console.page.locator("#theme").select_option("dark")
    console.shoot("table-dark")

    before = len(table.segments())
    console.press(f"Schedule {MERGE}")
    expect(console.figure("Segments")).to_have_text(str(before - 12))
    expect(console.section("Dry run")).not_to_contain_text("Would run")
    console.press("Pause tasks")
    expect(console.section("Status")).to_contain_text("Tasks are paused")
    assert own_cluster.api.metrics()[f'tamp_table_tasks_paused{{table="{table.name}"}}'] == 1
    console.page.set_viewport_size({"width": 420, "height": 800})
    console.page.reload()
    expect(console.page.locator("html")).to_have_attribute("data-theme", "dark")
    console.expect_verdict("Held or behind")
    console.shoot("table-narrow")


def test_among_many_tables_the_troubled_come_first(own_cluster, console):
    own_cluster.start_controller()
    own_cluster.start_minion()
    merges = {f"fine{number}": None for number in range(16)}
    merges |= {"unscheduled": daily_rollup(), "untaken": daily_rollup() | {"minionInstanceTag": "large"}}
    *_, unscheduled, untaken = (
        Table(own_cluster, make_schema(name), make_config(name, merges[name])) for name in merges
    )
    for table in (unscheduled, untaken):
        table.load_days([3])
    own_cluster.api.post("/tasks/schedule", tableName=untaken.name)

    console.open(own_cluster.url)
    expect(console.section("Status")).to_contain_text(f"{untaken.name}: No minion has the tag large")
    expect(console.section("Status")).to_contain_text(f"{unscheduled.name}: {MERGE} has work due, and no schedule")
    rows = console.section("Tables").get_by_role("row")
    expect(rows).to_contain_text([f"{untaken.name}Not keeping up", f"{unscheduled.name}Held", "OFFLINEKeeping up"])
    expect(rows).to_have_count(16)
    console.shoot("many-tables")
    console.page.get_by_text("3 more tables").click()
    own_cluster.api.post("/cluster/configs", {"controller.task.frequencyPeriod": "1d"})
    expect(console.section("Status")).not_to_contain_text("no schedule")
    expect(rows).to_have_count(20)


def test_a_broker_outage_is_explained_until_it_ends(own_cluster, own_kafka, console):
    own_cluster.start_controller()
    standby = own_cluster.start_controller()
    for _ in range(2):
        own_cluster.start_minion()
    broker = own_kafka()
    topic = broker.create_topic("orders", partitions=2)
    config = make_config("orders", **stream_parts(broker.stream_config(topic)), **FULL)
    orders = Table(own_cluster, make_schema("orders", **KEYED), config)
    Table(own_cluster, make_schema("clicks"), make_config("clicks", daily_rollup() | YEARLY)).load_days([3, 4])
    for hour, keys, stored in ((1, 1000, 1000), (2, 250, 1250)):
        broker.produce(topic, [event(days_ago(3, hour), page=f"page{number}") for number in range(keys)])
        wait_until(lambda stored=stored: sum(each["rows"] for each in orders.segments()) == stored, "it commits")

    console.open(standby.url)
    console.expect_verdict("Keeping up")
    broker.kill()
    expect(console.section("Status")).to_contain_text(f"at {broker.address} has been down")
    console.expect_verdict("Not keeping up")
    expect(console.section("Targets")).to_contain_text("Unhealthy")
    rows = console.section("Tables").get_by_role("row")
    expect(rows.filter(has_text="clicks")).to_contain_text("Keeping up")
    expect(rows.filter(has_text="orders")).not_to_contain_text("Keeping up")
    console.shoot("outage")
    console.follow(orders.name)
    expect(console.section("Stream")).to_contain_text(broker.address)
    expect(console.figure("Keys")).to_have_text("1,000")
    expect(console.figure("Dead rows")).to_have_text("20%")
    expect(console.figure("Stream lag")).to_have_text("Unknown")
    console.shoot("outage-table")

    broker.start()
    expect(console.figure("Stream lag")).to_have_text("0")
    console.follow("Overview")
    console.expect_verdict("Keeping up")


def test_markup_in_an_error_stays_text(own_cluster, kafka, console):
    own_cluster.start_controller()
    own_cluster.start_minion()
    topic = kafka.create_topic()
    stream = kafka.stream_config(topic, {"onUnknownField": "halt"})
    table = Table(own_cluster, make_schema("clicks"), make_config("clicks", **stream_parts(stream)))
    kafka.produce(topic, [event(days_ago(3), **{MARKUP: 1})])

    console.open(own_cluster.url)
    for link, section in (("Overview", "Status"), (table.name, "Stream")):
        console.follow(link)
        expect(console.section(section)).to_contain_text(MARKUP)
        expect(console.page.locator("main img, main b")).to_have_count(0)
        console.shoot(f"markup-{section.lower()}")


def test_tasks_are_followed_cancelled_and_drained_by_keyboard(drill_cluster, console, tmp_path):
    minion = drill_cluster.start_minion("--slots", 1)
    name, hang = drill_cluster.instance_id(minion), tmp_path / "hang"
    hang.touch()
    task = DrillTable(drill_cluster, "clicks", subtasks=3, hangWhile=hang).drill_until_it_runs()

    def tab_to(pattern):
        focused = "document.activeElement.ariaLabel ?? document.activeElement.textContent"
        wait_until(lambda: keys.press("Tab") or re.fullmatch(pattern, console.page.evaluate(focused)), pattern)

    keys = console.page.keyboard
    console.open(drill_cluster.url)
    tab_to(f"Drain {name}")
    # The focus has to outlast a refresh.
    expect(console.page.locator("#updated")).not_to_have_text(console.page.locator("#updated").inner_text())
    keys.press("Enter")
    tab_to("Confirm")
    keys.press("Enter")
    expect(console.section("Minions")).to_contain_text("Drained")
    assert drill_cluster.instance_id(minion) is None

    for pattern in ("Tasks", r"DrillTask \w+"):
        tab_to(pattern)
        keys.press("Enter")
    expect(console.section("Subtasks")).to_contain_text("drilling: 0 of 1")
    expect(console.figure("Waiting")).to_have_text("2")
    console.shoot("task")
    for pattern in (r"Cancel DrillTask \w+", "Confirm"):
        tab_to(pattern)
        keys.press("Enter")
    expect(console.figure("Cancelled or dropped")).to_have_text("3")
    assert [subtask["state"] for subtask in drill_cluster.api.subtasks(task)] == ["TASK_ABORTED"] * 3
    hang.unlink()
    console.follow("Tasks")
    expect(console.section("All types")).to_contain_text("0 of 3")
    console.shoot("tasks")


def test_signing_in_and_what_each_token_may_do(own_cluster, console):
    own_cluster.env |= {"TAMP_ADMIN_TOKEN": ADMIN, "TAMP_READ_TOKEN": READER}
    own_cluster.options["connect"] = partial(Api, token=ADMIN)
    own_cluster.start_controller()
    own_cluster.start_minion()

    def sign_in(token):
        console.page.get_by_label("Token").fill(token)
        console.page.keyboard.press("Enter")

    console.open(own_cluster.url)
    sign_in("a-wrong-token")
    expect(console.page.locator("#token-error")).to_have_text("That token is not valid.")
    console.shoot("sign-in")
    sign_in(READER)
    console.press("Drain", confirm=True)
    expect(console.page.locator("#outcome")).to_contain_text("This token may only read")
    console.shoot("refused")

    console.press("Sign out")
    expect(console.section("Minions")).to_have_count(0)
    sign_in(ADMIN)
    console.press("Drain", confirm=True)
    expect(console.section("Minions")).to_contain_text("Drained")
    assert not any(token in request for request in console.requests for token in (ADMIN, READER))

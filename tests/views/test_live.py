"""The page tells a feature's fate, a job's refusals and the service's health."""

import json
import re
import subprocess
import threading
import uuid
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from instances import Service, command, until
from kafka.admin import ConfigResource, ConfigResourceType
from playwright.sync_api import expect

from streamsel import StreamSelector
from streamsel.cli import main
from streamsel.cli.planted import plant
from streamsel.connectors import Cluster, read_arff
from streamsel.connectors.kafka.routing import partition_of
from streamsel.service.health import Health
from streamsel.service.web import service_routes
from streamsel.views import fates
from streamsel.views.document import Story
from streamsel.views.server import page_routes, serving

# A constant has no place even in the reserve, so a job's record never names it.
FLAGS, NOISE = [0, 1] * 20, [0] * 40
OPEN = {"type": "open", "labels": [{"name": "y", "values": FLAGS}]}
CLOSE, DELETE = {"type": "close"}, {"type": "delete"}


def feature(name, values):
    return {"type": "feature", "name": name, "values": values}


def fetch(url):
    with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
        return response.read(), response.headers["content-type"]


@pytest.fixture(scope="module")
def service(kafka):
    with Service(kafka, f"test-{uuid.uuid4().hex[:12]}", 2, ["--http", 0]) as running:
        running.url = re.search(r"http://\S+", "".join(running.instances[0].lines))[0]
        running.cluster = Cluster(kafka, prefix=running.prefix)
        yield running


@pytest.fixture(scope="module")
def send(service):
    def sent(job, *messages, kind="features", **where):
        for message in messages:
            value = message if isinstance(message, bytes) else json.dumps({"v": 1} | message).encode()
            producer.send(service.cluster.topic(kind), value, job.encode(), **where).get(30)

    with closing(service.cluster.producer()) as producer:
        yield sent


@pytest.fixture
def status(service, capsys, monkeypatch):
    def run(*words, code=0):
        assert main(["status", *words, "--kafka", service.address, "--prefix", service.prefix]) == code
        return capsys.readouterr()[code]

    monkeypatch.setenv("COLUMNS", "200")
    return run


def ask(page, text):
    page.get_by_label("Feature name").fill(text)
    return page.locator("#search")


def local_job(name):
    selector, known = StreamSelector(FLAGS), fates.Fates()
    known.follow(selector.add_many(np.transpose([FLAGS, NOISE]), ["good", "<i>noise</i>"]))
    record = json.dumps(Story(selector).document(name, closed=True)).encode()
    return page_routes(lambda: {name: record}, search=lambda _, text: known.search(text))


def test_a_job_of_the_service_tells_each_fate_of_its_present_life(visit, service, send, status):
    with visit(service.url) as page:
        page.goto(f"{service.url}#job=fates")
        send("fates", OPEN | {"decisions": "all"}, feature("good", FLAGS), feature("<i>noise</i>", NOISE))
        expect(page.locator("#summary")).to_contain_text("of 2 features")
        selector = StreamSelector(FLAGS)
        selector.add_many(np.transpose([FLAGS, NOISE]), ["good", "<i>noise</i>"])
        standing = selector.why("<i>noise</i>")
        expect(ask(page, "NOI").locator("td")).to_have_text([standing.feature, "not selected", standing.reason])
        assert status("fates", "--why", standing.feature) == f"{standing}\n"
        expect(ask(page, "good").locator("td.fate")).to_have_text("selected")
        expect(ask(page, "other")).to_contain_text("No feature with “other” in its name has arrived.")
        send("fates", DELETE, OPEN, feature("late", NOISE))
        expect(page.locator("#summary")).to_contain_text("of 1 feature")
        expect(ask(page, "noise")).to_contain_text(re.compile('No feature that is known.*decisions="all"'))


def test_a_report_tells_each_fate_up_to_its_limit(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(fates, "MOST_FATES", 30)
    names = ",".join(["y", *(f"f{n}" for n in range(60))])
    (tmp_path / "flat.csv").write_text("\n".join([names, *(f"{y},{'0,' * 59}{y}" for y in FLAGS)]))
    assert main(["select", str(tmp_path / "flat.csv"), "--labels", "y", "--report", str(tmp_path / "report.html")]) == 0
    with visit((tmp_path / "report.html").as_uri()) as page:
        expect(ask(page, "f12").locator("td.fate")).to_have_text("not selected")
        expect(ask(page, "f59").locator("td.fate")).to_have_text("selected")
        expect(ask(page, "f58")).to_contain_text(re.compile("No feature that is known.*first 30 features"))


@contextmanager
def page_of(*words):
    with subprocess.Popen(command(*words, "--http", 0), stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
        finally:
            process.kill()


@pytest.mark.parametrize("name", ["demo", "select"])
def test_a_command_s_page_tells_the_fate_of_a_feature_that_its_record_lacks(visit, arff, name):
    # The demo is asked about its first arrivals, since it takes its time over the rest.
    if name == "demo":
        words, X, names, labels = [], (data := plant(0)).X, data.names, data.labels
    else:
        words, X, names, labels = [arff], (data := read_arff(arff)).X, data.feature_names, data.labels()
    selector = StreamSelector(labels)
    decisions = selector.add_many(X[:, :100], names[:100])
    lost = next(it for it in decisions if it.outcome == "irrelevant" and it.feature not in selector.reserve)
    with page_of(name, *words) as url, visit(url) as page:
        cells = ask(page, lost.feature.upper()).locator("tr:has(td)").first.locator("td")
        expect(cells).to_have_text([lost.feature, "not selected", lost.reason])
        expect(ask(page, "absent")).to_contain_text("No feature with “absent” in its name has arrived.")


def test_refusals_and_foreign_records_show_with_their_causes(visit, service, send, status):
    send("gone", OPEN, b"{")
    send("torn", OPEN, b'{"v": 1, "type": "fea', feature("short", [1, 2]), CLOSE)
    send("unborn", OPEN | {"k": -1}, *[feature("x", FLAGS)] * 6)
    send("astray", OPEN, partition=1 - partition_of(b"astray", 2))
    send("foreign", b"\xff not ours", kind="selected")

    def listed():
        return {job["job"]: job for job in json.loads(fetch(f"{service.url}api/jobs")[0])}

    expected = {"torn": ("closed", 2), "unborn": ("unopened", 7), "astray": ("unopened", 1), "gone": ("open", 1)}
    until(lambda: expected.items() <= {name: (it["state"], it["refused"]) for name, it in listed().items()}.items())
    send("gone", DELETE)
    until(lambda: "gone" not in listed())
    jobs, said = listed(), status()
    with visit(service.url) as page:
        for name in "torn", "unborn", "astray":
            page.locator("#jobs a.troubled", has_text=name).click()
            assert len(jobs[name]["refusals"]) == (1 if name == "astray" else 2)
            for refusal in jobs[name]["refusals"]:
                expect(page.locator("#troubles")).to_contain_text(refusal["cause"])
                assert refusal["cause"] in said
        assert "closed, 2 refused" in said
        assert "murmur2" in status("astray", code=1)
        page.locator("#jobs a", has_text="foreign").click()
        expect(page.locator("#troubles")).to_contain_text("is no selection")
        page.locator("#jobs a", has_text="unborn").click()
        send("unborn", OPEN)
        expect(page.locator("h1")).to_have_text("unborn")
        expect(page.locator("#troubles")).to_be_hidden()


def test_no_instance_is_live_while_commits_fail(visit, service, send):
    def allow(size):
        with closing(service.cluster.admin()) as admin:
            admin.alter_configs(
                [ConfigResource(ConfigResourceType.TOPIC, service.cluster.topic("state"), {"max.message.bytes": size})]
            )

    def service_trouble():
        return json.loads(fetch(f"{service.url}api/health")[0])["trouble"]

    # An instance that has no partition, and so no failure of its own.
    other = Health(service.cluster)
    other.beat()
    with other.watching(), serving("127.0.0.1", 0, service_routes(service.cluster, other)) as url:
        send("frozen", OPEN)
        with visit(service.url) as page, visit(url) as elsewhere:
            page.goto(f"{service.url}#job=frozen")
            expect(page.locator("header")).to_contain_text("live · lag 0 messages · job last updated")
            allow("200")
            try:
                # The broker takes a moment to apply the limit.
                until(lambda: send("frozen", feature("good", FLAGS)) or service_trouble())
                expect(page.locator("header")).to_contain_text(re.compile("Not live.*cannot commit.*lag [1-9]"))
                expect(elsewhere.locator("#status")).to_contain_text(re.compile("Not live.*has committed nothing"))
            finally:
                allow("1048588")
            expect(page.locator("#pulse")).to_contain_text("lag 0")
            for tab in page, elsewhere:
                expect(tab.locator("#status")).to_have_text("live")


def test_a_broker_that_stops_answering_is_named(visit, own_broker):
    cluster = Cluster(own_broker.address)
    with closing(cluster.admin()) as admin:
        sizes = {"num_partitions": 1, "replication_factor": 1}
        admin.create_topics({cluster.topic(kind): sizes for kind in ("features", "selected")}, wait_for_metadata=True)
    health = Health(cluster)
    health.beat()
    routes = service_routes(cluster, health)
    with health.watching(), serving("127.0.0.1", 0, routes) as url, visit(url, tolerated="503") as page:
        expect(page.locator("#summary")).to_contain_text("No jobs yet. To start one, run: streamsel replay")
        own_broker.kill()
        expect(page.locator("#status")).to_contain_text(f"the broker at {own_broker.address} has not answered")


def test_a_silent_watch_is_not_live_and_many_jobs_can_be_filtered(visit):
    empty = {"seen": 0, "closed": False, "selected": []}
    jobs = {f"job {n}": json.dumps(empty | {"refused": n // 49}) for n in range(50)}
    jobs["a watch"] = json.dumps(empty | {"watch": {"updated": "2020-01-01T00:00:00+00:00"}})
    with serving("127.0.0.1", 0, page_routes(lambda: jobs)) as url, visit(url) as page:
        expect(page.locator("#status")).to_have_text("Not live: this watch has gone silent.")
        for text, names in ("B 17", ["job 17"]), ("refused", ["job 49"]):
            page.get_by_label("Filter jobs").fill(text)
            expect(page.locator("#jobs b")).to_have_text(names)


@contextmanager
def proxied(upstream):
    """Serve `upstream[0]` under a path, and nothing outside it."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/tools/streamsel/"):
                return self.send_error(404)
            body, kind = fetch(upstream[0] + self.path.removeprefix("/tools/streamsel/"))
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            return self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/tools/streamsel/"
        finally:
            server.shutdown()


def test_behind_a_proxy_a_tab_moves_on_to_the_next_run(visit):
    with serving("127.0.0.1", 0, local_job("demo")) as first, serving("127.0.0.1", 0, local_job("file")) as second:
        upstream = [first]
        with proxied(upstream) as url, visit(url) as page:
            expect(page.locator("#status")).to_have_text("live")
            expect(ask(page, "noise").locator("td.fate")).to_have_text("not selected")
            page.wait_for_function("() => history.state")
            upstream[0] = second
            expect(page.locator("h1")).to_have_text("file")
            assert page.url == f"{url}#job=file"

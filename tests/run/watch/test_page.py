"""The incidents page, in Chromium and over plain HTTP."""

import threading
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from streamens.run.watch import board, recent
from tests.run.notify.receivers import event
from tests.run.watch.browser import Browser
from tests.run.watch.story import MARKUP, minute


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("profile"))) as own:
        yield own


def ask(watch, method, path, **headers):
    with closing(HTTPConnection(*watch.watcher.server.server_address)) as connection:
        connection.request(
            method, path, headers={name.replace("_", "-"): each for name, each in headers.items()}
        )
        return connection.getresponse().status


def test_it_fits_a_phone_needs_no_other_file_and_keeps_labels_as_text(start, browser):
    watch = start(minute(30)).at(minute(30))
    browser.visit(watch.url, width=360)
    assert f"path={MARKUP}" in browser.text and "team=payments" in browser.text
    assert browser.value("document.images.length + document.scripts.length") == 0
    assert browser.value("performance.getEntriesByType('resource').length") == 0
    assert browser.value("document.documentElement.scrollWidth") == 360
    sizes = browser.value("[...document.querySelectorAll('.band, .observed')].map(e => e.getBBox().width)")
    assert len(sizes) >= 4 and min(sizes) > 100
    assert browser.value("getComputedStyle(document.querySelector('button')).minHeight") == "44px"


@pytest.mark.parametrize("words", ["Not a problem", "Accept as normal"])
def test_a_button_resolves_the_incident(start, browser, hook, words):
    watch = start(minute(30)).at(minute(30))
    browser.visit(watch.url)
    browser.press(words)
    watch.until(lambda: f"Marked: {words.lower()}." in browser.text)
    watch.until(lambda: "resolved" in [each.json["status"] for each in hook.requests])


def test_another_site_can_link_to_it_and_cannot_press_its_buttons(start, browser):
    watch = start(minute(30)).at(minute(30))
    url = watch.incidents()[0]["url"]

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            form = f'<form method="post" action="{url}/not-a-problem"><button>Win</button></form>'
            self.wfile.write(f'{form}<a href="{url}">Link</a>'.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        for words, answer in (("Win", "other sites are refused"), ("Link", "Accept as normal")):
            browser.visit(f"http://localhost:{site.server_port}")
            browser.press(words)
            watch.until(lambda answer=answer: answer in browser.text)
        site.shutdown()
    assert {each["verdict"] for each in watch.incidents()} == {None}


def test_a_strange_host_or_origin_is_refused(start):
    watch = start(minute(30), listen={"external_url": "https://watch.example/team"}).at(minute(30))
    path = f"/incidents/{watch.incidents()[0]['id']}"
    assert watch.incidents()[0]["url"] == f"https://watch.example/team{path}"
    assert (
        ask(watch, "GET", "/", Host="other.example")
        == ask(watch, "GET", "/metrics", Host="other.example")
        == 403
    )
    assert ask(watch, "POST", f"{path}/not-a-problem", Origin="https://other.example") == 403
    assert (
        ask(watch, "GET", f"{path}/not-a-problem") == ask(watch, "POST", "/incidents/x/not-a-problem") == 404
    )
    assert ask(watch, "POST", f"{path}/not-a-problem", Origin="https://watch.example") == 303
    assert ask(watch, "POST", f"{path}/accept-as-normal") == 409


def test_a_token_guards_all_but_the_health_checks(start, monkeypatch):
    monkeypatch.setenv("TOKEN", "sesame")
    watch = start(minute(0), listen={"token_env": "TOKEN"}).at(minute(0))
    assert ask(watch, "GET", "/healthz") == ask(watch, "GET", "/readyz") == 200
    for path in ("/", "/metrics", "/incidents.json"):
        for wrong in ("", "Bearer sesam", "Basic é", "sesame"):
            assert ask(watch, "GET", path, Authorization=wrong) == 401
        for right in ("Bearer sesame", f"Basic {b64encode(b'anyone:sesame').decode()}"):
            assert ask(watch, "GET", path, Authorization=right) == 200
    assert ask(watch, "POST", "/incidents/x/not-a-problem") == 401


def samples(names, times):
    series = np.tile(np.arange(len(names)), len(times))
    times = np.repeat(np.array(times, float), len(names))
    return recent.Samples(
        names, series, times, np.repeat((times + series)[:, None], len(recent.FIGURES), axis=1)
    )


def test_series_that_come_and_go_take_bounded_room_and_keep_their_own_values():
    ring = recent.Recent(step=10)
    for turn in range(1000):
        ring.add(samples(["lasting", f"pod-{turn // 10}"], [10 * turn]))
    assert ring.present() == ["lasting", "pod-99"] and len(ring._seen_at) < 12
    assert [point[:2] for point in ring.points("pod-99")] == [
        [time, time + 1] for time in range(9900, 10_000, 10)
    ]
    assert len(ring.points("lasting")) == recent.STEPS


def test_a_long_incident_keeps_its_lead_up_and_its_peak_in_few_points():
    own, long = board.Board(step=1), samples(["web"], range(5000))
    long.figures[3333, -1] = 1e6
    own.add(long, [event("a", time=100.0)])
    (restored := board.Board(step=1)).restore(own.state())
    times = [point[0] for point in restored.entries()[0].plots["web"]]
    assert len(times) <= board.MOST_POINTS and times[0] < 100 and 3333 in times and times[-1] == 4999

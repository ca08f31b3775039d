"""The commands of the README and the two walk-throughs, as they are written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from streamens import Pipeline
from tests.broker.server import JAVA, class_path, free_ports
from tests.broker.site import PATIENCE, eventually
from tests.cli.running import run
from tests.run.metrics.scraping import Scrape, tool

ROOT = Path(__file__).parents[1]


class Background(subprocess.Popen):
    def close(self):
        self.kill()
        self.wait()


class Shell:
    """Runs the page's blocks in a folder, with its programs on the path."""

    def __init__(self, site):
        self._site, programs = site, site.directory / "bin"
        programs.mkdir()
        consumer = [*JAVA, "-cp", class_path(), "org.apache.kafka.tools.consumer.ConsoleConsumer"]
        commands = {"streamens": [sys.executable, "-m", "streamens"], "kafka-console-consumer.sh": consumer}
        for name, command in commands.items():
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (programs / name).chmod(0o755)
        self._options = {
            "cwd": site.directory,
            "env": os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"},
        }

    def run(self, block):
        """What it prints. A line that ends in `&` runs until the test is over."""
        printed = ""
        for part in re.split(r"^(\S.* &)$", block, flags=re.MULTILINE):
            if part.endswith("&"):
                self._site.closing(Background(["sh", "-c", f"exec {part[:-1]}"], **self._options))
                continue
            command = ["sh", "-ec", part]
            done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **self._options)
            assert done.returncode == 0, (part, done.stderr)
            printed += done.stdout
        return printed


def steps_of(page):
    """A guide's walk-through, which ends at its first heading with no number."""
    return re.split(r"^## \D", page, maxsplit=1, flags=re.MULTILINE)[0]


def test_two_tables_lead_to_a_blocked_payment(site, monkeypatch):
    tool("curl", package="curl")
    service_port, metrics_port = free_ports(2)
    page = (
        steps_of((ROOT / "docs/fraud.md").read_text())
        .replace("localhost:9092", site.broker.address)
        .replace("8080", str(service_port))
    )
    (config,) = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    (site.directory / "fraud.toml").write_text(f"{config}[metrics]\nport = {metrics_port}\n")
    shutil.copytree(ROOT / "replay_data/shop", site.directory, dirs_exist_ok=True)

    shell, blocks = Shell(site), re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    tried, sized, started = map(shell.run, blocks[:3])
    shell.run("streamens export started --config fraud.toml")
    scored, queued, _, blocked = map(shell.run, blocks[3:])

    assert tried.startswith("Money caught") and "Too young to judge" in " ".join(tried.split())
    assert (
        "Review budget 4/1d" in sized and "Calibration over" in (site.directory / "report.html").read_text()
    )
    caught, missed, saved = (
        float(re.search(rf"{word} ([\d,]+)", sized)[1].replace(",", ""))
        for word in ("caught", "missed", "Saved")
    )
    assert "saved about 18,000 of the 26,000" in page
    assert (saved, caught + missed) == pytest.approx((18_000, 26_000), rel=0.07)
    assert '"ready":true' in started
    answer, case = json.loads(scored), json.loads(queued.splitlines()[-1])
    assert (answer["id"], answer["action"]) == ("o12000", "review")
    assert (case["id"], case["customer"], case["partition"]) == ("o12000", "12400", answer["partition"])
    # The daemon first learns the labels that this order's time makes due, and the service does not.
    monkeypatch.chdir(site.directory)
    Path("blocked.txt").write_text("")
    pipeline = Pipeline.load(site.directory / "started")
    order = json.loads((site.directory / "doubtful.jsonl").read_text())
    assert answer["because"] == pipeline.score_one(order)["because"]
    assert case["because"] == pipeline.process_one(order)["because"]
    listed, caught_out = json.loads(blocked)
    assert (listed["action"], listed["decided_by"]) == ("block", "block list: customer")
    assert (caught_out["action"], caught_out["decided_by"]) == ("block", "model")
    assert caught_out["because"].startswith("note")
    metrics = f"http://127.0.0.1:{metrics_port}/metrics"
    assert eventually(lambda: Scrape.of(metrics).total("labels_total", outcome="withdrawn")) == 1


def test_a_metrics_file_leads_to_a_page(site):
    for program, package in (
        ("curl", "curl"),
        ("prometheus", "prometheus"),
        ("amtool", "prometheus-alertmanager"),
    ):
        tool(program, package=package)
    ports = dict(zip(("9090", "9093", "9464"), free_ports(3), strict=True))

    def here(path):
        text = path.read_text().replace("localhost:9092", site.broker.address)
        return re.sub("localhost:(9090|9093|9464)", lambda found: f"127.0.0.1:{ports[found[1]]}", text)

    shutil.copy(ROOT / "replay_data/host_metrics.csv", site.directory / "history.csv")
    scraping = shutil.copytree(ROOT / "deploy", site.directory / "deploy") / "prometheus/localhost.yml"
    scraping.write_text(here(scraping).replace("15s", "1s"))
    page = steps_of(here(ROOT / "docs/paging.md"))
    (config,) = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    (site.directory / "hosts.toml").write_text(f"{config}[metrics]\nport = {ports['9464']}\n")

    counted, _, paged, watched = map(Shell(site).run, re.findall(r"```sh\n(.*?)```", page, re.DOTALL))

    assert "Incidents: 3 opened, 0 still open" in counted
    assert len(re.findall(r"StreamensIncident .* web.*latency_ms", paged)) == 1
    assert json.loads(watched)["data"]["result"][0]["metric"]["job"] == "streamens"


@pytest.mark.parametrize("job", range(2))
def test_the_readme_shows_what_its_commands_print_and_make_demo_runs_them(job, tmp_path, monkeypatch):
    blocks = re.findall(
        r"```console\n\$ streamens (.*?)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
    )
    command, shown = blocks[job]
    monkeypatch.chdir(tmp_path)
    Path("replay_data").symlink_to(ROOT / "replay_data")
    assert {*shown.splitlines()} <= {line.rstrip() for line in run(*command.split()).out.splitlines()}
    assert command in " ".join(
        (ROOT / "Makefile").read_text().replace("\\\n", "").replace("demo/", "").split()
    )

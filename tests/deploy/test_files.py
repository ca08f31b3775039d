"""What can be checked of deploy/ without a container engine."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.run.metrics.server import serve
from streamens.run.notify.notifier import Notifier
from streamens.run.serve.app import make_app
from tests.run.metrics.scraping import get, promtool, route, tool

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def test_promtool_accepts_the_rules_and_their_unit_tests():
    promtool("check", "rules", DEPLOY / "prometheus/rules.yaml")
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")
    promtool("test", "rules", DEPLOY / "prometheus/rules_test.yaml")


def test_amtool_accepts_the_routes_and_an_incident_reaches_the_pager():
    amtool = tool("amtool", package="prometheus-alertmanager")
    routes = ["config", "routes", "test", f"--config.file={DEPLOY / 'alertmanager/alertmanager.yml'}"]
    labels = ["alertname=StreamensIncident", "severity=warning"]
    assert subprocess.check_output([amtool, *routes, *labels], text=True).strip() == "pager"


def test_each_alert_has_a_unit_test_and_a_paragraph_in_the_runbook():
    alerts = [rule for rule in read("prometheus/rules.yaml")["groups"][0]["rules"] if "alert" in rule]
    names = [alert["alert"] for alert in alerts]
    tested = re.findall(r'alertname="(\w+)"', (DEPLOY / "prometheus/rules_test.yaml").read_text())
    assert set(tested) == set(names)
    assert (
        re.findall(r"^### (Streamens\w+)\n\n[^#\n]", (ROOT / "docs/operating.md").read_text(), re.M) == names
    )
    for alert in alerts:
        assert alert["annotations"]["runbook"] == f"docs/operating.md#{alert['alert'].lower()}"


@pytest.mark.parametrize("place", ["compose", "kubernetes"])
def test_a_container_s_configuration_loads_and_can_be_scraped_from_outside(place):
    config = load_config(DEPLOY / place / "pipeline.toml")
    Engine(config)
    Notifier(config)
    assert config.metrics.host == "0.0.0.0"
    assert f"EXPOSE {config.metrics.port}\n" in (DEPLOY / "Dockerfile").read_text()


def test_the_probes_ask_for_routes_that_exist():
    (container,) = read("kubernetes/deployment.yaml")["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    with serve(load_config(None, {"metrics": {"port": 0}})) as (_, url):
        for probe, before_joining in {
            "startupProbe": 200,
            "livenessProbe": 200,
            "readinessProbe": 503,
        }.items():
            request = container[probe]["httpGet"]
            assert ports[request["port"]] == load_config(DEPLOY / "kubernetes/pipeline.toml").metrics.port
            assert get(route(url, request["path"].lstrip("/")))[0] == before_joining


def test_the_scoring_service_s_manifests_fit_its_configuration():
    deployment, service = yaml.safe_load_all((DEPLOY / "kubernetes/serve.yaml").read_text())
    pod, settings = deployment["spec"]["template"], load_config(DEPLOY / "kubernetes/pipeline.toml").serve
    (container,), (port,) = pod["spec"]["containers"], service["spec"]["ports"]
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    assert container["ports"] == [{"name": port["targetPort"], "containerPort": settings.port}]
    assert str(Path(settings.token_file).parent) in [
        mount["mountPath"] for mount in container["volumeMounts"]
    ]
    probed = {probe["httpGet"]["path"] for name, probe in container.items() if name.endswith("Probe")}
    assert probed < {each.path for each in make_app(None, None, None).routes}

    settings = load_config(DEPLOY / "compose/pipeline.toml").serve
    assert read("compose/compose.yaml")["services"]["serve"]["ports"] == [f"127.0.0.1:8080:{settings.port}"]


def test_every_file_that_is_mounted_or_copied_exists():
    services = read("compose/compose.yaml")["services"].values()
    mounted = [volume.split(":")[0] for service in services for volume in service.get("volumes", [])]
    assert mounted and all((DEPLOY / "compose" / path).exists() for path in mounted)

    copied = " ".join(
        re.findall(r"^COPY (?!--from)(.+) \S+$", (DEPLOY / "Dockerfile").read_text(), re.M)
    ).split()
    assert copied and all((ROOT / path).exists() for path in copied)
    assert sorted(copied) == sorted(re.findall(r"!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text()))


def test_no_two_panels_share_an_id_or_a_place():
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    cells = [
        (place["x"] + across, place["y"] + down)
        for place in (panel["gridPos"] for panel in panels)
        for across in range(place["w"])
        for down in range(place["h"])
    ]
    assert len(set(cells)) == len(cells)
    assert len({panel["id"] for panel in panels}) == len(panels)


@pytest.mark.parametrize("name", ["prometheus.yml", "kubernetes.yml", "localhost.yml"])
def test_prometheus_scrapes_often_enough_for_the_dashboard_s_rates(name):
    interval = yaml.safe_load((DEPLOY / "prometheus" / name).read_text())["global"]["scrape_interval"]
    assert int(interval.removesuffix("s")) <= 15

"""Reading metrics as a client would."""

import os
import shutil
import subprocess
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families


def get(url):
    """The status and the text."""
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        with error:
            return error.code, error.read().decode()


def route(metrics_url, name):
    return metrics_url.removesuffix("metrics") + name


class Scrape:
    def __init__(self, families):
        self.families = list(families)

    @classmethod
    def of(cls, url):
        return cls(text_string_to_metric_families(get(url)[1]))

    def series(self, name, **labels):
        return [
            sample
            for family in self.families
            for sample in family.samples
            if sample.name == f"streamens_{name}" and labels.items() <= sample.labels.items()
        ]

    def total(self, name, **labels):
        """The sum of the series that have these labels, or None if none has."""
        series = self.series(name, **labels)
        return sum(sample.value for sample in series) if series else None

    def by(self, label, name, **labels):
        return {sample.labels[label]: sample.value for sample in self.series(name, **labels)}


def tool(name, package="prometheus"):
    if shutil.which(name) is None:
        advice = f"{name} is not installed. On Debian: apt-get install --no-install-recommends {package}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)
    return name


def promtool(*arguments, text=None):
    done = subprocess.run([tool("promtool"), *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

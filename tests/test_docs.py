"""The manual stays true."""

import doctest
import re
import tomllib
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

from streamens.config.loading import load_config
from tests.config.reference import PAGE, page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def pages_with(text):
    chosen = [path for path in PAGES if text in path.read_text()]
    return pytest.mark.parametrize("path", chosen, ids=lambda path: path.name)


def test_the_configuration_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m tests.config.reference"


@pages_with(">>> ")
def test_python_examples_run(path, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert doctest.testfile(str(path), module_relative=False).failed == 0


@pages_with("```toml")
def test_configuration_examples_load(path):
    for example in re.findall(r"```toml\n(.*?)```", path.read_text(), re.DOTALL):
        settings = {"id": "id", "time": "time", "label": "label"} | tomllib.loads(example)
        if "kafka" in settings:  # an example may leave out what it is not about
            settings["kafka"] = {"brokers": ["localhost:9092"], "input": "records"} | settings["kafka"]
        load_config(None, settings)


@pages_with("](")
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_architecture_page_names_real_files_and_functions():
    text = (ROOT / "docs/architecture.md").read_text()
    assert not [
        name for name in re.findall(r"`([\w/]+\.py)`", text) if not (ROOT / "streamens" / name).exists()
    ]
    steps = re.findall(r"^\| \d+ \| `(.*?)\.py` \| (.*?) \|", text, re.MULTILINE)
    assert steps
    for file, names in steps:
        module = import_module(f"streamens.{file.replace('/', '.')}")
        assert all(callable(attrgetter(name)(module)) for name in re.findall(r"`(.*?)`", names))

"""The fields of what the commands and `Pipeline` give. Each function yields one line for each."""

import json

import pyarrow.parquet as pq

from streamens import Pipeline
from tests.cli.running import run
from tests.compatibility.stream import CLASSES, NUMBERS, records, write_stream

# The keys of these tables are names from the data or the models, and not fields.
OPEN_TABLES = ("expert_weights", "over_cap", "sizes")


def paths(value, path):
    """Every field of a JSON value, however deep."""
    if isinstance(value, list):
        for item in value:
            yield from paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from () if key in OPEN_TABLES else paths(item, f"{path}.{key}")


def summary(command, *arguments):
    ran = run(command, *arguments, "--json")
    assert ran.status == 0, ran.err
    return paths(json.loads(ran.out), command)


def replay(folder):
    """With `inspect`, which needs its checkpoint."""
    source = write_stream(folder / "stream.jsonl")
    cases = {"classes": (CLASSES, []), "numbers": (NUMBERS, ["--key", "site", "--partitions", 2])}
    for case, (settings, flags) in cases.items():
        config, output, rejections = (folder / f"{case}.{suffix}" for suffix in ("toml", "parquet", "jsonl"))
        config.write_text(settings)
        yield from summary(
            "replay", source, "-c", config, *flags, "--output", output, "--rejections", rejections
        )
        yield from (f"--output of {case}: {field.name} ({field.type})" for field in pq.read_schema(output))
        yield from (f"--rejections: {field}" for field in json.loads(rejections.read_text()))

        results = Pipeline(config).process(list(records()))
        yield from (f"Pipeline.process of {case}: {each.name} ({each.type})" for each in results.table.schema)
        yield f"Pipeline.process gives {', '.join(results._fields)}"
    yield from summary("replay", source, "--checkpoint", folder / "checkpoint")
    yield from summary("inspect", folder / "checkpoint")


def compare(folder):
    first, second = (write_stream(folder / f"{seed}.jsonl", seed) for seed in (0, 1))
    seeds = "--workers", 1, "--seed", 1, "--seed", 2
    yield from summary("compare", first, second, *seeds, "--seed", 3, "--label", "outcome", "--ignore", "id")
    yield from summary("compare", first, *seeds, "--label", "amount", "--task", "regression")
    yield from summary("compare", first, *seeds, "--anomaly-truth", "odd")

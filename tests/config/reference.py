"""Writes docs/configuration.md from the settings themselves."""

import json
from inspect import cleandoc
from pathlib import Path

import msgspec
from msgspec import inspect

from streamens.cli.settings import FLAGS
from streamens.config.schema import Config

PAGE = Path(__file__).parents[2] / "docs" / "configuration.md"
OPENING = """# Configuration

<!-- Written by `python -m tests.config.reference`. -->

Settings come from a TOML file (`--config FILE`), and flags override it.
`streamens init FILE` prints one to start from.
"""
PLAIN = {
    inspect.StrType: "text",
    inspect.BoolType: "true or false",
    inspect.IntType: "whole number",
    inspect.FloatType: "number",
    inspect.DateTimeType: "date and time",
    inspect.AnyType: "any",
}
BOUNDS = {"ge": "from", "gt": "above", "le": "to", "lt": "below"}


def inner(kind):
    return inner(kind.type) if isinstance(kind, inspect.Metadata) else kind


def table_in(kind):
    """The struct that a key holds, if any, and whether there is one for each name."""
    kind = inner(kind)
    if isinstance(kind, inspect.UnionType):
        return table_in(kind.types[0])
    if isinstance(kind, inspect.DictType):
        return table_in(kind.value_type)[0], True
    return (kind if isinstance(kind, inspect.StructType) else None), False


def values(kind):
    kind = inner(kind)
    match kind:
        case inspect.UnionType():
            return ", or ".join(values(each) for each in kind.types if not isinstance(each, inspect.NoneType))
        case inspect.LiteralType():
            return ", ".join(f"`{json.dumps(value)}`" for value in kind.values)
        case inspect.VarTupleType() | inspect.ListType():
            return f"list of {values(kind.item_type)}"
        case inspect.DictType():
            return "table"
        case inspect.StructType():
            return "tables"
    bounds = [
        f"{word} {bound:,}" for key, word in BOUNDS.items() if (bound := getattr(kind, key, None)) is not None
    ]
    return " ".join([PLAIN[type(kind)], *bounds])


def section(struct, path, is_repeated=False):
    flags = {flag.key: name for name, flag in FLAGS.items()}
    rows, nested = [], []
    for field in struct.fields:
        key = f"{path}.{field.encode_name}".lstrip(".")
        table, named = table_in(field.type)
        if table:
            nested += section(table, f"{key}.NAME" if named else key)
            continue
        unset = field.default in (None, (), msgspec.NODEFAULT)
        default = "required" if field.required else "" if unset else f"`{json.dumps(field.default)}`"
        flag = f"`{flags[key]}`" if key in flags else ""
        meaning = field.type.extra_json_schema["description"]
        rows.append(f"| `{field.encode_name}` | {flag} | {values(field.type)} | {default} | {meaning} |")
        if isinstance(listed := inner(field.type), inspect.VarTupleType) and table_in(listed.item_type)[0]:
            nested += section(inner(listed.item_type), key, is_repeated=True)
    name = f"[[{path}]]" if is_repeated else f"[{path}]"
    heading = f"## `{name}`" if path else "## Top level"
    columns = ["| Key | Flag | Values | Default | Meaning |", "|---|---|---|---|---|"]
    return [heading, "", cleandoc(struct.cls.__doc__), "", *columns, *rows, "", *nested]


def page():
    return "\n".join([OPENING, *section(inspect.type_info(Config), "")])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

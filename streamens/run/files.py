"""Opening files as the configuration says."""

from collections.abc import Iterable
from contextlib import suppress
from os import PathLike

from msgspec.structs import replace

from streamens.config.schema import Config
from streamens.features.conditions.syntax import FIELD, NUMERIC, parse
from streamens.features.conditions.tokens import Mistake
from streamens_connectors.files import FileReader, read
from streamens_connectors.formats.source import FileOptions


def open_files(paths: Iterable[str | PathLike[str]], config: Config) -> FileReader:
    """The files as one stream, in which fields are spelt as the configuration spells them."""
    file = config.file
    options = FileOptions(
        format=file.format,
        encoding=file.encoding,
        delimiter="\t" if file.delimiter in ("tab", "\\t") else file.delimiter,
        header=file.header,
        skip_lines=file.skip_lines,
        decimal=file.decimal,
        spellings=named_fields(config),
        verbatim=(*config.fields.category, *config.fields.ignore, *filter(None, [config.id])),
        categories=config.fields.category,
    )
    return read(paths, options)


def with_declared(config: Config, reader: FileReader) -> Config:
    """The configuration, with the categories that the file declares and the user has not overridden."""
    taken = {*config.fields.category, *config.fields.number, *config.roles.values()}
    declared = [name for name in reader.nominals if name not in taken]
    values = {value for values in reader.nominals.values() for value in values}
    fields = replace(
        config.fields,
        category=(*config.fields.category, *declared),
        missing=tuple(text for text in config.fields.missing if text not in values),
    )
    return replace(config, fields=fields)


def named_fields(config: Config) -> tuple[str, ...]:
    """Every field that the configuration names."""
    fields = config.fields
    names: list[str | None] = [*config.roles.values(), *fields.category, *fields.number, *fields.text]
    names += [*fields.ignore, config.anomaly.per, *config.predict.opinions]
    conditions = [*(rule.when for rule in config.rules.values()), *config.derived.values()]
    for window in config.windows.values():
        names += [window.field, *([window.per] if isinstance(window.per, str) else window.per)]
        conditions += [window.where] if window.where else []
    for source in conditions:
        with suppress(Mistake):  # whoever evaluates it says what is wrong
            names += [node.text for node in parse(source, NUMERIC).walk() if node.sort == FIELD]
    return tuple(dict.fromkeys(name for name in names if name is not None))

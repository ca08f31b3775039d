"""Files as a source, opened as the configuration says."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from streamens.config.schema import Config
from streamens.errors import CheckpointError, ConfigError
from streamens.features.conditions.syntax import FIELD, NUMERIC, parse
from streamens.features.conditions.tokens import Mistake
from streamens.run.sources.source import Source
from streamens.state.state import State
from streamens_connectors.batch import Batch
from streamens_connectors.files import FileReader, read
from streamens_connectors.formats.source import FileOptions


class FileSource(Source):
    """Files have no stable offsets, so they are read again from the start. The position is their hashes.

    `config` is the one given, with the categories that the files declare.
    """

    def __init__(self, names: Sequence[str], config: Config) -> None:
        self._names, self._reader = names, open_files(names, config)
        self.config = with_declared(config, self._reader)
        self.fields, self.progress = self._reader.fields, self._reader.progress

    @property
    def notes(self) -> Sequence[str]:
        return self._reader.notes

    def place(self, row: int) -> str:
        return self._reader.place(row)

    def seek(self, position: State | None, may_grow: bool = True) -> None:
        """The stream may have grown at its end: by lines in its last file, or by further files."""
        files = [fingerprint(name) for name in self._names]
        self.position = {"files": files}
        if position is None:
            return
        earlier = position["files"]
        if len(files) < len(earlier) or (len(files) > len(earlier) and not may_grow):
            raise CheckpointError(f"it was made from {', '.join(each['name'] for each in earlier)}")
        for then, now in zip(earlier, files, strict=False):
            if may_grow and then is earlier[-1] and then["ends_a_line"] and now["size"] > then["size"]:
                now = fingerprint(now["name"], then["size"])
            if now["sha256"] != then["sha256"]:
                raise CheckpointError(
                    f"{now['name']} is not the input that it was made from ({then['name']}, "
                    f"{then['size']:,} bytes). Name another folder to start afresh."
                )

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._reader:
            self.progress = self._reader.progress
            yield batch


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
    names += [*fields.ignore, *config.anomaly.key_fields, *config.predict.opinions]
    names += [name for _, name in config.decision_fields()]
    conditions = [*(rule.when for rule in config.rules.values()), *config.derived.values()]
    for window in config.windows.values():
        names += [window.field, *([window.per] if isinstance(window.per, str) else window.per)]
        conditions += [window.where] if window.where else []
    for source in conditions:
        with suppress(Mistake):  # whoever evaluates it says what is wrong
            names += [node.text for node in parse(source, NUMERIC).walk() if node.sort == FIELD]
    return tuple(dict.fromkeys(name for name in names if name is not None))


def fingerprint(name: str, size: int | None = None) -> State:
    """What tells a file, or its first `size` bytes, from any other."""
    if name == "-" or not Path(name).is_file():
        raise ConfigError(f"--checkpoint needs input that can be read again, and {name!r} is not a file")
    size = Path(name).stat().st_size if size is None else size
    digest, last = digest_of(Path(name), 0, size)
    return {"name": name, "size": size, "sha256": digest, "ends_a_line": last == b"\n"}


def digest_of(path: Path, start: int, stop: int) -> tuple[str, bytes]:
    """The hash of a range of a file, and the last byte in it."""
    digest, last = hashlib.sha256(), b""
    with path.open("rb") as file:
        file.seek(start)
        while piece := file.read(min(stop - file.tell(), 1 << 20)):
            digest.update(piece)
            last = piece[-1:]
    return digest.hexdigest(), last

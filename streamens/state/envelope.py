"""The stored form of snapshots, for files and for the state topic alike.

    magic | version | size of the outline | size of the body | SHA-256 of all the rest | zstd(body)

The body is a JSON outline, then the bytes of each array. Reading one runs no code that it names.
The outline lists blocks by their hashes. They are stored apart, or in a single file they follow the envelope:

    envelope | each block, in the order of their names | size of the envelope | end mark
"""

import hashlib
import io
import json
import math
import struct
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from streamens.config.schema import Config
from streamens.errors import CheckpointError
from streamens.state import version1
from streamens.state.blocks import Block, name_of
from streamens.state.components import Snapshot, Stored, restoring
from streamens.state.state import State

VERSION = 3
MAGIC = b"STREAMENS\x00"
HEADER = struct.Struct(f"<{len(MAGIC)}sHQQ")
END_MARK = b"\x00BLOCKS\x00"
TRAILER = struct.Struct(f"<Q{len(END_MARK)}s")
BLOCK_NAME = "[0-9a-f]{32}"
DIGEST_BYTES = hashlib.sha256().digest_size
# What a blob may claim to hold. The outline's limit is lower because parsed JSON is many times its text.
MAX_BODY_BYTES = 4 << 30
MAX_OUTLINE_BYTES = 256 << 20
READ_BYTES = 16 << 20  # memory is taken as the body really arrives, not as the header claims
DTYPES = frozenset(["|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"])


Path = list[str | int]  # the keys and indices that lead to a place in the state, which holds null


class Packed(NamedTuple):
    """An envelope, and the blocks that it names."""

    blob: bytes
    blocks: dict[str, Block]

    @property
    def size(self) -> int:
        return len(self.blob) + sum(block.size for block in self.blocks.values())

    def whole(self) -> Iterator[bytes]:
        """The pieces of a single file."""
        yield self.blob
        if self.blocks:
            yield from (self.blocks[name].read() for name in sorted(self.blocks))
            yield TRAILER.pack(len(self.blob), END_MARK)


class _BlockPlace(NamedTuple):
    holder: Any
    key: str | int
    name: str
    size: int


class Checkpoint(NamedTuple):
    engines: list[Snapshot]  # one, or one for each partition of a replay
    run: Snapshot  # the components of whatever ran them: a replay, the daemon or a `Pipeline`
    config: dict[str, Any]  # plain values, from which nothing may be imported
    version: int  # of the format
    written_by: str  # the release of streamens
    block_places: list[_BlockPlace]  # each holds None until it is filled

    @property
    def block_sizes(self) -> dict[str, int]:
        return dict(sorted((place.name, place.size) for place in self.block_places))

    def fill(self, blocks: Mapping[str, Block | None]) -> None:
        for holder, key, name, _ in self.block_places:
            holder[key] = blocks[name]


class _ArrayEntry(msgspec.Struct, array_like=True):
    path: Path
    dtype: str
    shape: list[int]


class _BlockEntry(msgspec.Struct, array_like=True):
    path: Path
    name: Annotated[str, msgspec.Meta(pattern=rf"^{BLOCK_NAME}\Z")]
    size: Annotated[int, msgspec.Meta(ge=1, le=MAX_BODY_BYTES)]


class _Outline(msgspec.Struct):
    written_by: str
    config: dict[str, Any]
    state: dict[str, Any]
    arrays: list[_ArrayEntry]
    blocks: list[_BlockEntry] = []


def pack(engines: list[Snapshot], run: Snapshot, config: Config) -> bytes:
    """With its blocks, all in memory."""
    return b"".join(pack_apart(engines, run, config).whole())


def pack_apart(engines: list[Snapshot], run: Snapshot, config: Config) -> Packed:
    """The same state and configuration always give the same bytes."""
    taken: list[tuple[Path, Any]] = []
    state = _without_arrays({"engines": [*map(_plain, engines)], "run": _plain(run)}, [], taken)
    found = [(path, each) for path, each in taken if not isinstance(each, Block)]
    blocks = [(path, each) for path, each in taken if isinstance(each, Block)]
    outline = {
        "written_by": version("streamens"),
        # These tables lead to secrets, and no model depends on them.
        "config": msgspec.to_builtins(
            msgspec.structs.replace(config, kafka=None, prometheus=None, notify=None, serve=None)
        ),
        "state": state,
        "arrays": [(path, array.dtype.str, array.shape) for path, array in found],
        "blocks": [(path, block.name, block.size) for path, block in blocks],
    }
    # Unlike msgspec's, this encoder keeps NaN, infinities and the 128-bit integers of a random state.
    text = json.dumps(outline, separators=(",", ":")).encode()
    size = len(text) + sum(array.nbytes for _, array in found)
    if len(text) > MAX_OUTLINE_BYTES or size > MAX_BODY_BYTES:
        raise CheckpointError(f"the state is too large for a checkpoint: {size:,} bytes")
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        stream.write(text)
        for _, array in found:
            stream.write(array.ravel().view(np.uint8))
    header, body = HEADER.pack(MAGIC, VERSION, len(text), size), sink.getvalue()
    return Packed(b"".join([header, _digest(header, body), body]), {each.name: each for _, each in blocks})


def unpack(blob: bytes, place: str) -> Checkpoint:
    """Read what `pack` wrote. `place` names the file or the topic in a refusal."""
    return read_whole(io.BytesIO(blob), place, Block, lambda _: b"")


def read_whole(
    file: BinaryIO,
    place: str,
    keep: Callable[[bytes], Block | None] | None,
    fetch: Callable[[str], bytes],
    only: Callable[[Checkpoint], set[str]] | None = None,
) -> Checkpoint:
    """Blocks come from the file if it has them, and else from `fetch`. Only one is in memory at a time."""
    length = file.seek(0, io.SEEK_END)
    file.seek(max(length - TRAILER.size, 0))
    size, mark = TRAILER.unpack(file.read().rjust(TRAILER.size))
    file.seek(0)
    checkpoint = open_envelope(file.read(min(size, length) if mark == END_MARK else length), place)
    if keep is not None:
        blocks: dict[str, Block | None] = dict.fromkeys(checkpoint.block_sizes)
        wanted = only(checkpoint) if only else set(blocks)
        for name, size in checkpoint.block_sizes.items():
            if name not in wanted:
                file.seek(size, io.SEEK_CUR)
                continue
            data = file.read(min(size, length)) if mark == END_MARK else fetch(name)
            if name_of(data) != name:
                raise CheckpointError(f"{place}: damaged checkpoint: the block {name} is missing or changed")
            blocks[name] = keep(data)
        checkpoint.fill(blocks)
    return checkpoint


def open_envelope(blob: bytes, place: str) -> Checkpoint:
    """Its blocks are still to be filled in."""
    if not blob or not MAGIC.startswith(blob[: len(MAGIC)]):
        raise CheckpointError(f"{place}: not a streamens checkpoint")
    if len(blob) < HEADER.size + DIGEST_BYTES:
        raise CheckpointError(f"{place}: damaged checkpoint: it is cut short")
    _, format_version, outline_size, size = HEADER.unpack_from(blob)
    if format_version > VERSION:
        raise CheckpointError(
            f"{place}: the checkpoint has format version {format_version}, and this streamens reads "
            f"up to version {VERSION}. Upgrade streamens to use it."
        )
    body = memoryview(blob)[HEADER.size + DIGEST_BYTES :]
    if blob[HEADER.size : HEADER.size + DIGEST_BYTES] != _digest(blob[: HEADER.size], body):
        raise CheckpointError(f"{place}: damaged checkpoint: its checksum does not match")
    if outline_size > MAX_OUTLINE_BYTES or size > MAX_BODY_BYTES:
        raise CheckpointError(f"{place}: the checkpoint is larger than any that streamens writes")
    try:
        with pa.CompressedInputStream(pa.BufferReader(body), "zstd") as stream:
            outline = _read_body(stream, outline_size, size)
        places = [_BlockPlace(*_place(outline, each.path), each.name, each.size) for each in outline.blocks]
    except (ValueError, LookupError, TypeError, OSError, RecursionError, MemoryError) as error:
        raise CheckpointError(f"{place}: damaged checkpoint: {str(error) or 'out of memory'}") from None
    with restoring(place, "damaged checkpoint"):
        if format_version == 1:
            engines, run = version1.split(outline.state)
        else:
            engines, run = [*map(_snapshot, outline.state["engines"])], _snapshot(outline.state["run"])
    return Checkpoint(engines, run, outline.config, format_version, outline.written_by, places)


def _plain(snapshot: Snapshot) -> State:
    return {name: stored._asdict() for name, stored in sorted(snapshot.items())}


def _snapshot(plain: State) -> Snapshot:
    snapshot = {name: Stored(**stored) for name, stored in plain.items()}
    if not all(type(version) is int and version >= 1 for version, _ in snapshot.values()):
        raise ValueError("a component has no version")
    return snapshot


def _digest(header: bytes, body: memoryview) -> bytes:
    digest = hashlib.sha256(header)
    digest.update(body)
    return digest.digest()


def _without_arrays(value: Any, path: Path, found: list[tuple[Path, Any]]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Block) or (isinstance(value, np.ndarray) and value.dtype.str in DTYPES):
        found.append((path, value))
        return None
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {str, int, float, type(None)}:  # the long lists: ids and categories
            return value
        return [_without_arrays(item, [*path, index], found) for index, item in enumerate(value)]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _without_arrays(item, [*path, key], found) for key, item in value.items()}
    raise TypeError(f"the state at {path} is not plain data: {value!r:.80}")


def _read_body(stream: pa.NativeFile, outline_size: int, size: int) -> _Outline:
    outline = msgspec.convert(json.loads(_read(stream, outline_size)), _Outline)
    if any(entry.dtype not in DTYPES or min(entry.shape, default=0) < 0 for entry in outline.arrays):
        raise ValueError("an array is not a block of numbers")
    sizes = [math.prod(entry.shape) * np.dtype(entry.dtype).itemsize for entry in outline.arrays]
    if outline_size + sum(sizes) != size:
        raise ValueError("its arrays do not add up to its stated size")
    for entry, array_size in zip(outline.arrays, sizes, strict=True):
        holder, key = _place(outline, entry.path)
        holder[key] = np.frombuffer(_read(stream, array_size), entry.dtype).reshape(entry.shape)
    if stream.read(1):
        raise ValueError("it holds more than its stated size")
    return outline


def _place(outline: _Outline, path: Path) -> tuple[Any, str | int]:
    holder: Any = outline.state
    for step in path[:-1]:
        holder = holder[step]
    if holder[path[-1]] is not None:
        raise ValueError("an array has no place in the state")
    return holder, path[-1]


def _read(stream: pa.NativeFile, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (piece := stream.read(min(size - len(data), READ_BYTES))):
            raise ValueError("it holds less than its stated size")
        data += piece
    return data

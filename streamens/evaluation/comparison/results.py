"""What a comparison found. These names are the fields of `--json`; None means that a figure is undefined."""

from msgspec import Struct


class ChunkFigures(Struct):
    won: int
    lost: int
    normalised: float | None
    deviation: float | None


class Standing(Struct):
    name: str
    scores: dict[str, float | None]  # by measure, like `chunks`
    chunks: dict[str, ChunkFigures]
    seconds: float
    state_bytes: int


class Pair(Struct):
    ahead: str
    behind: str
    difference: float
    low: float
    high: float
    p_value: float
    significant: bool


class StreamResult(Struct):
    source: str
    records: int
    rejected: int
    judged: int
    chunks: int
    baselines: dict[str, dict[str, float | None]]  # by name, then by measure
    candidates: list[Standing]  # best first
    pairs: list[Pair]  # empty where the stream allows no test
    verdict: str
    warnings: list[str]


class Ranked(Struct):
    name: str
    mean_rank: float
    p_value: float | None  # against the first
    significant: bool


class ImanDavenport(Struct):
    chi_square: float
    f: float | None
    p_value: float


class AcrossStreams(Struct):
    test: str  # wilcoxon or friedman
    streams: int
    p_value: float
    significant: bool
    iman_davenport: ImanDavenport | None
    critical_difference: float
    candidates: list[Ranked]  # best first


class Comparison(Struct, omit_defaults=True):
    verdict: str
    measure: str
    level: float
    delay: int | str
    label_fraction: float
    ask_rate: float | None
    chunk_size: int
    candidates: list[str]
    streams: list[StreamResult]
    across_streams: AcrossStreams | None
    positive: str | None = None  # the class whose score was compared; left out of the JSON otherwise

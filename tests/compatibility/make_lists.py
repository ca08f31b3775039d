"""Lists the public surface of the streamens in use: `python -m tests.compatibility.make_lists FOLDER`.

Each release gets a folder, which is never made again. version1 is of commit 6e9ee5d.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.broker.server import Broker
from tests.compatibility import declared, outputs
from tests.compatibility.daemon import daemon

# Each takes a scratch folder.
WITHOUT_A_BROKER = {
    "commands": lambda _: declared.commands(),
    "configuration": lambda _: declared.configuration(),
    "names": declared.names,
    "python": lambda _: declared.python(),
    "replay": outputs.replay,
    "compare": outputs.compare,
}


def make(folder, scratch):
    def write(part, lines):
        (folder / f"{part}.txt").write_text("".join(f"{line}\n" for line in sorted(set(lines))))

    folder.mkdir()
    for part, find in WITHOUT_A_BROKER.items():
        write(part, find(scratch))
    with Broker(scratch) as broker:
        write("daemon", daemon(broker, scratch))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        make(Path(sys.argv[1]), Path(scratch))

"""Opens a landing file as plain bytes, whatever its name says."""

import gzip
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from headrace_resources.config.limits import Limits
from headrace_resources.errors import BadFileError

BLOCK_BYTES = 2**20
_MOST_LAYERS = 5
_ANY_EXPANSION_BYTES = 256 * 2**20


def size_of(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def head_of(file: IO[bytes], size: int) -> bytes:
    return os.pread(file.fileno(), size, 0)


def _decompressor(file: IO[bytes]) -> Any:
    magic = head_of(file, 4)
    if magic.startswith(b"\x1f\x8b\x08"):
        return gzip.GzipFile(fileobj=file, mode="rb")
    # The second is the skippable frame with which pzstd begins.
    if magic in (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"):
        import pyarrow

        return pyarrow.CompressedInputStream(pyarrow.PythonFile(file, "r"), "zstd")
    return None


def blocks(stream: Any) -> Iterator[bytes]:
    try:
        while block := bytes(stream.read(BLOCK_BYTES)):
            yield block
    except (EOFError, OSError, zlib.error) as error:
        if isinstance(error, OSError) and error.errno:  # The disk's fault, not the content's.
            raise
        raise BadFileError(f"truncated or damaged compressed data: {error}") from None


@dataclass
class Budget:
    """How far a landing file may unpack, over all of its layers and members."""

    limits: Limits
    packed_bytes: int
    spent: int = 0

    def spend(self, size: int) -> None:
        self.spent, limits = self.spent + size, self.limits
        if max(self.spent, self.packed_bytes) > limits.max_file_bytes:
            raise BadFileError(f"it holds more than {limits.max_file_bytes:,} bytes (limits.max_file_bytes)")
        if self.spent > max(_ANY_EXPANSION_BYTES, self.packed_bytes * limits.max_expansion):
            raise BadFileError(
                f"it unpacks to more than {limits.max_expansion} times its size (limits.max_expansion)"
            )

    @contextmanager
    def unpacked(self, file: IO[bytes], *, is_stream: bool = False) -> Iterator[IO[bytes]]:
        self.spend(0)
        with ExitStack() as stack:
            for layer in range(_MOST_LAYERS):
                if (stream := file if is_stream and not layer else _decompressor(file)) is None:
                    yield file
                    return
                # It has no name, so that even a killed process leaves no copy of the data behind.
                file = stack.enter_context(tempfile.TemporaryFile())
                for block in blocks(stream):
                    self.spend(file.write(block))
                file.seek(0)
        raise BadFileError(f"it is compressed {_MOST_LAYERS} times over")


@contextmanager
def unpacked(path: Path, limits: Limits) -> Iterator[IO[bytes]]:
    """A zip stays as it is, since each of its members has a format of its own."""
    with path.open("rb") as file, Budget(limits, size_of(file)).unpacked(file) as plain:
        yield plain

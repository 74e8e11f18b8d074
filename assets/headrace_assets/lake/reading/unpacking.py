"""Opens a landing file as plain bytes, whatever its name says."""

import gzip
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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


def check_size(unpacked_bytes: int, packed_bytes: int, limits: Limits) -> None:
    if unpacked_bytes > limits.max_file_bytes:
        raise BadFileError(f"it holds more than {limits.max_file_bytes:,} bytes (limits.max_file_bytes)")
    if unpacked_bytes > max(_ANY_EXPANSION_BYTES, packed_bytes * limits.max_expansion):
        raise BadFileError(
            f"it unpacks to more than {limits.max_expansion} times its size (limits.max_expansion)"
        )


def _decompressor(file: IO[bytes]) -> Any:
    magic = head_of(file, 4)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    # The second is the skippable frame with which pzstd begins.
    if magic in (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"):
        import pyarrow

        return pyarrow.CompressedInputStream(file, "zstd")
    return None


def _next_block(stream: Any) -> bytes:
    try:
        return bytes(stream.read(BLOCK_BYTES))
    except (EOFError, OSError, zlib.error) as error:
        if isinstance(error, OSError) and error.errno:  # The disk's fault, not the content's.
            raise
        raise BadFileError(f"truncated or damaged compressed data: {error}") from None


@contextmanager
def unpacked(path: Path, limits: Limits) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        size = size_of(file)
        check_size(size, size, limits)
        for _ in range(_MOST_LAYERS):
            if (stream := _decompressor(file)) is None:
                yield file
                return
            # It has no name, so that even a killed process leaves no copy of the data behind.
            file = stack.enter_context(tempfile.TemporaryFile())
            while block := _next_block(stream):
                file.write(block)
                check_size(file.tell(), size, limits)
            file.seek(0)
        raise BadFileError(f"it is compressed {_MOST_LAYERS} times over")

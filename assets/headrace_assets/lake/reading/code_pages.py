"""Tells the encoding of a table that has no byte order mark."""

import re
from typing import IO

from headrace_assets.lake.reading.unpacking import BLOCK_BYTES
from headrace_resources.errors import BadFileError

_SAMPLE_BYTES = 2**16
_LEAST_CONFIDENCE = 0.025
# Over the next reading that gives other letters. Western text always has Central European close behind.
_LEAST_LEAD, _LEAST_WESTERN_LEAD = 2.5, 1.1


def code_page(file: IO[bytes]) -> str:
    """The sample is the cells that tell, since a long table may hold its first accent far down."""
    file.seek(0)
    sample = b""
    while len(sample) < _SAMPLE_BYTES and (block := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES)):
        cells = [] if block.isascii() else dict.fromkeys(re.split(rb'[\n,;\t"]', block))
        sample += b"".join(cell + b"\n" for cell in cells if not cell.isascii())
    # One damaged byte in UTF-8 must cost its row, not turn every other accent into nonsense.
    text = sample.decode(errors="replace")
    if 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    best, *others = chardet.detect_all(sample, ignore_threshold=True, prefer_superset=True, encoding_era=era)
    text = sample.decode(name := best["encoding"] or "ascii", "replace")
    rivals = [found for found in others if sample.decode(found["encoding"] or "ascii", "replace") != text]
    lead = _LEAST_WESTERN_LEAD if text == sample.decode("cp1252", "replace") else _LEAST_LEAD
    if best["confidence"] < max([_LEAST_CONFIDENCE, *(lead * rival["confidence"] for rival in rivals)]):
        raise BadFileError(
            "it is not UTF-8, and its letters fit several code pages; save it as UTF-8, or set the source's "
            "`encoding`, such as cp1252 (Western), cp949 (Korean), big5, gbk, cp932 (Japanese) or cp874"
        )
    return name

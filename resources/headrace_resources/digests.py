"""Short, stable names for content."""

import hashlib
import json
from pathlib import Path

from blake3 import blake3


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """BLAKE3, because SHA-256 would be a tenth of all the work of ingest."""
    with path.open("rb") as content:
        return hashlib.file_digest(content, blake3).hexdigest()  # type: ignore[arg-type]

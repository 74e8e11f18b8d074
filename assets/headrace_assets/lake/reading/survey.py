"""What either reader has learned of a file's keys."""

from dataclasses import dataclass, field

from headrace_assets.lake.reading.fields import FieldPath

SAMPLE_LINES = 50
READABLE = "case when _reject is null then _raw end"


@dataclass
class Survey:
    # For each object that leads to a declared field: its keys, each with its first line and its rows.
    keys: dict[FieldPath, dict[str, tuple[int, int]]]
    # SQL for the JSON that fields are read from: `_raw`, with cells that hold JSON text opened up.
    document: str = READABLE
    rows: int = 0
    row_bytes: int = 0
    # Some row is not an object, or may be past a limit.
    irregular: bool = False
    holds_json_text: bool = False
    sample: list[str] = field(default_factory=list)
    # For each column, the paths to try in turn.
    spellings: dict[str, list[FieldPath]] = field(default_factory=dict)

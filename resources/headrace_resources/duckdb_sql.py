"""How DuckDB spells names, text and column types. The reader and the warehouse both write its SQL."""

from collections.abc import Iterable


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Bound parameters would do, but the first one makes DuckDB import pandas, which takes a second."""
    quoted = "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
    return f"({quoted})" if "\0" in text else quoted


def literals(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]"

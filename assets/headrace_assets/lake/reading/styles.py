"""The two things that a value alone may not settle: its decimal mark, and the order of day and month."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """A setting that chooses between two readings of a value."""

    setting: str
    choices: tuple[str, str]
    advice: str

    @property
    def complaint(self) -> str:
        return f"is ambiguous; set the source's `{self.setting}` to {self.advice}"


DECIMAL = Style("decimal", (".", ","), 'the mark before the fraction, "." or ","')
DATE_ORDER = Style("date_order", ("dmy", "mdy"), "dmy or mdy")
STYLES = {
    "integer": DECIMAL,
    "decimal": DECIMAL,
    "float": DECIMAL,
    "timestamp": DATE_ORDER,
    "date": DATE_ORDER,
}

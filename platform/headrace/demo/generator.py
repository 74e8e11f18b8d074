"""Writes the marketplace's landing files. The rows themselves are made by the queries in `sql/`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import duckdb

SOURCES = (
    *("events", "transactions", "payment_events", "users", "profiles", "wallets", "referrals"),
    *("ad_spend", "exchange_rates"),
)
# The longest that a row trails the visit behind it; see `delays` in world.sql.
LONGEST_DELAY_DAYS = 95
_EVENTS_PER_VISIT = 6.1


def _sql(name: str) -> str:
    return (Path(__file__).with_name("sql") / f"{name}.sql").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Marketplace:
    """Days count from 0. Their files follow from these fields alone, so they can be written in any order."""

    events_per_day: int
    seed: int = 1
    first_day: date = date(2025, 9, 1)
    # Later days have no new visits, only late events and sales that close.
    open_days: int = 100_000

    def date_of(self, day: int) -> date:
        return self.first_day + timedelta(days=day)

    def deliver(
        self, landing: Path, day: int, since: int | None = None, sources: Sequence[str] = SOURCES
    ) -> Counter[str]:
        """Lands what falls due on `day`, or from `since` through `day`, and returns each source's rows."""
        variables = {
            "seed": self.seed,
            "first_day": self.first_day,
            "open_days": self.open_days,
            "visits_per_day": max(1, round(self.events_per_day / _EVENTS_PER_VISIT)),
            "first_due": day if since is None else since,
            "last_due": day,
        }
        with duckdb.connect() as connection:
            connection.execute("set enable_progress_bar = false")
            for name, value in variables.items():
                connection.execute(f"set variable {name} = ?", [value])
            connection.execute(_sql("world"))
            connection.execute(_sql("activity"))
            return Counter({source: self._write(connection, source, landing, day) for source in sources})

    def _write(self, connection: duckdb.DuckDBPyConnection, source: str, landing: Path, day: int) -> int:
        connection.execute(f"create or replace table lines as {_sql(source)}")
        counts = connection.execute("select country, count(*) from lines group by country").fetchall()
        for country, _ in counts:
            file = landing / source / (country or "") / self.date_of(day).isoformat() / f"{source}.jsonl"
            file.parent.mkdir(parents=True, exist_ok=True)
            # Renamed when whole, because a sensor may be watching.
            partial = file.with_suffix(".part")
            connection.execute(
                "copy (select line from lines where country is not distinct from $country "
                "order by sent_at, line) to $file (format csv, header false, quote '', escape '')",
                {"country": country, "file": str(partial)},
            )
            partial.replace(file)
        return sum(count for _, count in counts)

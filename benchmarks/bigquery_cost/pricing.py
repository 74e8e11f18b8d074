"""Google's on-demand rules, applied to statements, at the tables' sizes with two billion events."""

import re
from collections import defaultdict

from history import DAYS, spread_over_delivery_days

from headrace.demo.generator import LONGEST_DELAY_DAYS, Marketplace
from support.bigquery_scans import scans
from support.projects import Sandbox, transform

EVENTS = 2 * 10**9
_LEAST_BYTES = 10 * 2**20
# One for each source and country, every 15 minutes.
_FILES = 63 * 96 * DAYS
# Every currency in the world, on every day.
_RATES = 180 * DAYS
_FIXED = {"BOOLEAN": 1, "DECIMAL(38,9)": 16}


def _bytes_of(column, kind):
    """Google's logical sizes. A null is free."""
    length = {"VARCHAR": "strlen", "BLOB": "octet_length"}.get(kind)
    return (
        f'coalesce(sum(2 + {length}("{column}")), 0)'
        if length
        else f'{_FIXED.get(kind, 8)} * count("{column}")'
    )


class Sizes:
    """Of each column, from 40 days of the demo's data on DuckDB."""

    def __init__(self, folder, marts):
        sandbox, days = Sandbox.with_defaults(folder, marts=marts), 40
        Marketplace(events_per_day=1000, open_days=days).deliver(
            folder / "landing", days + LONGEST_DELAY_DAYS, since=0
        )
        sandbox.load()
        spread_over_delivery_days(sandbox.project)
        transform(sandbox.project).require_success()
        self.stored, self.widths = {}, defaultdict(dict)
        with (warehouse := sandbox.project.warehouse).session():
            scale = EVENTS / warehouse.count("staging", "stg_events")
            for schema, table in warehouse.tables():
                columns = warehouse.columns(schema, table)
                sums = ", ".join(_bytes_of(*column) for column in columns.items())
                [(rows, *sizes)] = warehouse.query(f"select count(*), {sums} from {schema}.{table}").rows
                # These do not grow with the events of a day. Ten times the rows allows for rarer channels.
                others = {
                    "_files": _FILES / max(rows, 1),
                    "_builds": 1,
                    "_marks": 1,
                    "channel_daily": 10 * DAYS / days,
                }
                is_rates = "exchange_rates" in table or table == "int_rates_used"
                factor = _RATES / max(rows, 1) if is_rates else others.get(table, scale)
                self.stored[table] = {name: size * factor for name, size in zip(columns, sizes, strict=True)}
                for name, size in zip(columns, sizes, strict=True) if rows else ():
                    self.widths[name][table] = size / rows

    def width(self, table, column):
        """In a work table or log: as in the table that it is named after, else the widest of that name."""
        like = re.sub(r"^(_changes_raw_|load_)(\w+?)(_g[0-9a-f]{32})?$", r"\2_id", table)
        like = re.sub("^_(changes|scope|both|same|removed)_", "", like)
        known = self.widths[column]
        return known.get(like, max(known.values(), default=8))


def billed(statement, sizes, scale):
    """Bytes by table. `scale` takes the update's own rows to their real number.

    A statement pays once for each column of each partition that it names, with no credit for clustering.
    """
    named, rewritten = defaultdict(lambda: defaultdict(set)), defaultdict(float)

    def size(table, column, partitions):
        if table.startswith("load_"):  # Its partitions are nine countries, and the bad rows.
            share = 1 if "all" in partitions else len(partitions) / 9
            return statement.rows[table] * scale * sizes.width(table, column) * share
        if table not in sizes.stored or table.startswith("_changes_"):
            return statement.rows[table] * scale * sizes.width(table, column) if partitions else 0
        return sizes.stored[table][column] * (1 if "all" in partitions else min(1, len(partitions) / DAYS))

    for scan in scans(statement):
        partitions = {"all"} if scan.partitions is None else scan.partitions
        read = named[scan.table]
        for column in scan.columns:
            if scan.is_rewrite:
                rewritten[scan.table] += size(scan.table, column, partitions)
            else:
                read[column] |= partitions
    return {
        table: max(_LEAST_BYTES, rewritten[table] + sum(size(table, *column) for column in columns.items()))
        for table, columns in named.items()
    }

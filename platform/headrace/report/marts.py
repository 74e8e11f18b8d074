"""The week's questions, from the marts. The SQL suits both warehouses, and reads only the days shown."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from math import nan
from typing import Any

from headrace.report.charts import written
from headrace.report.panels import Panel, Section, Series, largest, summed
from headrace_assets.models.graph import Graph
from headrace_resources.warehouse import Warehouse

_MODELS = ["first_touch", "last_touch", "last_non_direct", "linear", "position_based", "time_decay"]
_PAGES_SHOWN, _COHORTS_SHOWN = 10, 10
Rows = list[tuple[Any, ...]]


def _whole(column: str) -> str:
    """A sum that lacks an exchange rate is unknown, never short."""
    return f"case when count({column}) = count(*) then sum({column}) end"


def _number(value: Any) -> float:
    return nan if value is None else float(value)


def _shown_days(warehouse: Warehouse, count: int) -> list[date]:
    if ("marts", "channel_daily") not in warehouse.tables():
        return []
    # A device with a wrong clock must not push the real days out of view.
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    found = warehouse.query(
        f"select distinct session_date from {warehouse.relation('marts', 'channel_daily')} "
        f"where session_date <= date '{tomorrow}' order by 1 desc limit {count}"
    )
    return sorted(day for (day,) in found.rows)


@dataclass(frozen=True)
class _Marts:
    warehouse: Warehouse
    names: set[str]
    first: date
    last: date

    @property
    def between(self) -> str:
        return f"between date '{self.first}' and date '{self.last}'"

    def rows(self, table: str, keys: str, sums: str, day: str = "day") -> Rows:
        """With the country first. None from a mart that is turned off."""
        if table not in self.names:
            return []
        return self.warehouse.query(
            f"select country, {keys}, {sums} from {self.warehouse.relation('marts', table)} "
            f"where {day} {self.between} "
            f"group by country, {keys} order by {keys}, country"
        ).rows


def _traffic(rows: Rows) -> Iterator[Panel]:
    sessions = summed(("sessions", channel, int(count)) for _, _, channel, count, _ in rows).get(
        "sessions", {}
    )
    ranked = largest(sessions, len(sessions))
    daily = summed((channel, str(day), int(count)) for _, day, channel, count, _ in rows)
    converting = summed(("converting", channel, int(count)) for _, _, channel, _, count in rows)
    rates = {channel: 100 * converting["converting"][channel] / count for channel, count in ranked.items()}
    yield Panel(
        "Sessions a day",
        "By channel. Bots are left out.",
        "columns",
        "sessions",
        {name: daily[name] for name in ranked},
    )
    yield Panel(
        "Conversion by channel", "Sessions with a purchase.", "bars", "percent", {"conversion": rates}
    )


def _by_model(rows: Rows, currency: str) -> Iterator[Panel]:
    names = ["spend", *(model.replace("_", " ") for model in _MODELS)]
    sums = summed(
        (name, channel, _number(value))
        for _, channel, *values in rows
        for name, value in zip(names, values, strict=True)
    )
    order = list(largest(sums["linear"], len(rows)))
    spend = {channel: sums["spend"][channel] for channel in order if sums["spend"][channel]}
    revenue: Series = {name: {channel: sums[name][channel] for channel in order} for name in names[1:]}
    yield Panel(
        "Revenue by channel",
        f"In {currency}, under each attribution model, on the day of the visit.",
        "table",
        currency,
        revenue,
    )
    returns = {
        name: {channel: values[channel] / cost for channel, cost in spend.items()}
        for name, values in revenue.items()
    }
    losing = {
        (name, channel) for name, values in returns.items() for channel, times in values.items() if times < 1
    }
    note = f"Revenue over spend in {currency}. Red brings in less than it costs."
    yield Panel(
        "Return on spend", note, "table", "times", {"spend": spend} | returns, losing, {"spend": currency}
    )


def _funnels(rows: Rows) -> Iterator[Panel]:
    reached = summed((funnel, f"{number}. {step}", int(count)) for _, funnel, number, step, count in rows)
    for funnel, steps in reached.items():
        counts = list(steps.values())
        kept = {
            step: 100 * count / before
            for (step, count), before in zip(list(steps.items())[1:], counts, strict=False)
            if before
        }
        series = {"sessions": steps, "of the step before": kept}
        yield Panel(
            f"Funnel: {funnel}",
            "Sessions that reach each step, in order.",
            "grid",
            "sessions",
            series,
            units={"of the step before": "percent"},
        )


def _retention(rows: Rows) -> Iterator[Panel]:
    people = summed((str(cohort), f"week {weeks}", int(count)) for _, cohort, weeks, count in rows)
    sizes = {cohort: weeks.pop("week 0") for cohort, weeks in people.items() if "week 0" in weeks}
    shares = summed(
        (week, cohort, 100 * count / size)
        for cohort, size in sizes.items()
        for week, count in people[cohort].items()
    )
    series = {"people": sizes} | dict(sorted(shares.items(), key=lambda item: int(item[0].split()[1])))
    yield Panel(
        "Retention",
        "The share who came back, by the week of their first visit.",
        "grid",
        "percent",
        series,
        units={"people": "people"},
    )


def _pages(rows: Rows) -> Iterator[Panel]:
    names = ["views", "entrances", "exits"]
    sums = summed(
        (name, path, int(count))
        for _, path, *counts in rows
        for name, count in zip(names, counts, strict=True)
    )
    top = largest(sums["views"], _PAGES_SHOWN)
    yield Panel(
        "Top pages",
        "The most viewed.",
        "table",
        "views",
        {name: {path: sums[name][path] for path in top} for name in names},
    )


def _page_rows(marts: _Marts) -> Rows:
    """Of the pages that lead in some country or in all together."""
    if "pages_daily" not in marts.names:
        return []
    return marts.warehouse.query(
        f"""with pages as (
            select country, coalesce(page_path, '(no path)') as path, sum(views) as viewed,
                sum(entrances) as entered, sum(exits) as left_from
            from {marts.warehouse.relation("marts", "pages_daily")} where day {marts.between} group by 1, 2
        ),
        totals as (select *, sum(viewed) over (partition by path) as overall from pages)
        select country, path, viewed, entered, left_from from totals where true
        qualify dense_rank() over (order by overall desc, path) <= {_PAGES_SHOWN}
            or row_number() over (partition by country order by viewed desc, path) <= {_PAGES_SHOWN}"""
    ).rows


def marts_section(warehouse: Warehouse, graph: Graph, currency: str, days: int) -> Section:
    with warehouse.session():
        # A user's own model may have taken a mart's name.
        names = {
            model.table
            for model in graph.tables
            if model.is_built_in and ("marts", model.table) in warehouse.tables()
        }
        if not (shown := _shown_days(warehouse, days)):
            return Section("Traffic and revenue", [], {}, ["There are no sessions yet."])
        marts = _Marts(warehouse, names, shown[0], shown[-1])
        cohorts = replace(marts, first=shown[-1] - timedelta(weeks=_COHORTS_SHOWN))
        traffic = marts.rows(
            "channel_daily",
            "session_date, channel",
            "sum(sessions), sum(converting_sessions)",
            "session_date",
        )
        money = marts.rows(
            "campaign_daily",
            "channel",
            ", ".join(map(_whole, ["spend", *(f"{model}_revenue" for model in _MODELS)])),
        )
        steps = marts.rows("funnel_daily", "funnel, step_number, step", "sum(sessions)")
        returning = cohorts.rows("retention", "cohort_week, weeks_since", "sum(people)", "cohort_week")
        pages = _page_rows(marts)
    sessions = summed(("sessions", country, int(count)) for country, _, _, count, _ in traffic)["sessions"]
    panels, headlines = [], {}
    for country in ["", *sorted(sessions)]:

        def of(rows: Rows, country: str = country) -> Rows:
            return [row for row in rows if country in ("", row[0])]

        found = [*_traffic(of(traffic))]
        if not country and len(sessions) > 1:
            found.insert(
                1,
                Panel(
                    "Sessions by country",
                    "Bots are left out.",
                    "bars",
                    "sessions",
                    {"sessions": largest(sessions, len(sessions))},
                ),
            )
        found += _by_model(of(money), currency) if of(money) else []
        found += _funnels(of(steps))
        found += _retention(of(returning)) if of(returning) else []
        found += _pages(of(pages)) if of(pages) else []
        panels += [replace(panel, country=country) for panel in found]
        headlines[country] = {"Sessions": written(sum(int(row[3]) for row in of(traffic)), "sessions")} | {
            f"{name}, {currency}": written(sum(_number(row[place]) for row in of(money)), currency)
            for name, place in ([("Revenue", 4), ("Spend", 2)] if money else [])
        }
    title = f"Traffic and revenue, {shown[0]} to {shown[-1]}"
    return Section(title, panels, headlines.pop(""), country_headlines=headlines)

"""What the analytics marts hold, worked out from scratch in plain Python from the reference's sessions."""

from collections import Counter, defaultdict
from datetime import UTC, timedelta
from decimal import ROUND_HALF_UP, Decimal
from fnmatch import fnmatchcase
from itertools import accumulate, islice, pairwise
from zoneinfo import ZoneInfo

from support.reference_analytics_money import SPEND_CHANNELS
from support.reference_sessions import events_of

MODELS = ["first_touch", "last_touch", "last_non_direct", "linear", "position_based", "time_decay"]
ORIGIN = ["channel", "campaign_source", "campaign_medium", "campaign_name"]
_SHOP = {"shop": ["product", "cart_adds", "checkouts_started", "purchase"]}


def _grouped(rows, *fields):
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in fields)].append(row)
    return groups


def _rounded(value, places):
    return value.quantize(Decimal(10) ** -places, ROUND_HALF_UP)


def _total(values):
    return None if None in (values := list(values)) else sum(values)


def _monday(day):
    return day - timedelta(day.weekday())


def _weights(touches):
    count, last = len(touches), touches[-1]["started_at"]
    indirect = [place for place, touch in enumerate(touches) if touch["channel"] != "Direct"]
    only = lambda chosen: [int(place == chosen) for place in range(count)]  # noqa: E731
    ages = [(last - touch["started_at"]) / timedelta(7) if last else 0 for touch in touches]
    ends, middle = Decimal("0.4") * (count - 2), [Decimal("0.2")] * (count - 2)
    return {
        "first_touch": only(0),
        "last_touch": only(count - 1),
        "last_non_direct": only(max(indirect, default=count - 1)),
        "linear": [1] * count,
        "position_based": [ends, *middle, ends] if middle else [1] * count,
        "time_decay": [round(1e10 * 0.5**age) for age in ages],
    }


class _Country:
    def __init__(self, config, country, events, sessions, transactions, money):
        self._config, self._money, self._country = config, money, country
        self._zone, self._events = ZoneInfo(config.countries[country]), events
        unplaced = defaultdict(list)
        for event in events:
            unplaced[event.visitor if event.is_active else None].append(event)
        unplaced = {visitor: iter(own) for visitor, own in unplaced.items()}
        self._outside = list(unplaced.get(None, []))
        self._sessions = [
            row
            | {
                "events": list(islice(unplaced[row["visitor_id"]], row["event_count"])),
                "person_id": row["user_id"] or f"visitor:{row['visitor_id']}",
            }
            for row in sorted(sessions, key=lambda row: row["session_number"])
        ]
        self._sessions.sort(key=lambda row: (row["started_at"], row["session_id"] or ""))
        self._visits = [row for row in self._sessions if not row["is_bot"]]
        self._people = {person: rows for (person,), rows in _grouped(self._visits, "person_id").items()}
        self._purchases = list(self._purchases_of(transactions))

    def _day(self, time):
        return time and time.replace(tzinfo=UTC).astimezone(self._zone).date()

    def _converted(self, amount, currency, day):
        if amount is None:
            return Decimal()
        is_home = (currency or self._config.reporting_currency).upper() == self._config.reporting_currency
        rate = 1 if is_home else self._money.rate(currency.upper(), day)
        return _rounded(amount * rate, 2) if rate else None

    def _purchases_of(self, transactions):
        sessions = {row["session_id"]: row for row in self._sessions if row["session_id"]}
        for row in transactions:
            if row["outcome"] == "purchased":
                session = sessions.get(row["session_id"], {})
                day = self._day(row["created_at"] or session.get("started_at"))
                yield {
                    "transaction_id": row["transaction_id"],
                    "person_id": session.get("person_id", row["user_id"]),
                    "anchored_at": session.get("started_at", row["created_at"]),
                    "day": day,
                    "amount": self._converted(row["revenue_after_refunds"], row["currency"], day),
                }

    def _page_type(self, event):
        if not (event.is_view and event.path):
            return None
        types = self._config.sessions.page_types.items()
        matching = (name for name, globs in types if any(fnmatchcase(event.path, glob) for glob in globs))
        return next(matching, "other")

    def events(self):
        placed = [(event, None, None) for event in self._outside]
        for session in self._sessions:
            placed += [
                (event, session["session_id"], place) for place, event in enumerate(session["events"], 1)
            ]
        for event, session_id, place in placed:
            yield {
                "visitor_id": event.visitor or None,
                "event_at": event.time,
                "session_id": session_id,
                "event_number": place,
            }

    def page_views(self):
        for session in self._sessions:
            views = [event for event in session["events"] if event.is_view]
            ends = [event.time for event in views[1:]] + [session["ended_at"]]
            for number, (event, end) in enumerate(zip(views, ends, strict=False), 1):
                yield {
                    name: session[name] for name in ("session_id", "session_date", "visitor_id", "is_bot")
                } | {
                    "viewed_at": event.time,
                    "page_path": event.path,
                    "page_type": self._page_type(event),
                    "view_number": number,
                    "seconds_on_page": (end - event.time) // timedelta(seconds=1),
                    "is_exit": number == len(views),
                }

    def pages_daily(self):
        views = [row for row in self.page_views() if not row["is_bot"]]
        # Sessions of events with no message id have no id here, so they are told apart by counting.
        for row, session in zip(views, accumulate(row["view_number"] == 1 for row in views), strict=True):
            row["session"] = session
        for (day, path, kind), rows in _grouped(views, "session_date", "page_path", "page_type").items():
            yield {
                "day": day,
                "page_path": path,
                "page_type": kind,
                "views": len(rows),
                "sessions": len({row["session"] for row in rows}),
                "entrances": sum(row["view_number"] == 1 for row in rows),
                "exits": sum(row["is_exit"] for row in rows),
                "seconds_on_page": sum(row["seconds_on_page"] for row in rows),
            }

    def people(self):
        bought = _grouped(self._purchases, "person_id")
        for person, visits in self._people.items():
            yield {
                "person_id": person,
                "user_id": visits[0]["user_id"],
                "visitors": len({row["visitor_id"] for row in visits}),
                "sessions": len(visits),
                "first_seen_at": visits[0]["started_at"],
                "last_seen_at": max(row["ended_at"] for row in visits),
                "first_channel": visits[0]["channel"],
                "purchases": len(bought[person,]),
                "revenue": _total(row["amount"] for row in bought[person,]),
            }

    def attribution(self):
        window = timedelta(self._config.attribution.window_days)
        for purchase in self._purchases:
            anchor, amount = purchase["anchored_at"], purchase["amount"]
            visits = self._people.get(purchase["person_id"], []) if anchor else []
            touches = [row for row in visits if anchor - window <= row["started_at"] <= anchor] or [
                dict.fromkeys([*ORIGIN, "session_id", "started_at"])
                | {"channel": "Unattributed", "session_date": purchase["day"]}
            ]
            rows = [
                purchase
                | {name: touch[name] for name in [*ORIGIN, "session_id"]}
                | {"day": touch["session_date"], "touch_number": number}
                for number, touch in enumerate(touches, 1)
            ]
            for model, weights in _weights(touches).items():
                running = [_rounded(Decimal(part) / sum(weights), 9) for part in accumulate([0, *weights])]
                for row, (before, after) in zip(rows, pairwise(running), strict=True):
                    revenue = amount and _rounded(amount * after, 9) - _rounded(amount * before, 9)
                    row |= {model: after - before, f"{model}_revenue": 0 if after == before else revenue}
            yield from rows

    def campaign_daily(self):
        spend = [
            dict(zip(ORIGIN, (SPEND_CHANNELS[campaign], *campaign), strict=True))
            | {"day": day, "amount": self._converted(amount, currency, day)}
            for (day, campaign), sums in self._money.spend(self._country).items()
            for currency, amount in sums.items()
        ]
        spent, touches = _grouped(spend, "day", *ORIGIN), _grouped(self.attribution(), "day", *ORIGIN)
        visits = _grouped(self._visits, "session_date", *ORIGIN)
        for key in {*spent, *touches, *visits}:
            row = dict(zip(["day", *ORIGIN], key, strict=True))
            row |= {"sessions": len(visits[key]), "spend": _total(each["amount"] for each in spent[key])}
            for model in MODELS:
                row[f"{model}_purchases"] = sum(touch[model] for touch in touches[key])
                row[f"{model}_revenue"] = _total(touch[f"{model}_revenue"] for touch in touches[key])
            yield row

    def activity_daily(self):
        def active(day, days):
            return len(
                {row["person_id"] for row in self._visits if 0 <= (day - row["session_date"]).days < days}
            )

        for day in {row["session_date"] for row in self._visits}:
            yield {
                "day": day,
                "active_people": active(day, 1),
                "new_people": sum(visits[0]["session_date"] == day for visits in self._people.values()),
                "active_people_7d": active(day, 7),
                "active_people_28d": active(day, 28),
            }

    def retention(self):
        counts = Counter()
        for visits in self._people.values():
            weeks = {_monday(row["session_date"]) for row in visits}
            counts.update((min(weeks), (week - min(weeks)).days // 7) for week in weeks)
        for (cohort, weeks_since), people in counts.items():
            yield {"cohort_week": cohort, "weeks_since": weeks_since, "people": people}

    def _reaches(self, session, steps):
        events, activities = iter(session["events"]), self._config.sessions.activities
        return all(
            session["purchases"] > 0
            if step == "purchase"
            else any(
                self._page_type(event) == step or event.action in activities.get(step, []) for event in events
            )
            for step in steps
        )

    def funnel_daily(self):
        for (day,), visits in _grouped(self._visits, "session_date").items():
            for funnel, steps in (self._config.funnels or _SHOP).items():
                for number, step in enumerate(steps, 1):
                    reached = sum(self._reaches(session, steps[:number]) for session in visits)
                    yield {
                        "day": day,
                        "funnel": funnel,
                        "step_number": number,
                        "step": step,
                        "sessions": reached,
                    }


def analytics_tables(intake, config, tables, money):
    """The marts that are on. `tables` are the reference's others, and `money` has the rates and the spend."""
    marts = {f"marts.{name}": [] for name, is_on in config.marts if is_on}
    for country in config.countries:
        sessions, transactions = (
            [row for row in tables[name] if row["country"] == country]
            for name in ("marts.sessions", "marts.transactions")
        )
        events = events_of(intake.delivered("events", country))
        worked_out = _Country(config, country, events, sessions, transactions, money)
        for name, rows in marts.items():
            rows += [row | {"country": country} for row in getattr(worked_out, name.removeprefix("marts."))()]
    return marts

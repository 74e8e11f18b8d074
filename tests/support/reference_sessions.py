"""The contract's session rules in plain Python, for one country."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fnmatch import fnmatchcase
from urllib.parse import parse_qs, unquote, urlsplit
from zoneinfo import ZoneInfo

# What Google Analytics makes of the few sites and browsers that the histories use.
SITES = {"google": "Search", "google.com": "Search", "facebook": "Social", "facebook.com": "Social"}
SITES |= {"bing": "Search", "m.blog.naver.com": "Social"}
CLICKS = {"gclid": "google", "wbraid": "google", "msclkid": "bing"}
MEDIA = {"email": "Email", "display": "Display", "affiliate": "Affiliates"}
DEVICES = {"iPad": "tablet", "iPhone": "mobile", "Windows": "desktop"}
ATTRIBUTED = ["channel", "campaign_source", "campaign_medium", "campaign_name"]


@dataclass(frozen=True)
class Event:
    time: datetime
    # None if the event has no message id; the contract leaves the form of its stand-in open.
    id: str | None
    visitor: str | None
    is_active: bool
    user: str | None
    is_view: bool
    action: str | None
    host: str | None
    path: str | None
    referrer_host: str | None
    campaign: tuple | None
    agent: str
    order_id: str | None


def _time(row):
    received, sent, original = row.get("receivedAt"), row.get("sentAt"), row.get("originalTimestamp")
    corrected = received - (sent - original) if received and sent and original else None
    time = row.get("timestamp") or corrected or original or received
    return received if received and (time.year < 2000 or time > received + timedelta(hours=24)) else time


def tidy_name(text):
    name = " ".join(unquote(text or "").lower().split())
    return None if name in ("", "null") else name


def _campaign(given, url):
    tags = parse_qs(url.fragment.rpartition("?")[2]) | parse_qs(url.query)
    parts = {name.lower(): values[0] for name, values in tags.items()}
    for candidate in (
        [given.get(name) for name in ("source", "medium", "name")],
        [parts.get(name) for name in ("utm_source", "utm_medium", "utm_campaign")],
    ):
        if any(campaign := tuple(map(tidy_name, candidate))):
            return campaign
    return next(((CLICKS[name], "cpc", None) for name in parts if name in CLICKS), None)


def _event(row):
    context, properties = row.get("context", {}), row.get("properties", {})
    page = properties | context.get("page", {})
    url, campaign = urlsplit(page.get("url", "")), context.get("campaign")
    return Event(
        time=_time(row),
        id=row.get("messageId"),
        visitor=row.get("anonymousId")
        or (row["type"] == "alias" and row.get("previousId"))
        or row.get("userId"),
        is_active=context.get("active") is not False,
        user=row.get("userId"),
        is_view=row["type"] in ("page", "screen"),
        action=row.get("event") if row["type"] == "track" else None,
        host=url.hostname,
        path=page.get("path") or url.path or None,
        referrer_host=urlsplit(page.get("referrer", "")).hostname,
        campaign=_campaign(campaign if isinstance(campaign, dict) else {}, url),
        agent=context.get("userAgent", ""),
        order_id=properties.get("order_id"),
    )


def events_of(rows):
    """One copy of each message, in time order."""
    winners = {}
    for row in sorted(rows, key=lambda row: row.get("receivedAt") or _time(row)):
        content = {name: row[name] for name in row.keys() - {"sentAt", "receivedAt", "delivery_day"}}
        winners.setdefault(row.get("messageId") or repr(sorted(content.items())), row)
    return sorted(map(_event, winners.values()), key=lambda event: (event.time, event.id or ""))


def _channel(event):
    if event.campaign:
        source, medium, _ = event.campaign
        if medium == "cpc":
            return f"Paid {SITES.get(source, 'Other')}"
        return MEDIA.get(medium, "Unassigned")
    if event.referrer_host in (None, event.host, "www.paypal.com"):
        return "Direct"
    return f"Organic {SITES[event.referrer_host]}" if event.referrer_host in SITES else "Referral"


class Sessions:
    def __init__(self, config, country, events):
        self._rules, self._deals, self._country = config.sessions, config.transactions, country
        self._zone = ZoneInfo(config.countries[country])
        self._by_visitor, self._first_mention = {}, {}
        self._latest_user = {event.visitor: event.user for event in events if event.user}
        for event in events:
            if not (event.visitor and event.is_active):
                continue
            sessions = self._by_visitor.setdefault(event.visitor, [])
            if not sessions or self._starts_anew(sessions[-1], event):
                sessions.append([])
            sessions[-1].append(event)
            self._first_mention.setdefault(event.order_id, sessions[-1])

    def _day(self, event):
        return event.time.replace(tzinfo=UTC).astimezone(self._zone).date()

    def _starts_anew(self, session, event):
        rules = self._rules
        return (
            event.time - session[-1].time > timedelta(minutes=rules.gap_minutes)
            or (rules.split_at_midnight and self._day(event) != self._day(session[-1]))
            or (rules.split_on_campaign and event.campaign not in (None, session[0].campaign))
        )

    def _id(self, session):
        return session[0].id and hashlib.md5(f"{self._country}:{session[0].id}".encode()).hexdigest()

    def id_for_transaction(self, transaction_id):
        session = self._first_mention.get(transaction_id)
        return session and self._id(session)

    def _page_type(self, path):
        for name, patterns in self._rules.page_types.items():
            if any(fnmatchcase(path, pattern) for pattern in patterns):
                return name
        return "other"

    def _activity(self, session):
        first, last = session[0], session[-1]
        paths = [event.path for event in session if event.is_view]
        types = [path and self._page_type(path) for path in paths]
        source, medium, name = first.campaign or (None, None, None)
        return {
            "session_id": self._id(session),
            "country": self._country,
            "session_date": self._day(first),
            "visitor_id": first.visitor,
            "started_at": first.time,
            "ended_at": last.time,
            "duration_seconds": (last.time - first.time) // timedelta(seconds=1),
            "event_count": len(session),
            "page_views": len(paths),
            "landing_page": paths[0] if paths else None,
            "exit_page": paths[-1] if paths else None,
            "landing_page_type": types[0] if paths else None,
            "device_type": next((DEVICES[word] for word in DEVICES if word in first.agent), "unknown"),
            "is_bot": "Googlebot" in first.agent,
            "referrer_host": first.referrer_host,
            "campaign_source": source,
            "campaign_medium": medium,
            "campaign_name": name,
            "channel": _channel(first),
            **{f"{kind}_page_views": types.count(kind) for kind in self._rules.page_types},
            **{
                f"{activity}_count": sum(event.action in names for event in session)
                for activity, names in self._rules.activities.items()
            },
        }

    def _outcome(self, transactions):
        deals = self._deals
        purchases = [row for row in transactions if row["outcome"] == "purchased"]
        currencies = {row["currency"] for row in purchases}
        return {
            "transactions": len(transactions),
            "purchases": len(purchases),
            "revenue": None
            if len(currencies) > 1
            else sum(row["revenue_after_refunds"] or Decimal() for row in purchases),
            "currency": currencies.pop() if len(currencies) == 1 else None,
            "is_open": any(row["outcome"] == "open" for row in transactions),
            **{
                f"{kind}_transactions": sum(row["kind"] == kind for row in transactions)
                for kind in deals.kinds
            },
        }

    def rows(self, transactions):
        for sessions in self._by_visitor.values():
            users = [[event.user for event in session if event.user] for session in sessions]
            latest_user = self._latest_user.get(sessions[0][0].visitor)
            non_direct = {}
            for number, (session, named) in enumerate(zip(sessions, users, strict=True), 1):
                own = [
                    row for row in transactions if self._first_mention.get(row["transaction_id"]) is session
                ]
                row = self._activity(session) | self._outcome(own)
                if row["channel"] != "Direct":
                    non_direct = {column: row[column] for column in ATTRIBUTED}
                elif self._rules.attribution == "last_non_direct":
                    row |= non_direct
                yield row | {
                    "session_number": number,
                    "user_id": named[-1] if named else latest_user,
                    "is_engaged": row["page_views"] >= 2 or row["duration_seconds"] >= 10 or bool(own),
                }

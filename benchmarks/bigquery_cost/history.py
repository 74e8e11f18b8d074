"""A thin history of 1,000 days, and two updates that reach into it as far as they would into a full one."""

from dataclasses import dataclass
from datetime import date, timedelta

from headrace.demo.generator import Marketplace
from support.projects import view

DAYS = 1000
FIRST_DAY = date(2023, 1, 1)
# They are on every day, and come back in every update.
_REGULARS = ["regular1", "regular2"]
# What tells when each source's rows were sent.
_SENT = {"events": "received_at", "payment_events": "timestamp", "exchange_rates": "date", "ad_spend": "date"}


@dataclass(frozen=True)
class Update:
    name: str
    events: int
    # How many days of history it reaches: with late events; with second copies of old messages; with first
    # copies that displace stored ones; with logins and refunds; with changes to users, profiles and wallets.
    late: int
    copied: int
    displaced: int
    renamed: int
    changed: int
    most_gb: int


UPDATES = [
    Update("15 minutes", 20_000, late=1, copied=3, displaced=1, renamed=20, changed=90, most_gb=60),
    # 35 days of copies, and the 7 that collisions in the day index add at this size.
    Update("A day", 2_000_000, late=30, copied=42, displaced=2, renamed=100, changed=DAYS, most_gb=200),
]


def _at(day, hour=2):
    return f"{FIRST_DAY + timedelta(day)}T{hour:02}:00:00Z"


def _view(visitor, day, hour=2, **fields):
    return view(visitor, _at(day, hour), receivedAt=_at(day, hour + 1)) | fields


def _account(day, now):
    """Of three people, so that a change to one record has to read the other tables."""
    stamps = {"createdAt": _at(day), "updatedAt": _at(now)}
    return {
        "users": {"_id": f"u{day}", "status": f"of {now}"} | stamps,
        "profiles": {"_id": f"p{day}", "userId": f"p{day}", "name": f"of {now}"} | stamps,
        "wallets": {"_id": f"w{day}", "userId": f"w{day}", "balance": now} | stamps,
    }


def _sale(day, now, status):
    return {
        "transactions": {"id": f"t{day}", "status": status, "created_at": _at(day), "updated_at": _at(now)},
        "payment_events": {"event_id": f"{status}{day}", "payment_id": f"p{day}", "timestamp": _at(now)},
    }


def _land(sandbox, day, events, records):
    folder = f"sg/{FIRST_DAY + timedelta(day)}/old.jsonl"
    sandbox.land(f"events/{folder}", *events)
    for source in {source for record in records for source in record}:
        sandbox.land(f"{source}/{folder}", *(record[source] for record in records if source in record))


def spread_over_delivery_days(project):
    """Puts each raw row on the day that it was sent, which saves landing thousands of files."""
    warehouse = project.warehouse
    with warehouse.session(write=True):
        warehouse.execute(
            [
                f"update {warehouse.relation('raw', f'{source}_{country}')} "
                f"set _delivered_on = cast({_SENT.get(source, 'updated_at')} as date) where true"
                for source, country in project.config.raw_tables
                if warehouse.count("raw", f"{source}_{country}")
            ]
        )


def land_history(sandbox):
    events, records = [], []
    for day in range(DAYS):
        events += [_view(visitor, day) for visitor in _REGULARS]
        events += [_view(f"once{day}", day), _view(f"buyer{day}", day, properties={"order_id": f"t{day}"})]
        referral = {"_id": f"r{day}", "referrerId": f"u{day}", "updatedAt": _at(day)}
        records += [
            {"users": {"_id": f"{kind}{day}", "createdAt": _at(day), "updatedAt": _at(day)}} for kind in "pw"
        ]
        records += [_account(day, day) | _sale(day, day, "paid") | {"referrals": referral}]
    _land(sandbox, DAYS - 1, events, records)


def land_update(sandbox, update, number):
    """A sample of the demo's usual rows, and those that reach back. Returns the count of events."""
    today = DAYS + number
    market = Marketplace(events_per_day=10_000, seed=number + 2, first_day=FIRST_DAY + timedelta(today))
    usual = market.deliver(sandbox.root / "landing", 0)["events"]

    def any_age(count, apart=0):
        return [(step * (DAYS // count) + apart + number) % DAYS for step in range(count)]

    renamed = any_age(update.renamed, apart=3)
    events = [_view(visitor, today) for visitor in _REGULARS]
    events += [
        _view(_REGULARS[1], today - back, messageId=f"late{number} {back}")
        for back in range(1, update.late + 1)
    ]
    events += [_view(_REGULARS[0], today - update.late, hour=5)]
    events += [_view(_REGULARS[0], day, receivedAt=_at(today)) for day in any_age(update.copied)]
    events += [
        _view(_REGULARS[1], day, receivedAt=_at(day))
        for day in range(DAYS - 3, DAYS)[number:][: update.displaced]
    ]
    events += [_view(f"once{day}", today, userId=f"u{day}") for day in renamed]
    records = [_sale(day, today, "refunded") for day in renamed]
    records += [_account(day, today) for day in any_age(update.changed)]
    _land(sandbox, today, events, records)
    day = str(FIRST_DAY + timedelta(today))
    sandbox.land(f"exchange_rates/{day}/old.jsonl", {"date": day, "currency": "SGD", "rate": 0.75})
    sandbox.land(f"ad_spend/sg/{day}/old.jsonl", {"date": day, "source": "google", "amount": 9})
    return usual + len(events)

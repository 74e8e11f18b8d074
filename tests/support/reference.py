"""What the contract says that each table holds, worked out from scratch in plain Python."""

from collections import defaultdict
from datetime import date, datetime, time
from decimal import Decimal

from support.reference_sessions import Sessions, events_of

PAYMENT_STATUSES = ["pending", "failed", "cancelled", "completed", "succeeded", "refunded"]


def _grouped(rows, *fields):
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row.get(name) for name in fields)].append(row)
    return groups


def _money(value):
    return None if value is None else Decimal(value)


def _status(row):
    return row.get("status", "").lower() or None


def _current(rows, key, version):
    """The winning version of each record that still exists."""

    def made_at(row):
        end_of_day = datetime.combine(date.fromisoformat(row["delivery_day"]), time.max)
        stated = row.get(version) or datetime.min
        return end_of_day if row.get("deleted") and stated.year < 2000 else stated

    winners = {row[key]: row for row in sorted(rows, key=made_at)}
    return [row for row in winners.values() if not row.get("deleted")]


def _outcome(row, rules):
    if _status(row) in rules.purchased:
        return "refund" if row.get("kind") == "refund" else "purchased"
    return "closed" if _status(row) in rules.closed else "open"


def _after_refunds(purchase, refunds):
    if "amount" not in purchase:
        return None
    taken = [row.get("amount", 0) for row in refunds if row["currency"] == purchase["currency"]]
    return Decimal(purchase["amount"]) - sum(
        abs(Decimal(part)) for part in [purchase.get("refunded", 0), *taken]
    )


def _transactions(rows, sessions, rules):
    current = _current(rows, "id", "updated_at")
    refunds = _grouped((row for row in current if _outcome(row, rules) == "refund"), "refund_of")
    for row in current:
        outcome = _outcome(row, rules)
        yield {
            "transaction_id": row["id"],
            "session_id": sessions.id_for_transaction(row["id"]),
            "status": _status(row),
            "amount": _money(row.get("amount")),
            "outcome": outcome,
            "revenue_after_refunds": _after_refunds(row, refunds[row["id"],])
            if outcome == "purchased"
            else None,
            **{name: row.get(name) for name in ("kind", "user_id", "currency", "created_at", "updated_at")},
        }


def _channel_daily(sessions):
    people = [row for row in sessions if not row["is_bot"]]
    for (day, channel), rows in _grouped(people, "session_date", "channel").items():
        converting = sum(row["purchases"] > 0 for row in rows)
        yield {
            "session_date": day,
            "channel": channel,
            "sessions": len(rows),
            "converting_sessions": converting,
            "purchases": sum(row["purchases"] for row in rows),
            "conversion_rate": converting / len(rows),
        }


def _payments(rows):
    def order(row):
        rank = PAYMENT_STATUSES.index(_status(row)) if _status(row) in PAYMENT_STATUSES else -1
        return row["timestamp"], rank, row["event_id"]

    first_copies = [copies[0] for copies in _grouped(rows, "event_id").values()]
    for (payment_id,), events in _grouped(sorted(first_copies, key=order), "payment_id").items():
        last, priced = events[-1], [row for row in events if "amount" in row]
        paid = [row["amount"] for row in priced if _status(row) in ("completed", "succeeded")]
        yield {
            "payment_id": payment_id,
            "created_at": events[0]["timestamp"],
            "updated_at": last["timestamp"],
            "event_count": len(events),
            "status": _status(last),
            "amount": _money(last.get("amount")),
            "paid": Decimal(paid[-1] if paid else 0),
            "refunded": sum(Decimal(row["amount"]) for row in priced if _status(row) == "refunded"),
            "currency": last.get("currency"),
            "app_name": last.get("app_name"),
        }


def _accounts(intake, country):
    users, profiles, wallets, referrals = (
        _current(intake.delivered(source, country), "_id", "updatedAt")
        for source in ("users", "profiles", "wallets", "referrals")
    )
    profiles.sort(key=lambda row: (row.get("updatedAt", datetime.min), row["_id"]))
    latest_profile = {row.get("userId"): row for row in profiles}
    for user in users:
        profile = latest_profile.get(user["_id"], {})
        balances = [Decimal(row.get("balance", 0)) for row in wallets if row.get("userId") == user["_id"]]
        yield {
            "user_id": user["_id"],
            "email": user.get("email"),
            "status": _status(user),
            "created_at": user.get("createdAt"),
            "name": profile.get("name"),
            "language": profile.get("language"),
            "wallet_balance": sum(balances),
            "referrals": sum(row.get("referrerId") == user["_id"] for row in referrals),
        }


def _snapshot(rows, version=None):
    return [{"id": row["id"], "label": row.get("label")} for row in _current(rows, "id", version)]


def _country_tables(intake, config, country):
    sessions = Sessions(config, country, events_of(intake.delivered("events", country)))
    transactions = list(
        _transactions(intake.delivered("transactions", country), sessions, config.transactions)
    )
    session_rows = list(sessions.rows(transactions))
    return {
        "marts.sessions": session_rows,
        "marts.transactions": transactions,
        "marts.channel_daily": _channel_daily(session_rows),
        "marts.payments": _payments(intake.delivered("payment_events", country)),
        "marts.accounts": _accounts(intake, country),
        "staging.stg_listings": _snapshot(intake.delivered("listings", country)),
        "staging.stg_prices": _snapshot(intake.delivered("prices", country), "updated_at"),
    }


def expected_tables(intake, config):
    """Each table's rows, as dictionaries. `config` only supplies countries and the values of the rules."""
    tables = defaultdict(list, {"raw.rejects": intake.rejects()})
    for country in config.countries:
        for name, rows in _country_tables(intake, config, country).items():
            tables[name] += [row | {"country": country} for row in rows]
    return tables

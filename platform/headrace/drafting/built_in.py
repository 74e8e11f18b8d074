"""Maps a sample's fields to the columns of a built-in source."""

from typing import Any

from headrace.drafting.choices import styles
from headrace.drafting.sampling import SampledField
from headrace_resources.config.sources import Source
from headrace_resources.field_names import normal

_USER = "user_id customer_id buyer_id client_id member_id account_id customer user"
# What other exports call a column, likeliest first.
_OTHER_NAMES = {
    "transactions.id": "transaction_id order_id order_number order_no order invoice_id invoice_no",
    "ad_spend.amount": "cost spend amount_spent",
    "ad_spend.date": "day",
    "ad_spend.campaign": "campaign_name",
    "users.id": _USER,
    "message_id": "event_id id uuid",
    "anonymous_id": "visitor_id device_id client_id cookie_id visitor",
    "user_id": _USER,
    "type": "event_type event_name event",
    "event": "event_name event_type action",
    "timestamp": "event_time event_timestamp occurred_at time ts datetime created_at date",
    "page_url": "page_url url page_location page",
    "page_path": "page_path path",
    "referrer": "referrer page_referrer referer",
    "user_agent": "user_agent",
    "device_category": "device_type device",
    "campaign_source": "campaign_source utm_source",
    "campaign_medium": "campaign_medium utm_medium",
    "campaign_name": "campaign_name utm_campaign",
    "order_id": "order_id transaction_id order_number",
    "status": "financial_status order_status payment_status state",
    "amount": "total total_price order_total grand_total total_amount amount_total revenue value",
    "currency": "currency_code",
    "email": "email_address mail",
    "created_at": "created created_on order_date ordered_at placed_at date",
    "updated_at": "updated updated_on modified_at modified last_modified",
    "deleted": "is_deleted deleted_at",
}
_VIEWS = {"page_view": "page", "pageview": "page", "page view": "page", "screen_view": "screen"}


def _found(name: str, source: Source, sampled: list[SampledField]) -> dict[str, SampledField]:
    by_name = {normal(".".join(field.path)): field for field in reversed(sampled) if not field.is_nested}
    found = {}
    for column, spec in source.columns.items():
        others = _OTHER_NAMES.get(f"{name}.{column}") or _OTHER_NAMES.get(column, "")
        names = map(normal, [*(spec.fields or [column]), *others.split()])
        if field := next((by_name[name] for name in names if name in by_name), None):
            found[column] = field
    return found


def lookalike(sources: dict[str, Source], name: str, sampled: list[SampledField]) -> str | None:
    """The built-in source whose place a new one would take."""
    orders = _found("transactions", sources["transactions"], sampled)
    is_named = name.rstrip("s").endswith(("order", "sale", "purchase", "transaction"))
    if orders.keys() >= {"id", "amount"} and (
        is_named or (normal(orders["id"].path[-1]) != "id" and orders["id"].is_unique)
    ):
        return "transactions"
    if _found("events", sources["events"], sampled).keys() >= {"anonymous_id", "timestamp", "page_url"}:
        return "events"
    is_named = name.rstrip("s") in ("customer", "user", "member", "account")
    return "users" if is_named and "id" in _found("users", sources["users"], sampled) else None


def mapping(name: str, source: Source, sampled: list[SampledField]) -> tuple[dict[str, Any], list[str]]:
    """What the source needs beyond its defaults, and what the sample left open."""
    found, doubts = _found(name, source, sampled), []
    columns: dict[str, dict[str, Any]] = {
        column: {"from": ".".join(field.path)}
        for column, field in found.items()
        if normal(".".join(field.path)) not in map(normal, source.columns[column].fields or [column])
    }
    if name == "events":
        if "type" in columns:
            columns["type"]["values"] = _VIEWS
        elif "type" not in found:
            columns["type"] = {"default": "page"}
            doubts.append("No field gives the type, so every event counts as a page view.")
        if "order_id" not in found:
            doubts.append("No field gives order_id, so no session will have revenue.")
    if name == "transactions":
        columns |= {} if "kind" in found else {"kind": {"default": "order"}}
        if "status" not in found:
            columns["status"] = {"default": "paid"}
            doubts.append("No field gives the status, so every order counts as paid.")
        if "amount" not in found:
            doubts.append("No field gives the amount, so revenue will be 0; set columns.amount.from.")
    types = {column: source.columns[column].type for column in found}
    return styles(found, types) | ({"columns": columns} if columns else {}), doubts

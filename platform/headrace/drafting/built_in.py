"""Maps a sample's fields to the columns of a built-in source."""

import re
from typing import Any

from headrace.drafting.choices import styles
from headrace.drafting.rates import rate_settings
from headrace.drafting.sampling import SampledField
from headrace_resources.config import Config
from headrace_resources.config.currencies import currency_of
from headrace_resources.config.sources import Source
from headrace_resources.config.yaml_files import merged
from headrace_resources.field_names import normal

_USER = "user_id customer_id buyer_id client_id member_id account_id customer user"
# What other exports call a column, likeliest first.
_OTHER_NAMES = {
    "transactions.id": "transaction_id order_id order_number order_no order invoice_id invoice_no",
    "ad_spend.amount": "cost spend amount_spent total_spent cost_micros spend_micros",
    "ad_spend.date": "day date_start by_day stat_time_day time_period",
    "ad_spend.campaign": "campaign_name utm_campaign",
    "ad_spend.source": "utm_source",
    "ad_spend.medium": "utm_medium",
    "exchange_rates.date": "day as_of rate_date effective_date",
    "exchange_rates.currency": "currency_code code from from_currency symbol quote quote_currency",
    "exchange_rates.base": "base_currency to to_currency",
    "exchange_rates.rate": "exchange_rate fx_rate value",
    "refunded": "refunded_amount amount_refunded total_refunded refund_amount",
    "refund_of": "original_order_id parent_order_id",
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
    "amount": "total total_price order_total grand_total total_amount amount_total revenue value "
    "amount_cents total_cents amount_in_cents",
    "currency": "currency_code",
    "email": "email_address mail",
    "created_at": "created created_on created_date date_created order_date ordered_at placed_at date",
    "updated_at": "updated updated_on modified_at modified last_modified",
    "deleted": "is_deleted deleted_at",
}
# Beside one of these, a `user_id` is the member of staff who took the order.
_BUYER = "customer_id buyer_id"
_SCALES = {"cents": 100, "micros": 1_000_000}
_VIEWS = {"page_view": "page", "pageview": "page", "page view": "page", "screen_view": "screen"}


def _found(name: str, source: Source, sampled: list[SampledField]) -> dict[str, SampledField]:
    flat = [(".".join(field.path), field) for field in reversed(sampled) if not field.is_nested]
    # A header may end with a unit, as in "Created date (UTC)".
    by_name = {normal(re.sub(r" \(\w+\)$", "", path)): field for path, field in flat}
    by_name |= {normal(path): field for path, field in flat}
    found = {}
    for column, spec in source.columns.items():
        others = _OTHER_NAMES.get(f"{name}.{column}") or _OTHER_NAMES.get(column, "")
        first = _BUYER.split() if (name, column) == ("transactions", "user_id") else []
        names = map(normal, [*first, *(spec.fields or [column]), *others.split()])
        if field := next((by_name[name] for name in names if name in by_name), None):
            found[column] = field
    return {column: field for column, field in found.items() if column != "precise_rate"}


def lookalike(sources: dict[str, Source], name: str, sampled: list[SampledField]) -> str | None:
    """The built-in source whose place a new one would take."""
    if not sources.keys() >= {"transactions", "events", "users"}:
        return None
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


def _units(found: dict[str, SampledField]) -> dict[str, dict[str, Any]]:
    """The scale and the currency that the amount's name states, as settings of columns."""
    header = found["amount"].path[-1] if "amount" in found else ""
    columns: dict[str, dict[str, Any]] = {}
    if scale := next((scale for unit, scale in _SCALES.items() if header.lower().endswith(unit)), None):
        columns["amount"] = {"scale": scale}
    if "currency" not in found and (code := currency_of(header.rpartition("(")[2].removesuffix(")"))):
        columns["currency"] = {"default": code}
    return columns


def _repeated_orders(found: dict[str, SampledField]) -> tuple[dict[str, Any], list[str]]:
    """An export with a line for each item often has an order's total only on the first."""
    if not found.keys() >= {"id", "amount"} or found["id"].is_unique:
        return {}, []
    lines = list(zip(found["id"].texts, found["amount"].texts, strict=True))
    totals = [key for key, amount in lines if amount]
    if len(totals) == len(set(totals)) == len({key for key, _ in lines if key}):
        return {"only_when": {".".join(found["amount"].path): "*"}}, []
    if "updated_at" not in found and len({line for line in lines if line[1]}) > len(set(totals)):
        return {}, [
            "An id has several amounts, and its last counts. If they are items, set `add_up: amount`."
        ]
    return {}, []


def mapping(name: str, config: Config, sampled: list[SampledField]) -> tuple[dict[str, Any], list[str]]:
    """What the source needs beyond its defaults, and what the sample left open."""
    source = config.sources[name]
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
    types = {column: source.columns[column].type for column in found}
    columns = merged(columns, _units(found))
    more: tuple[dict[str, Any], list[str]] = {}, []
    if name == "transactions":
        more = _repeated_orders(found)
    elif name == "exchange_rates" and "per_base" in source.columns:
        more = rate_settings(found, sampled, config.reporting_currency)
    return merged(styles(found, types) | ({"columns": columns} if columns else {}), more[0]), doubts + more[1]

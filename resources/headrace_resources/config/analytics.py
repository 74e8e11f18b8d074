"""The sections that the analytics marts read: currency, attribution, funnels, and which marts are on."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from headrace_resources.config.base import Name, Names, Section, suggestion
from headrace_resources.config.rules import SessionRules

PURCHASE = "purchase"
_SHOP = ["product", "cart_adds", "checkouts_started", PURCHASE]


def _currency(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{3}", text):
        raise ValueError(f"'{text}' is not a currency code; use three letters, such as EUR")
    return text.upper()


Currency = Annotated[str, AfterValidator(_currency)]
Funnels = dict[Name, Annotated[Names, Field(min_length=1, max_length=20)]]


class AttributionRules(Section):
    window_days: int = Field(default=30, ge=0, le=3660)


class Marts(Section):
    events: bool = True
    page_views: bool = True
    pages_daily: bool = True
    people: bool = True
    attribution: bool = True
    campaign_daily: bool = True
    activity_daily: bool = True
    retention: bool = True
    funnel_daily: bool = True


def _known_steps(rules: SessionRules) -> list[str]:
    return [*rules.page_types, *rules.activities, PURCHASE]


def check_funnels(funnels: Funnels, rules: SessionRules) -> None:
    known = _known_steps(rules)
    for name, steps in funnels.items():
        for step in steps:
            if step not in known:
                fix = suggestion(step, known)
                raise ValueError(f"funnels.{name}: '{step}' is no page type or activity; {fix}")
            if step in rules.page_types and step in rules.activities:
                raise ValueError(f"funnels.{name}: '{step}' is both a page type and an activity; rename one")
        if PURCHASE in steps[:-1] and known.count(PURCHASE) == 1:
            raise ValueError(f"funnels.{name}: {PURCHASE} can only be the last step")


def funnels_in_force(funnels: Funnels | None, rules: SessionRules) -> Funnels:
    return {"shop": [step for step in _SHOP if step in _known_steps(rules)]} if funnels is None else funnels

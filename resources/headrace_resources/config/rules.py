"""The sections that the dbt models read: session rules and transaction statuses."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from headrace_resources.config.base import Name, Names, Section, Texts

# Taken by the session models.
_RESERVED = """
    session_id session_date visitor_id user_id session_number started_at ended_at duration_seconds event_count
    page_views is_engaged landing_page exit_page landing_page_type platform device_type is_bot referrer_host
    campaign_source campaign_medium campaign_name channel transactions purchases revenue currency is_open
    message_id first_message_id last_user_id order_id event_name page_path page_type is_page_view is_app path
    campaign place visitor_key last_user_at last_user_message_id person_id
"""
_PAYMENT_AND_SIGN_IN = """
    paypal.com checkout.stripe.com hooks.stripe.com pay.shopify.com checkout.shopify.com pay.google.com
    payments.amazon.com klarna.com afterpay.com affirm.com adyen.com braintreegateway.com checkout.com
    mollie.com worldpay.com cardinalcommerce.com 2c2p.com xendit.co midtrans.com ipay88.com.my razorpay.com
    omise.co vnpay.vn momo.vn gcash.com alipay.com ecpay.com.tw tosspayments.com inicis.com kakaopay.com
    pay.naver.com accounts.google.com accounts.youtube.com appleid.apple.com login.microsoftonline.com
    login.live.com auth0.com okta.com access.line.me kauth.kakao.com accounts.kakao.com nid.naver.com
"""
# fbclid is on unpaid links too.
_CLICK_IDS = {
    "gclid": ("google", "cpc"),
    "gbraid": ("google", "cpc"),
    "wbraid": ("google", "cpc"),
    "dclid": ("google", "display"),
    "msclkid": ("bing", "cpc"),
    "ttclid": ("tiktok", "cpc"),
    "twclid": ("twitter", "cpc"),
    "li_fat_id": ("linkedin", "cpc"),
    "ScCid": ("snapchat", "cpc"),
    "rdt_cid": ("reddit", "cpc"),
}


class ClickId(Section):
    source: str = Field(min_length=1)
    medium: str = Field(default="cpc", min_length=1)


class ChannelRule(Section):
    """Each given list must have a match. * is any text."""

    channel: str = Field(min_length=1)
    source: Texts = []
    medium: Texts = []
    campaign: Texts = []

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not (self.source or self.medium or self.campaign):
            raise ValueError(f"the rule for '{self.channel}' needs a source, a medium or a campaign")
        return self


class SessionRules(Section):
    gap_minutes: float = Field(default=30, gt=0, le=60 * 24 * 366)
    split_at_midnight: bool = True
    split_on_campaign: bool = True
    attribution: Literal["session", "last_non_direct"] = "session"
    own_domains: Texts = []
    excluded_referrers: Texts = []
    # Excluded too: visitors come back from these in the middle of a visit.
    payment_and_sign_in_sites: Texts = _PAYMENT_AND_SIGN_IN.split()
    # These three go before the built-in ones. A click id of null is turned off.
    sites: dict[Literal["search", "social", "video", "shopping", "ai"], Texts] = {}
    click_ids: dict[Annotated[str, Field(pattern=r"^[\w.-]+$")], ClickId | None] = Field(
        default={}, validate_default=True
    )
    channels: list[ChannelRule] = []
    # Columns of the events source that a session takes from its first event.
    pass_through: Names = []
    # Path patterns, where * is any text. The first type that matches wins.
    page_types: dict[Name, Texts] = {
        "home": ["/"],
        "search": ["/search*"],
        "category": ["/category/*", "/collections/*"],
        "product": ["/product/*", "/products/*"],
        "cart": ["/cart*"],
        "checkout": ["/checkout*"],
    }
    # Names of track events.
    activities: dict[Name, Texts] = {
        "searches": ["Products Searched"],
        "cart_adds": ["Product Added"],
        "checkouts_started": ["Checkout Started"],
        "sign_ups": ["Signed Up"],
    }

    @field_validator("pass_through")
    @classmethod
    def _less_those_that_always_pass(cls, given: list[str]) -> list[str]:
        return [name for name in given if name not in ("campaign_term", "campaign_content")]

    @field_validator("click_ids")
    @classmethod
    def _over_the_built_in(cls, given: dict[str, ClickId | None]) -> dict[str, ClickId | None]:
        known = {name: ClickId(source=source, medium=medium) for name, (source, medium) in _CLICK_IDS.items()}
        return {**known, **given}

    @model_validator(mode="after")
    def _columns_are_distinct(self) -> Self:
        taken = _RESERVED.split()
        for column in [
            *self.pass_through,
            *(f"{name}_count" for name in self.activities),
            *(f"{name}_page_views" for name in self.page_types),
        ]:
            if column in taken:
                raise ValueError(f"sessions have a column '{column}' already; give yours another name")
            taken.append(column)
        return self


class TransactionRules(Section):
    kinds: Names = ["order", "offer", "inquiry", "bid", "consignment"]
    purchased: Texts = [
        "completed",
        "paid",
        "succeeded",
        "partially_refunded",
        "shipped",
        "delivered",
        "fulfilled",
        "sold",
    ]
    closed: Texts = ["cancelled", "canceled", "rejected", "expired", "refunded"]
    open: Texts = ["pending", "open", "created", "processing", "accepted"]

    @model_validator(mode="before")
    @classmethod
    def _own_lists_go_first(cls, given: Any) -> Any:
        """Two statuses stop being purchases by default where a project calls them closed or open."""
        if not isinstance(given, dict) or "purchased" in given:
            return given
        lists = (given.get(name) or [] for name in ("closed", "open"))
        named = {
            str(text).lower() for texts in lists for text in (texts if isinstance(texts, list) else [texts])
        }
        taken = named & {"succeeded", "partially_refunded"}
        return given | {
            "purchased": [text for text in cls.model_fields["purchased"].default if text not in taken]
        }

    @model_validator(mode="after")
    def _statuses_have_one_meaning(self) -> Self:
        if both := {status.lower() for status in self.purchased} & {status.lower() for status in self.closed}:
            raise ValueError(f"'{min(both)}' is in both purchased and closed; keep it in one")
        return self


class PaymentRules(Section):
    # Orders events of the same instant. Any other status sorts before these.
    status_order: Texts = ["pending", "failed", "cancelled", "completed", "succeeded", "refunded"]

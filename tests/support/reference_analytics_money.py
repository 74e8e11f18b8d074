"""Random exchange rates and ad spend, delivered late and rewritten, and which of their rows count."""

from datetime import date, timedelta
from decimal import Decimal

SPEND_CHANNELS = {
    ("google", "cpc", "spring"): "Paid Search",
    ("google", "cpc", None): "Paid Search",
    ("facebook", "cpc", "spring"): "Paid Social",
    ("mail", "email", "spring sale"): "Email",
    ("radio", None, None): "Unassigned",
}
# Around the days of the random rows' purchases and sessions.
_DAYS = [date(2026, 4, 3) + timedelta(days) for days in (0, 1, 2, 3, 4, 6, 7, 183, 184)]
_DELIVERY_DAYS = ["2026-04-04", "2026-04-09", "2026-10-05"]


class MoneyHistory:
    def __init__(self, random, sandbox, countries):
        self._random, self._sandbox, self._countries, self._files = random, sandbox, list(countries), {}

    def _land(self, folder, header, draw, count):
        """So few names that a file is often one that was there before."""
        pick = self._random.choice
        path = f"{folder}/{pick(_DELIVERY_DAYS)}/{pick('ab')}.csv"
        self._files[path] = rows = [draw(pick) for _ in range(count)]
        lines = [",".join(pick([str, str.upper])(str(cell or "")) for cell in row) for row in rows]
        self._sandbox.land(path, "\n".join([header, *lines, ""]).encode())

    def next_batch(self):
        def rate(pick):
            return pick(_DAYS), pick(["sgd", "aud"]), pick(["0.75", "0.654321", "1.0050", "0.05"])

        def spend(pick):
            campaign = pick(list(SPEND_CHANNELS))
            return (
                pick(_DAYS),
                *campaign,
                pick(["10.10", "0.30", "1234.5678"]),
                pick(["sgd", "usd", "jpy", None]),
            )

        self._land("exchange_rates", "date,currency,rate", rate, 4)
        for country in self._countries:
            self._land(f"ad_spend/{country}", "date,source,medium,campaign,amount,currency", spend, 12)

    def _delivered(self, folder):
        return [row for path in sorted(self._files) if path.startswith(folder) for row in self._files[path]]

    def rate(self, currency, day):
        rows = self._delivered("exchange_rates/")
        rates = {since: Decimal(rate) for since, code, rate in rows if code.upper() == currency}
        return rates.get(max((since for since in rates if day and since <= day), default=None))

    def spend(self, country):
        return {
            (day, tuple(campaign)): (Decimal(amount), currency)
            for day, *campaign, amount, currency in self._delivered(f"ad_spend/{country}/")
        }

"""Random exchange rates and ad spend, delivered late and rewritten, and which of their rows count."""

from collections import Counter, defaultdict
from datetime import date, timedelta
from decimal import Context, Decimal
from fractions import Fraction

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
            """The last two cells are a base, and whether the rate is in units for one of that."""
            quote = pick(["0.75", "0.654321", "1.0050", "0.05", "0.0000393712345"])
            pairs = [
                ("sgd", None),
                ("aud", None),
                ("aud", "usd"),
                ("sgd", "eur"),
                ("aud", "eur"),
                ("usd", "eur"),
            ]
            currency, base = pick([*pairs, ("usd", "sgd")])
            return pick(_DAYS[::2]), currency, quote, base, pick([None, "true"])

        def spend(pick):
            campaign = pick([*SPEND_CHANNELS, ("mail", "email", "spring%20sale")])
            return (
                pick(_DAYS),
                *campaign,
                pick(["10.10", "0.30", "1234.5678"]),
                pick(["sgd", "usd", "jpy", None]),
            )

        self._land("exchange_rates", "date,currency,rate,base,per_base", rate, 10)
        for country in self._countries:
            self._land(f"ad_spend/{country}", "date,source,medium,campaign,amount,currency", spend, 24)

    def _delivered(self, folder):
        """Each file's rows, in delivery order."""
        return [self._files[path] for path in sorted(self._files) if path.startswith(folder)]

    def _rates_on(self, day):
        """Dollars for one unit of each currency, by the rows of that date."""
        latest = {}
        for number, rows in enumerate(self._delivered("exchange_rates/")):
            for line, (since, currency, quote, base, per_base) in enumerate(rows):
                if since == day:
                    worth = 1 / Fraction(quote) if per_base else Fraction(quote)
                    latest[currency, base] = (number, line), worth
        direct, offers = {}, []
        for (currency, base), (place, worth) in sorted(latest.items(), key=lambda item: item[1]):
            if currency == "usd":
                direct[base] = place, 1 / worth
            elif base in (None, "usd"):
                direct[currency] = place, worth
        for currency, ((number, line), worth) in direct.items():
            offers.append(((number, True, line), currency, worth))
        for (currency, base), ((number, line), worth) in latest.items():
            if currency != "usd" and base in direct:
                offers.append(((number, False, line), currency, worth * direct[base][1]))
        return {currency: worth for _, currency, worth in sorted(offers)}

    def rate(self, currency, day):
        """The latest on or before that day, to 14 digits."""
        for since in sorted((since for since in _DAYS if day and since <= day), reverse=True):
            if worth := self._rates_on(since).get(currency.lower()):
                return Context(14).divide(worth.numerator, worth.denominator)
        return None

    def spend(self, country):
        """For each day and campaign, the sums by currency of the last file that has it."""
        latest = {}
        for rows in self._delivered(f"ad_spend/{country}/"):
            sums = defaultdict(Counter)
            for day, *campaign, amount, currency in rows:
                name = campaign[2] and campaign[2].replace("%20", " ")
                sums[day, (*campaign[:2], name)][None if currency == "usd" else currency] += Decimal(amount)
            latest |= sums
        return latest

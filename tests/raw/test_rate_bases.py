import pytest

from headrace_resources.errors import UsageError
from support.projects import only


def test_a_new_reporting_currency_stops_the_load_until_rates_have_a_base(sandbox):
    sandbox.configure(sources=only("exchange_rates"))
    sandbox.land("exchange_rates/2026-05-04/a.csv", b"date,currency,rate\n2026-05-04,EUR,1.25\n")
    sandbox.load()

    sandbox.configure(reporting_currency="JPY")
    for _ in range(2):
        with pytest.raises(UsageError, match=r"from USD to JPY.*base: \{default: USD\}"):
            sandbox.load()

    based = {"exchange_rates": {"columns": {"base": {"default": "USD"}}}}
    sandbox.configure(sources=only("exchange_rates") | based)
    sandbox.load()
    assert sandbox.rows("select base from raw.exchange_rates_all") == [("USD",)]

-- Each day's US dollars for one of each currency.
select null::varchar as country, day as sent_at, to_json({
    'date': getvariable('first_day') + day::integer,
    'currency': currency,
    'rate': round(dollars * (0.99 + 0.02 * chance(hash(day), currency)), 9)::decimal(18, 9)::varchar
})::varchar as line
from countries, range(getvariable('first_due'), getvariable('last_due') + 1) as days (day)

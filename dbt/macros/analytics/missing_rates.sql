{# Lists the currencies and days whose amounts could not be converted. #}
{% test missing_rates(model) %}
select upper(coalesce(foreign_currency, {{ text(analytics().reporting_currency) }})) as currency,
    min(day) as first_day,
    max(day) as last_day,
    count(distinct day) as days,
    count(*) as amounts
from {{ model }}
where amount is null
group by 1
{% endtest %}

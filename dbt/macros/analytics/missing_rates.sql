{# Lists the currencies and days whose amounts could not be converted. #}
{% test missing_rates(model) %}
select unconverted_currency as currency,
    min(unconverted_day) as first_day,
    max(unconverted_day) as last_day,
    count(distinct unconverted_day) as days,
    count(*) as amounts
from {{ model }}
where unconverted_currency is not null
group by 1
{% endtest %}

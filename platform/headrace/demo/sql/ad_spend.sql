-- What each campaign's visits cost. Search pays its way, social barely does, and display does not.
select country, day as sent_at, to_json({
    'date': getvariable('first_day') + day::integer,
    'source': utm_source,
    'medium': utm_medium,
    'campaign': utm_campaign,
    'amount': (count(*) * any_value(price_factor) * any_value(cost))::decimal(18, 2)::varchar,
    'currency': currency
})::varchar as line
from visits
inner join (values ('google', 0.8), ('facebook', 0.45), ('adnetwork', 0.9)) as prices (utm_source, cost)
    using (utm_source)
where is_due(day)
group by country, day, utm_source, utm_medium, utm_campaign, currency

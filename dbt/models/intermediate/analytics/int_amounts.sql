{%- set campaign = {'campaign_source': 'source', 'campaign_medium': 'medium', 'campaign_name': 'campaign'} %}
-- A day's spend in one currency shares a key, since a reader of the whole table also pays for its key columns.
{{ exact(
    scope=['foreign_currency', 'day'],
    unique_key=['country', 'transaction_id', 'day', 'foreign_currency'],
    stored_by='day',
    cluster_by=[],
    deterministic=true,
) }}

-- The linter misjudges the indent of a loop that ends a select list.
-- noqa: disable=LT02
with rates as (
    select * from {{ in_scope(ref('int_rates_used')) }} as rates_used
),

given as (
    select
        country,
        day,
        foreign_currency,
        amount,
        transaction_id,
        person_id,
        anchored_at
        {%- for name in campaign %},
        cast(null as {{ sql_type('text') }}) as {{ name }}
    {%- endfor %}
    from {{ in_scope(ref('int_purchases')) }} as purchases
    {%- if analytics().has_spend %}
    union all
    select
        country,
        date as day,
        foreign_currency,
        sum(coalesce(amount, 0)) as amount,
        null as transaction_id,
        null as person_id,
        null as anchored_at
        {%- for name, column in campaign.items() %},
        {{ campaign_text(column) }} as {{ name }}
    {%- endfor %}
    from {{ in_scope_by(ref('stg_ad_spend'), {'foreign_currency': foreign('currency')}, day='date') }} as spend
    group by all
    {%- endif %}
),

priced as (
    select
        given.*,
        {{ converted('given.amount', 'given.foreign_currency', 'rates.rate', 'rates.rate_remainder') }}
            as converted_amount
    from given
    left join rates on given.foreign_currency = rates.foreign_currency and given.day = rates.day
)

select
    country,
    day,
    foreign_currency,
    transaction_id,
    person_id,
    {{ person_key() }} as person_key,
    anchored_at,
    {%- for name in campaign %}
    {{ name }},
    {%- endfor %}
    -- Each update reads the first and the last two whole, and a null costs nothing to read.
    case when transaction_id is not null then converted_amount end as amount,
    case when transaction_id is null then converted_amount end as spend,
    case when converted_amount is null then day end as unconverted_day,
    case
        when converted_amount is null then upper(coalesce(foreign_currency, {{ text(analytics().reporting_currency) }}))
    end as unconverted_currency
from priced

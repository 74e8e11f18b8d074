{{ exact(scope=['foreign_currency'], unique_key=['day'], cluster_by=[], look_up=false) }}

{%- set by_currency = {'foreign_currency': foreign('currency')} %}

with wanted as (
    select
        foreign_currency,
        day
    from {{ in_scope(ref('int_purchases')) }} as purchases
    {%- if analytics().has_spend %}
    union all
    select
        foreign_currency,
        date as day
    from {{ in_scope_by(ref('stg_ad_spend'), by_currency) }} as spend
    {%- endif %}
),

known as (
    {%- if analytics().has_rates %}
    select
        foreign_currency,
        date as day,
        rate
    from {{ in_scope_by(ref('stg_exchange_rates'), by_currency) }} as rates
    {%- else %}
    select
        *,
        {{ as_decimal('null') }} as rate
    from wanted
    where false
    {%- endif %}
),

found as (
    {{ as_of('wanted', 'known', by=['foreign_currency'], day='day', value='rate') }}
)

-- A rate of 0 would make totals short in silence.
select * from found
where foreign_currency is not null and rate > 0

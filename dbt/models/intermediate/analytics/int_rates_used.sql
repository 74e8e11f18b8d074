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
    select * from {{ in_scope(ref('int_rates')) }} as rates
    {%- else %}
    select
        *,
        cast(null as {{ sql_type('float') }}) as rate
    from wanted
    where false
    {%- endif %}
),

found as (
    {{ as_of('wanted', 'known', by=['foreign_currency'], day='day', value='rate') }}
),

-- A rate of 0 would make totals short in silence, and a decimal holds none beyond these.
usable as (
    select * from found
    where foreign_currency is not null and rate between 1e-9 and 1e10
)

{{ with_decimal_rate('usable', ['foreign_currency', 'day']) }}

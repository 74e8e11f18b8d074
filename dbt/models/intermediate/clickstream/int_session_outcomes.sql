{{ exact(
    scope=['country', 'session_id', 'session_date'],
    unique_key=['country', 'session_id'],
    day='session_date',
    deterministic=true,
) }}

{%- set currency = "case when outcome = 'purchased' then upper(currency) end" %}

with attributed as (
    select * from {{ in_scope(ref('int_transactions_attributed')) }} as attributed_transactions
    where session_id is not null
)

select
    country,
    session_id,
    session_date,
    visitor_key,
    count(*) as transactions,
    {%- for kind in settings().transactions.kinds %}
    {{ count_where('kind = ' ~ text(kind)) }} as {{ kind }}_transactions,
    {%- endfor %}
    {{ count_where("outcome = 'purchased'") }} as purchases,
    case
        when count(distinct {{ currency }}) <= 1
            then coalesce(sum(case when outcome = 'purchased' then revenue_after_refunds end), 0)
    end as revenue,
    case when count(distinct {{ currency }}) = 1 then max({{ currency }}) end as purchase_currency,
    {{ count_where("outcome = 'open'") }} > 0 as is_open
from attributed
group by country, session_id, session_date, visitor_key

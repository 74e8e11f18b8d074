{{ exact(
    scope=['country', 'session_date'],
    unique_key=['country', 'session_date', 'channel'],
    day='session_date',
) }}

with visits as (
    select * from {{ in_scope(ref('sessions')) }} as all_sessions
    where not is_bot
)

select
    visits.country,
    visits.session_date,
    visits.channel,
    count(*) as sessions,
    {{ count_where('visits.purchases > 0') }} as converting_sessions,
    cast(sum(visits.purchases) as {{ sql_type('integer') }}) as purchases,
    {{ count_where('visits.purchases > 0') }} / count(*) as conversion_rate
from visits
group by visits.country, visits.session_date, visits.channel

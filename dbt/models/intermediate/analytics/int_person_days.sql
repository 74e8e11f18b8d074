{{ exact(
    scope=['country', 'person_id', 'day'],
    unique_key=['person_key', 'device_key', 'first_seen_at'],
    day='day',
    cluster_by=[],
    deterministic=true,
) }}

with visits as (
    select
        *,
        -- An anonymous person has just one.
        case when user_id is not null then {{ visitor_key() }} end as _device_key,
        row_number() over (partition by country, person_id, session_date order by started_at, session_id) as _place
    from {{ in_scope(ref('sessions'), day='session_date') }} as all_sessions
    where not is_bot
)

-- Each update reads this table whole, and a null costs nothing to read.
select
    {{ person_key() }} as person_key,
    _device_key as device_key,
    session_date as day,
    country,
    person_id,
    nullif(count(*) - 1, 0) as further_sessions,
    min(started_at) as first_seen_at,
    max(ended_at) as last_seen_at,
    -- One row of each day has it.
    max(case when _place = 1 then {{ shortened_channel('channel') }} end) as first_channel
from visits
group by country, person_id, session_date, _device_key

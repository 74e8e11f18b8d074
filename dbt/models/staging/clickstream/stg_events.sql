{{ exact(scope=['country', '_message_hash'], unique_key=['country', 'message_id'], day='event_date') }}

-- Few messages come twice, so only those are sorted, and only by their narrow columns.
with repeated as (
    select
        country,
        message_id
    from {{ raw_rows('events') }} as delivered
    group by country, message_id
    having count(*) > 1
),

copies as (
    select delivered.*
    from {{ raw_rows('events') }} as delivered
    inner join repeated on delivered.country = repeated.country and delivered.message_id = repeated.message_id
),

later_copies as (
    select
        country,
        _path,
        _line
    from copies
    where true
    qualify row_number() over (
        partition by country, message_id
        order by coalesce(received_at, {{ event_time() }}), _delivered_on, _path, _line
    ) > 1
),

winners as (
    select
        delivered.*,
        {{ event_time() }} as event_at
    from {{ raw_rows('events') }} as delivered
    left join later_copies
        on
            delivered.country = later_copies.country
            and delivered._path = later_copies._path
            and delivered._line = later_copies._line
    where later_copies.country is null
)

select
    country,
    event_at,
    {{ local_date('event_at') }} as event_date,
    coalesce(anonymous_id, case when type = 'alias' then previous_id end, user_id) as visitor_id,
    {{ quoted(settings().sources.events.columns) }},
    _message_hash
from winners

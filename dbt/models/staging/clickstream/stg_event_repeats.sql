{{ exact(
    scope=['country', 'message_id'],
    unique_key=['country', '_path', '_line'],
    day='_delivered_on',
    deterministic=true,
) }}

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
)

select
    country,
    message_id,
    _path,
    _delivered_on,
    _line
from copies
where true
qualify row_number() over (
    partition by country, message_id
    order by coalesce(received_at, {{ event_time() }}), _delivered_on, _path, _line
) > 1

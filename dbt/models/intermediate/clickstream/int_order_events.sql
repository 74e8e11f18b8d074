{{ exact(
    scope=['country', 'message_id', 'event_date'],
    unique_key=['country', 'message_id'],
    day='event_date',
    deterministic=true,
) }}

select
    country,
    message_id,
    event_date,
    event_at,
    visitor_id,
    order_id
from {{ in_scope(ref('int_events_enriched')) }} as enriched
where order_id is not null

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
    user_id,
    {{ visitor_key() }} as visitor_key
from {{ in_scope(ref('stg_events')) }} as staged
where not context_active and user_id is not null

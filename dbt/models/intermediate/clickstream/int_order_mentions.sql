{{ exact(
    scope=session_scope(),
    unique_key=['country', 'message_id'],
    day='session_date',
    cluster_by=['country', 'order_id'],
    deterministic=true,
) }}

with mentions as (
    select * from {{ in_scope(ref('int_order_events'), session_date='event_date') }} as order_events
),

starts as (
    select * from {{ in_scope(ref('int_session_activity')) }} as started
)

select
    mentions.country,
    mentions.message_id,
    mentions.order_id,
    mentions.event_at,
    mentions.visitor_id,
    starts.visitor_key,
    starts.session_id,
    starts.session_date
from mentions
inner join starts
    on
        mentions.country = starts.country
        and mentions.visitor_id = starts.visitor_id
        {%- if settings().sessions.split_at_midnight %}
        and mentions.event_date = starts.session_date
        {%- endif %}
where
    mentions.event_at > starts.started_at
    or (mentions.event_at = starts.started_at and mentions.message_id >= starts.first_message_id)
qualify row_number() over (
    partition by mentions.country, mentions.message_id
    order by starts.started_at desc, starts.first_message_id desc
) = 1

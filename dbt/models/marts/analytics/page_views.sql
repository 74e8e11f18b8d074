{{ exact(
    scope=session_scope(),
    unique_key=['country', 'message_id'],
    day='session_date',
    cluster_by=['country', 'page_path'],
    deterministic=true,
) }}

{%- set in_order = per_session() ~ ' order by event_at, message_id' %}
{%- set left_at = to_micros('coalesce(next_viewed_at, ended_at)') %}

with events as (
    select * from {{ in_scope(ref('int_events_enriched'), session_date='event_date') }} as enriched
),

starts as (
    select * from {{ in_scope(ref('int_session_activity')) }} as started
),

placed as (
    {{ in_sessions(
        'events', 'starts', ['is_page_view', 'page_path', 'page_type'], ['session_date', 'ended_at', 'is_bot'],
        'visited.is_page_view'
    ) }}
),

viewed as (
    select
        *,
        row_number() over ({{ in_order }}) as view_number,
        lead(event_at) over ({{ in_order }}) as next_viewed_at
    from placed
    where is_page_view
)

select
    country,
    message_id,
    session_id,
    session_date,
    visitor_id,
    event_at as viewed_at,
    page_path,
    page_type,
    view_number,
    {{ whole_seconds(left_at ~ ' - ' ~ to_micros('event_at')) }} as seconds_on_page,
    next_viewed_at is null as is_exit,
    is_bot
from viewed

{{ exact(
    scope=['country', '_delivered_on', '_path', '_line'],
    unique_key=['country', 'message_id'],
    day='event_date',
    cluster_by=['country', 'message_id'],
    deterministic=true,
) }}

with winners as (
    select
        delivered.*,
        {{ event_time() }} as event_at
    from {{ raw_rows('events') }} as delivered
    left join {{ in_scope(ref('stg_event_repeats')) }} as repeats
        on
            delivered.country = repeats.country
            and delivered._path = repeats._path
            and delivered._line = repeats._line
    where repeats.country is null
)

select
    country,
    event_at,
    {{ local_date('event_at') }} as event_date,
    coalesce(anonymous_id, case when type = 'alias' then previous_id end, user_id) as visitor_id,
    {{ quoted(settings().sources.events.columns) }},
    _message_hash,
    _path,
    _delivered_on,
    _line
from winners

{{ exact(
    scope=session_scope(),
    unique_key=['country', 'first_message_id'],
    day='session_date',
    deterministic=true,
) }}

{%- set rules = settings().sessions %}

with events as (
    select * from {{ in_scope(ref('int_events_enriched'), session_date='event_date') }} as enriched
),

gaps as (
    select
        *,
        row_number() over ({{ in_visit_order() }}) as place,
        coalesce(
            {{ to_micros('event_at') }} - lag({{ to_micros('event_at') }}) over ({{ in_visit_order() }})
            > {{ rules.gap_micros }},
            true
        ) as follows_gap,
        -- The lengths keep ('a b', 'c') apart from ('a', 'b c').
        nullif(
            cast(coalesce(length(campaign_source), 0) as {{ sql_type('text') }}) || ' '
            || cast(coalesce(length(campaign_medium), 0) as {{ sql_type('text') }}) || ' '
            || coalesce(campaign_source, '') || coalesce(campaign_medium, '') || coalesce(campaign_name, ''),
            '0 0 '
        ) as campaign
    from events
),

marked as (
    select
        *,
        -- A new campaign always splits, so the last one since the gap is the running session's.
        last_value(
            case when follows_gap then coalesce(campaign, '') else campaign end ignore nulls
        ) over ({{ in_visit_order() }} rows between unbounded preceding and 1 preceding) as running_campaign
    from gaps
),

{%- set is_start = 'follows_gap' ~ (' or campaign != running_campaign' if rules.split_on_campaign else '') %}

assigned as (
    select
        *,
        last_value(case when {{ is_start }} then message_id end ignore nulls) over (
            {{ in_visit_order() }} rows between unbounded preceding and current row
        ) as first_message_id
    from marked
),

totals as (
    select
        country,
        visitor_id,
        first_message_id,
        max(case when message_id = first_message_id then event_date end) as session_date,
        min(event_at) as started_at,
        max(event_at) as ended_at,
        {%- for column in [
            'platform', 'device_type', 'is_bot', 'referrer_host', 'campaign_source', 'campaign_medium', 'campaign_name',
            'campaign_term', 'campaign_content', 'channel',
        ] + rules.pass_through %}
        max(case when message_id = first_message_id then {{ adapter.quote(column) }} end)
            as {{ adapter.quote(column) }},
        {%- endfor %}
        count(*) as event_count,
        {{ count_where('is_page_view') }} as page_views,
        {%- for name, condition in session_counts().items() %}
        {{ count_where(condition) }} as {{ name }},
        {%- endfor %}
        {{ first_text('page_path', 'place', 'is_page_view') }} as landing_page,
        {{ first_text('page_type', 'place', 'is_page_view') }} as landing_page_type,
        {{ last_text('page_path', 'place', 'is_page_view') }} as exit_page,
        {{ last_text('user_id', 'place', 'user_id is not null') }} as last_user_id,
        {{ last_text('message_id', 'place', 'user_id is not null') }} as last_user_message_id,
        max(case when user_id is not null then event_at end) as last_user_at
    from assigned
    group by country, visitor_id, first_message_id
)

select
    *,
    {{ session_id() }} as session_id,
    {{ visitor_key() }} as visitor_key,
    {{ whole_seconds(to_micros('ended_at') ~ ' - ' ~ to_micros('started_at')) }} as duration_seconds
from totals

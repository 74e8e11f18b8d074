{{ exact(
    scope=session_scope(),
    unique_key=['country', 'first_message_id'],
    day='session_date',
    deterministic=true,
) }}

{%- set rules = settings().sessions %}
{%- set so_far = in_visit_order() ~ ' rows between unbounded preceding and current row' %}

with events as (
    select * from {{ in_scope(ref('int_events_enriched'), session_date='event_date') }} as enriched
),

campaigns as (
    select
        *,
        -- The lengths keep ('a b', 'c') apart from ('a', 'b c').
        case
            when
                {{ 'true' if rules.split_on_campaign else 'false' }}
                and coalesce(campaign_source, campaign_medium, campaign_name) is not null
                then
                    cast(coalesce(length(campaign_source), 0) as {{ sql_type('text') }}) || ' '
                    || cast(coalesce(length(campaign_medium), 0) as {{ sql_type('text') }}) || ' '
                    || coalesce(campaign_source, '') || coalesce(campaign_medium, '') || coalesce(campaign_name, '')
        end as campaign
    from events
),

marked as (
    select
        *,
        row_number() over ({{ in_visit_order() }}) as place,
        coalesce(
            {{ to_micros('event_at') }} - lag({{ to_micros('event_at') }}) over ({{ in_visit_order() }})
            > {{ rules.gap_micros }},
            true
        ) as _follows_gap,
        campaign != last_value(campaign ignore nulls) over (
            {{ in_visit_order() }} rows between unbounded preceding and 1 preceding
        ) as _changes_campaign,
        count(campaign) over ({{ so_far }}) as _campaign_events
    from campaigns
),

-- Each level of windows sorts all events, so there are only two. A run ends at a gap or a change of campaign.
runs as (
    select
        *,
        max(case when _follows_gap or _changes_campaign then place end) over ({{ so_far }}) as _run_start,
        _campaign_events - max(case
            when _follows_gap and campaign is null then _campaign_events
            when _follows_gap then _campaign_events - 1
        end) over ({{ so_far }}) as _campaign_events_since_gap
    from marked
),

-- A run that begins with no campaign is split by its first, also if that was seen before the gap.
assigned as (
    select
        *,
        _campaign_events_since_gap > 0 as _has_campaign,
        place = _run_start or (campaign is not null and _campaign_events_since_gap = 1) as _is_first
    from runs
),

totals as (
    select
        country,
        visitor_id,
        max(case when _is_first then message_id end) as first_message_id,
        max(case when _is_first then event_date end) as session_date,
        min(event_at) as started_at,
        max(event_at) as ended_at,
        {%- for column in [
            'platform', 'device_type', 'is_bot', 'referrer_host', 'campaign_source', 'campaign_medium', 'campaign_name',
            'campaign_term', 'campaign_content', 'channel',
        ] + rules.pass_through %}
        max(case when _is_first then {{ adapter.quote(column) }} end)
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
    group by {{ session_scope('event_date') | join(', ') }}, _run_start, _has_campaign
)

select
    *,
    {{ session_id() }} as session_id,
    {{ visitor_key() }} as visitor_key,
    {{ whole_seconds(to_micros('ended_at') ~ ' - ' ~ to_micros('started_at')) }} as duration_seconds
from totals

{{ exact(
    scope=['visitor_key', 'session_date'],
    unique_key=['country', 'session_id'],
    day='session_date',
    cluster_by=['country', 'channel', 'visitor_id'],
    deterministic=true,
    derived={'visitor_key': visitor_key()},
) }}

{%- set in_order = 'partition by visitor_key, session_date order by started_at, first_message_id' %}

with activity as (
    select
        *,
        {%- for column in carried_origin() %}
        last_value(case when channel != 'Direct' then coalesce({{ column }}, '') end ignore nulls)
            over ({{ in_order }} rows between unbounded preceding and current row) as _latest_{{ column }},
        {%- endfor %}
        -- Worked out again, which costs less than reading it.
        {{ session_id() }} as _session_id,
        row_number() over ({{ in_order }}) as _number_in_day
    from {{ in_scope(ref('int_session_activity')) }} as session_activity
),

contexts as (
    select * from {{ in_scope(ref('int_visitor_context')) }} as visitor_context
),

outcomes as (
    select * from {{ in_scope(ref('int_session_outcomes')) }} as session_outcomes
)

select
    activity._session_id as session_id,
    activity.country,
    activity.session_date,
    activity.visitor_id,
    coalesce(activity.last_user_id, contexts.latest_user_id) as user_id,
    coalesce(activity.last_user_id, contexts.latest_user_id, 'visitor:' || activity.visitor_id) as person_id,
    contexts.sessions_before + activity._number_in_day as session_number,
    activity.started_at,
    activity.ended_at,
    activity.duration_seconds,
    activity.event_count,
    activity.page_views,
    activity.page_views >= 2 or activity.duration_seconds >= 10 or outcomes.session_id is not null as is_engaged,
    activity.landing_page,
    activity.exit_page,
    activity.landing_page_type,
    activity.platform,
    activity.device_type,
    activity.is_bot,
    activity.referrer_host,
    {%- for column in [
        'campaign_source', 'campaign_medium', 'campaign_name', 'campaign_term', 'campaign_content', 'channel',
    ] %}
    {%- if carried_origin() %}
    nullif(coalesce(activity._latest_{{ column }}, contexts.earlier_{{ column }}, activity.{{ column }}), '') as {{ column }},
    {%- else %}
    activity.{{ column }},
    {%- endif %}
    {%- endfor %}
    coalesce(outcomes.transactions, 0) as transactions,
    coalesce(outcomes.purchases, 0) as purchases,
    case when outcomes.session_id is null then 0 else outcomes.revenue end as revenue,
    outcomes.purchase_currency as currency,
    {%- for name in session_counts().keys() | list + settings().sessions.pass_through %}
    activity.{{ adapter.quote(name) }},
    {%- endfor %}
    {%- for kind in settings().transactions.kinds %}
    coalesce(outcomes.{{ kind }}_transactions, 0) as {{ kind }}_transactions,
    {%- endfor %}
    coalesce(outcomes.is_open, false) as is_open
from activity
left join contexts on activity.visitor_key = contexts.visitor_key and activity.session_date = contexts.session_date
left join outcomes
    on
        activity.visitor_key = outcomes.visitor_key
        and activity.session_date = outcomes.session_date
        and activity._session_id = outcomes.session_id

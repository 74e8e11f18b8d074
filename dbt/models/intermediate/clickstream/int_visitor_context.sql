-- A regular visitor is on most days, so looking their days up would cost more than it saves.
{{ exact(
    scope=['visitor_key'],
    unique_key=['visitor_key', 'session_date'],
    day='session_date',
    cluster_by=[],
    deterministic=true,
    look_up=false,
) }}

{%- set earlier = 'partition by visitor_key order by session_date rows between unbounded preceding and 1 preceding' %}
{%- set by_login = 'session_date' if settings().sessions.split_at_midnight else 'last_user_at, last_user_message_id' %}

with visitor_days as (
    select
        *,
        1 + coalesce(further_sessions, 0) as sessions
    from {{ in_scope(ref('int_visitor_days')) }} as days_of_visitors
),

in_context as (
    select
        visitor_key,
        session_date,
        sessions,
        cast(coalesce(sum(sessions) over ({{ earlier }}), 0) as {{ sql_type('integer') }}) as sessions_before,
        {%- for column in carried_origin() %}
        -- Empty text stands in for null, so that all of them come from the same session.
        last_value(case when channel is not null then coalesce({{ column }}, '') end ignore nulls)
            over ({{ earlier }}) as earlier_{{ column }},
        {%- endfor %}
        -- Only where a session needs it, so that a login changes no other day.
        case when lacks_user then last_value(last_user_id ignore nulls) over (
            partition by visitor_key order by {{ by_login }} rows between unbounded preceding and unbounded following
        ) end as latest_user_id
    from visitor_days
)

select {{ all_but(['sessions']) }} from in_context
where sessions > 0

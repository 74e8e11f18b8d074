-- A regular person is on most days, so looking their days up would cost more than it saves.
{{ exact(
    scope=['person_key'],
    unique_key=['person_key', 'day'],
    day='day',
    cluster_by=[],
    deterministic=true,
    look_up=false,
) }}

-- The linter misjudges the indent of the optional joins.
-- noqa: disable=LT02
with person_days as (
    select
        {{ all_but(['day']) }},
        -- Worked out again, which costs less than reading it.
        {{ local_date('first_seen_at') }} as day
    from {{ in_scope(ref('int_person_days')) }} as days_of_people
),

active_days as (
    select
        person_key,
        country,
        day,
        min(day) over (partition by person_key) as first_day,
        lag(day) over (partition by person_key order by day) as previous_day
    from person_days
    where first_channel is not null
)
{%- if analytics().has_people %},

seen as (
    select
        person_key,
        max(day) as last_day,
        count(distinct device_key) + max(case when device_key is null then 1 else 0 end) as visitors,
        count(device_key) > 0 as is_user,
        {{ as_integer('sum(1 + coalesce(further_sessions, 0))') }} as sessions,
        min(first_seen_at) as first_seen_at,
        {%- if not settings().sessions.split_at_midnight %}
        -- A session may then outlast those of later days.
        max(last_seen_at) as last_seen_at,
        {%- endif %}
        {{ first_text('first_channel', period_of('day', 1) ~ ' + 1', 'first_channel is not null') }} as first_channel
    from person_days
    group by person_key
),

bought as (
    select
        person_key,
        count(*) as purchases,
        {{ whole_sum('amount') }} as revenue
    from {{ in_scope(ref('int_amounts')) }} as amounts
    group by person_key
)
{%- endif %}

select
    active_days.person_key,
    active_days.country,
    active_days.day,
    {%- if analytics().has_people %}
    seen.visitors,
    seen.is_user,
    seen.sessions,
    seen.first_seen_at,
    {%- if not settings().sessions.split_at_midnight %}
    seen.last_seen_at,
    {%- endif %}
    seen.first_channel,
    bought.purchases,
    bought.revenue,
    {%- endif %}
    case
        when active_days.previous_day is not null
            then least({{ days_between('active_days.previous_day', 'active_days.day') }}, 28)
    end as days_away,
    case
        when active_days.previous_day is null or active_days.previous_day < {{ monday_of('active_days.day') }}
            then {{ monday_of('active_days.first_day') }}
    end as cohort_week
from active_days
{%- if analytics().has_people %}
-- Only a person's last day has their totals, so a visit changes no day before that.
left join seen on active_days.person_key = seen.person_key and active_days.day = seen.last_day
left join bought on seen.person_key = bought.person_key
{%- endif %}

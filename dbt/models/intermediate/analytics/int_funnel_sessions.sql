{{ exact(
    scope=session_scope(),
    unique_key=['country', 'session_id'],
    day='session_date',
    cluster_by=[],
    deterministic=true,
) }}

{%- set funnels = funnel_conditions().values() | list %}
{%- set depth = funnels | map('length') | max %}
{%- set is_step = (funnels | sum(start=[]) | unique | join(' or ')) or 'false' %}

-- The linter cannot place a loop that writes whole CTEs.
-- noqa: disable=LT02
with events as (
    select * from {{ in_scope(ref('int_events_enriched'), session_date='event_date') }} as enriched
),

starts as (
    select * from {{ in_scope(ref('int_session_activity')) }} as started
),

steps as (
    {{ in_sessions('events', 'starts', ['page_type', 'event_name'], ['session_date'], is_step) }}
),

reached_0 as (
    select
        *,
        row_number() over ({{ per_session() }} order by event_at, message_id) as place
    from steps
    where {{ is_step }}
)
{%- for step in range(1, depth + 1) %},

reached_{{ step }} as (
    select
        *
        {%- for conditions in funnels %}
        {%- set before = 'place_%d_%d' | format(loop.index, step - 1) if step > 1 else 0 %}
        {%- if step <= conditions | length %},
        min(case
            when {{ conditions[step - 1] }} and place > {{ before }} then place
        end) over ({{ per_session() }}) as place_{{ loop.index }}_{{ step }}
        {%- endif %}
        {%- endfor %}
    from reached_{{ step - 1 }}
)
{%- endfor %}

select
    country,
    visitor_id,
    session_date,
    session_id
    {%- for conditions in funnels %}
    {%- set funnel = loop.index %},
    0
    {%- for step in range(1, conditions | length + 1) %}
    + case when place_{{ funnel }}_{{ step }} is null then 0 else 1 end
    {%- endfor %} as steps_of_funnel_{{ funnel }}
    {%- endfor %}
from reached_{{ depth }}
where place = 1

{{ exact(scope=['country', 'day'], unique_key=['funnel', 'step_number'], day='day', cluster_by=[]) }}

{%- set funnels = analytics().funnels %}

with visits as (
    select * from {{ in_scope(ref('sessions'), day='session_date') }} as all_sessions
    where not is_bot
),

progress as (
    select * from {{ in_scope(ref('int_funnel_sessions'), day='session_date') }} as funnel_sessions
),

tallies as (
    select
        visits.country,
        visits.session_date as day,
        visits.purchases > 0 as has_purchase,
        {%- for name in funnels %}
        coalesce(progress.steps_of_funnel_{{ loop.index }}, 0) as steps_of_funnel_{{ loop.index }},
        {%- endfor %}
        count(*) as sessions
    from visits
    left join progress on visits.country = progress.country and visits.session_id = progress.session_id
    group by all
)

{%- for name, steps in funnels.items() %}
{%- set funnel = loop %}
{%- for step in steps %}
{%- set is_purchase = loop.last and step == 'purchase' %}
{%- set bought = ' and has_purchase' if is_purchase else '' %}
{%- set reached = 'steps_of_funnel_%d >= %d' | format(funnel.index, loop.index0 if is_purchase else loop.index) %}

select
    country,
    day,
    {{ text(name) }} as funnel,
    {{ as_integer(loop.index) }} as step_number,
    {{ text(step) }} as step,
    {{ as_integer('sum(case when ' ~ reached ~ bought ~ ' then sessions else 0 end)') }} as sessions
from tallies
group by country, day
{%- if not (loop.last and funnel.last) %}

union all
{%- endif %}
{%- endfor %}
{%- endfor %}

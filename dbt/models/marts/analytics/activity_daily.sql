{{ exact(
    scope=['country', '_period'],
    unique_key=['country', 'day'],
    day='day',
    cluster_by=[],
    deterministic=true,
    derived={'_period': period_of('day', 28)},
) }}

-- The linter misjudges the indent of a loop that ends a select list.
-- noqa: disable=LT02
with counts as (
    select
        country,
        _period,
        day,
        days_away,
        sum(people) as people
    from {{ in_window(ref('int_returns_daily'), 'day', 28) }} as returns_daily
    group by country, _period, day, days_away
),

active_days as (
    select distinct
        country,
        _period,
        day
    from counts
    where _period = {{ period_of('day', 28) }}
),

looked_back as (
    select
        active_days.country,
        active_days.day,
        counts.days_away,
        counts.people,
        {{ days_between('counts.day', 'active_days.day') }} as age
    from active_days
    inner join counts on active_days.country = counts.country and active_days._period = counts._period
    where counts.day <= active_days.day
)

-- A person counts once in a window: on the day whose previous visit lies before the window.
select
    country,
    day,
    {{ as_integer('sum(case when age = 0 then people else 0 end)') }} as active_people,
    {{ as_integer('sum(case when age = 0 and days_away is null then people else 0 end)') }} as new_people
    {%- for days in [7, 28] %},
    cast(
        sum(case when age < {{ days }} and age + coalesce(days_away, 28) >= {{ days }} then people else 0 end)
        as {{ sql_type('integer') }}
    ) as active_people_{{ days }}d
{%- endfor %}
from looked_back
group by country, day

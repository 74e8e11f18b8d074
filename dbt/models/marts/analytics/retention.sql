{{ exact(
    scope=['country', '_week'],
    unique_key=['country', 'cohort_week', 'weeks_since'],
    cluster_by=[],
    deterministic=true,
    derived={'_week': period_of('cohort_week', 7) ~ ' + weeks_since'},
) }}

with counts as (
    select * from {{ in_scope_by(ref('int_returns_daily'), {'_week': period_of('day', 7)}) }} as returns_daily
    where cohort_week is not null
)

select
    country,
    cohort_week,
    _week - {{ period_of('cohort_week', 7) }} as weeks_since,
    {{ as_integer('sum(people)') }} as people
from counts
group by country, cohort_week, _week

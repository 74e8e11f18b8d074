{{ exact(scope=['country', 'day'], unique_key=['days_away', 'cohort_week'], day='day', cluster_by=[]) }}

select
    country,
    day,
    days_away,
    cohort_week,
    count(*) as people
from {{ in_scope(ref('int_person_history')) }} as history
group by country, day, days_away, cohort_week

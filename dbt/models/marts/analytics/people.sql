{{ exact(
    scope=['person_key', '_last_day'],
    unique_key=['country', 'person_id'],
    stored_by='_last_day',
    cluster_by=['country', 'person_id'],
    deterministic=true,
    derived={'person_key': person_key()},
) }}

with totals as (
    select * from {{ in_scope(ref('int_person_history'), _last_day='day') }} as history
    where sessions is not null
),

person_days as (
    select
        person_key,
        day,
        person_id,
        max(last_seen_at) as last_seen_at
    from {{ in_scope(ref('int_person_days'), _last_day='day') }} as days_of_people
    group by person_key, day, person_id
)

select
    totals.country,
    person_days.person_id,
    case when totals.is_user then person_days.person_id end as user_id,
    totals.visitors,
    totals.sessions,
    totals.first_seen_at,
    {{ 'person_days' if settings().sessions.split_at_midnight else 'totals' }}.last_seen_at,
    {{ restored_channel('totals.first_channel') }} as first_channel,
    coalesce(totals.purchases, 0) as purchases,
    case when totals.purchases is null then 0 else totals.revenue end as revenue,
    totals.day as _last_day
from totals
inner join person_days on totals.person_key = person_days.person_key and totals.day = person_days.day

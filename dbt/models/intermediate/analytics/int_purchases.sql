{{ exact(
    scope=['country', 'session_date', '_link'],
    unique_key=['country', 'transaction_id'],
    stored_by='day',
    cluster_by=[],
    deterministic=true,
) }}

-- A purchase that no event names is a scope of its own.
with purchases as (
    select * from {{ in_scope_by(ref('transactions'), {'_link': 'coalesce(session_id, transaction_id)'}) }} as deals
    where outcome = 'purchased'
),

visits as (
    select * from {{ in_scope(ref('sessions'), _link='session_id') }} as all_sessions
),

linked as (
    select
        purchases.country,
        purchases.transaction_id,
        purchases.session_date,
        purchases._link,
        purchases.revenue_after_refunds as amount,
        purchases.currency,
        coalesce(visits.person_id, purchases.user_id) as person_id,
        coalesce(visits.started_at, purchases.created_at) as anchored_at,
        coalesce(purchases.created_at, visits.started_at) as made_at
    from purchases
    left join visits on purchases.country = visits.country and purchases.session_id = visits.session_id
)

select
    country,
    transaction_id,
    session_date,
    _link,
    person_id,
    anchored_at,
    {{ local_date('made_at') }} as day,
    coalesce(amount, 0) as amount,
    case when amount is not null then {{ foreign('currency') }} end as foreign_currency
from linked

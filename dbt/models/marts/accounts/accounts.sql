{{ exact(scope=['country', 'user_id'], stored_by='_created_on', deterministic=true) }}

with users as (
    select * from {{ in_scope(ref('stg_users'), user_id='id') }} as staged
),

latest_profiles as (
    select * from {{ in_scope(ref('stg_profiles')) }} as staged
    where true
    qualify row_number() over (partition by country, user_id order by updated_at desc nulls last, id desc) = 1
),

balances as (
    select
        country,
        user_id,
        sum(balance) as wallet_balance
    from {{ in_scope(ref('stg_wallets')) }} as staged
    group by country, user_id
),

referrers as (
    select
        country,
        referrer_id,
        count(*) as referrals
    from {{ in_scope(ref('stg_referrals'), user_id='referrer_id') }} as staged
    group by country, referrer_id
)

select
    users.country,
    users.id as user_id,
    users.email,
    users.status,
    users.created_at,
    latest_profiles.name,
    latest_profiles.language,
    coalesce(balances.wallet_balance, 0) as wallet_balance,
    coalesce(referrers.referrals, 0) as referrals,
    {{ created_on('users', 'users') }} as _created_on
from users
left join latest_profiles on users.country = latest_profiles.country and users.id = latest_profiles.user_id
left join balances on users.country = balances.country and users.id = balances.user_id
left join referrers on users.country = referrers.country and users.id = referrers.referrer_id

{{ exact(scope=['country', 'transaction_id'], stored_by='_created_on', deterministic=true) }}

{%- set rules = settings().transactions %}

with transactions as (
    select
        *,
        coalesce(abs({{ optional_column('transactions', 'refunded', 'decimal') }}), 0) as _refunded,
        {{ optional_column('transactions', 'refund_of', 'text') }} as _refund_of,
        case
            when {{ is_one_of('status', rules.purchased) }}
                then case when kind = 'refund' then 'refund' else 'purchased' end
            when {{ is_one_of('status', rules.closed) }} then 'closed'
            else 'open'
        end as _outcome
    from {{ in_scope(ref('stg_transactions'), transaction_id='id') }} as staged
),

first_mentions as (
    select * from {{ in_scope(ref('int_order_mentions'), transaction_id='order_id') }} as mentions
    where true
    qualify row_number() over (partition by country, order_id order by event_at, message_id) = 1
),

refunds as (
    select
        refund_rows.*,
        coalesce(refund_rows.currency = upper(transactions.currency), true) as is_same_currency
    from {{ in_scope(ref('int_refunds'), transaction_id='purchase_id') }} as refund_rows
    inner join transactions
        on refund_rows.country = transactions.country and refund_rows.purchase_id = transactions.id
),

refunded as (
    select
        country,
        purchase_id,
        sum(case when is_same_currency and is_in_refunded then amount end) as also_in_refunded,
        sum(case when is_same_currency and not is_in_refunded then amount end) as beside_refunded,
        {{ count_where('not is_same_currency') }} as in_other_currencies
    from refunds
    group by country, purchase_id
)

select
    transactions.country,
    transactions.id as transaction_id,
    {%- for column in settings().sources.transactions.staged_columns if column != 'id' %}
    transactions.{{ adapter.quote(column) }},
    {%- endfor %}
    first_mentions.session_id,
    first_mentions.session_date,
    first_mentions.visitor_key,
    transactions._outcome as outcome,
    case
        when transactions._outcome = 'purchased'
            then
                transactions.amount
                - greatest(transactions._refunded, coalesce(refunded.also_in_refunded, 0))
                - coalesce(refunded.beside_refunded, 0)
    end as revenue_after_refunds,
    case
        when transactions._outcome = 'refund' and transactions._refund_of is null then 'a refund has no refund_of'
        when refunded.in_other_currencies > 0 then 'a refund is in another currency than its purchase'
    end as refund_problem,
    {{ created_on('transactions', 'transactions') }} as _created_on
from transactions
left join first_mentions
    on transactions.country = first_mentions.country and transactions.id = first_mentions.order_id
left join refunded on transactions.country = refunded.country and transactions.id = refunded.purchase_id

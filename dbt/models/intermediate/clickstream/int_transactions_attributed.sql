{{ exact(scope=['country', 'transaction_id'], stored_by='_created_on', deterministic=true) }}

{%- set rules = settings().transactions %}
{%- set spec = settings().sources.transactions %}

with transactions as (
    select * from {{ in_scope(ref('stg_transactions'), transaction_id='id') }} as staged
),

first_mentions as (
    select * from {{ in_scope(ref('int_order_mentions'), transaction_id='order_id') }} as mentions
    where true
    qualify row_number() over (partition by country, order_id order by event_at, message_id) = 1
)

select
    transactions.country,
    transactions.id as transaction_id,
    {%- for column in spec.columns if column not in ['id', spec.tombstone] %}
    transactions.{{ adapter.quote(column) }},
    {%- endfor %}
    first_mentions.session_id,
    first_mentions.session_date,
    first_mentions.visitor_key,
    case
        when {{ is_one_of('transactions.status', rules.purchased) }} then 'purchased'
        when {{ is_one_of('transactions.status', rules.closed) }} then 'closed'
        else 'open'
    end as outcome,
    {{ created_on('transactions', 'transactions') }} as _created_on
from transactions
left join first_mentions
    on transactions.country = first_mentions.country and transactions.id = first_mentions.order_id

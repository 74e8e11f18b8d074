{{ exact(scope=['country', 'refund_id'], stored_by='_created_on', deterministic=true) }}

select
    staged.country,
    staged.id as refund_id,
    {{ optional_column('transactions', 'refund_of', 'text') }} as purchase_id,
    abs(staged.amount) as amount,
    upper(staged.currency) as currency,
    coalesce({{ optional_column('transactions', 'is_in_refunded', 'boolean') }}, false) as is_in_refunded,
    {{ created_on('transactions', 'staged') }} as _created_on
from {{ in_scope(ref('stg_transactions'), refund_id='id') }} as staged
where
    staged.kind = 'refund'
    and {{ is_one_of('status', settings().transactions.purchased) }}
    and {{ optional_column('transactions', 'refund_of', 'text') }} is not null

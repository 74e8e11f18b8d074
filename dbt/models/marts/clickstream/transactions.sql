{{ exact(scope=['country', 'transaction_id'], stored_by='_created_on', deterministic=true) }}

select {{ all_but(['visitor_key']) }} from {{ in_scope(ref('int_transactions_attributed')) }} as attributed

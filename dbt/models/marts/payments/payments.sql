{{ exact(scope=['country', 'payment_id'], day='payment_date', deterministic=true) }}

with events as (
    select * from {{ in_scope(ref('stg_payment_events')) }} as staged
),

histories as (
    select
        *,
        {{ adapter.quote('timestamp') }} as event_at,
        min({{ adapter.quote('timestamp') }}) over (partition by country, payment_id) as first_event_at,
        count(*) over (partition by country, payment_id) as history_length,
        case
            when status is null then 0
            {%- for status in settings().payments.status_order %}
            when status = {{ text(status) }} then {{ loop.index }}
            {%- endfor %}
            else 0
        end as status_rank
    from events
)

select
    country,
    payment_id,
    first_event_at as created_at,
    event_at as updated_at,
    history_length as event_count,
    status,
    amount,
    currency,
    app_name,
    {{ local_date('first_event_at') }} as payment_date
from histories
where true
qualify row_number() over (
    partition by country, payment_id
    order by event_at desc, status_rank desc, event_id desc
) = 1

{{ exact(scope=['country', 'payment_id'], day='payment_date', deterministic=true) }}

{%- set per_payment = 'partition by country, payment_id' %}

-- Where a provider keeps a running total of refunds, every event's amount is the payment's own.
with events as (
    select
        *,
        {{ optional_column('payment_events', 'refunded_so_far', 'decimal') }} as _refunded_so_far
    from {{ in_scope(ref('stg_payment_events')) }} as staged
),

histories as (
    select
        *,
        {{ adapter.quote('timestamp') }} as event_at,
        min({{ adapter.quote('timestamp') }}) over ({{ per_payment }}) as first_event_at,
        count(*) over ({{ per_payment }}) as history_length,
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
    coalesce(last_value(
        case
            when status in ('completed', 'succeeded') or (status = 'refunded' and _refunded_so_far is not null)
                then amount
        end ignore nulls
    ) over (
        {{ per_payment }} order by event_at, status_rank, event_id
        rows between unbounded preceding and unbounded following
    ), 0) as paid,
    coalesce(
        max(_refunded_so_far) over ({{ per_payment }}),
        sum(case when status = 'refunded' then abs(amount) end) over ({{ per_payment }}),
        0
    ) as refunded,
    currency,
    app_name,
    {{ local_date('first_event_at') }} as payment_date
from histories
where true
qualify row_number() over (
    {{ per_payment }}
    order by event_at desc, status_rank desc, event_id desc
) = 1

{{ exact(scope=['day'], unique_key=['day', 'foreign_currency'], cluster_by=[], deterministic=true) }}

{%- set home = text(analytics().reporting_currency | lower) %}
{%- set has_places = settings().sources.exchange_rates.shows_place %}

-- Rates are floats here, for their digits. None is ever summed, so each result is the same in any order.
with given as (
    select
        date as day,
        {{ tidied('currency') }} as currency,
        coalesce(nullif({{ tidied(optional_column('exchange_rates', 'base', 'text')) }}, '(not set)'), {{ home }})
            as base,
        coalesce({{ optional_column('exchange_rates', 'per_base', 'boolean') }}, false) as per_base,
        coalesce({{ optional_column('exchange_rates', 'precise_rate', 'float') }}, rate) as quote,
        _delivered_on,
        {{ '_path' if has_places else "''" }} as _path,
        {{ '_line' if has_places else 0 }} as _line
    from {{ in_scope(ref('stg_exchange_rates'), day='date') }} as staged
),

-- Each row tells what one unit of either currency buys of the other. A rate of 0 stands for none.
exchanges as (
    select
        day,
        currency as sold,
        base as bought,
        case when quote < 1e-12 then 0 when per_base then 1 / quote else quote end as rate,
        false as is_reversed,
        _delivered_on,
        _path,
        _line
    from given
    union all
    select
        day,
        base as sold,
        currency as bought,
        case when per_base then quote else 1 / quote end as rate,
        true as is_reversed,
        _delivered_on,
        _path,
        _line
    from given
    where quote >= 1e-12
),

direct as (
    select * from exchanges
    where bought = {{ home }}
    qualify row_number() over (
        partition by day, sold order by _delivered_on desc, _path desc, _line desc, rate desc
    ) = 1
),

-- A row gives its own currency a rate through its base. It gives its base one only if nothing else does.
offered as (
    select
        day,
        sold,
        rate,
        false as is_last_resort,
        false as is_crossed,
        _delivered_on,
        _path,
        _line
    from direct
    union all
    select
        exchanges.day,
        exchanges.sold,
        exchanges.rate * direct.rate as rate,
        exchanges.is_reversed as is_last_resort,
        true as is_crossed,
        exchanges._delivered_on,
        exchanges._path,
        exchanges._line
    from exchanges
    inner join direct on exchanges.day = direct.day and exchanges.bought = direct.sold
    where {{ home }} not in (exchanges.bought, exchanges.sold) and exchanges.bought != exchanges.sold
)

select
    day,
    sold as foreign_currency,
    rate
from offered
where sold != {{ home }}
qualify row_number() over (
    partition by day, sold
    order by is_last_resort asc, _delivered_on desc, _path desc, is_crossed asc, _line desc, rate desc
) = 1

{# Money and credits are decimals throughout, since a sum of floats depends on the order of its rows. #}

{% macro as_decimal(value) %}{{ return('cast(' ~ value ~ ' as ' ~ built_in.sql_type('decimal') ~ ')') }}{% endmacro %}

{% macro as_integer(value) %}{{ return('cast(' ~ value ~ ' as ' ~ built_in.sql_type('integer') ~ ')') }}{% endmacro %}


{# The product, rounded once, half away from zero. BigQuery's NUMERIC would round it to nine places first. #}
{% macro rounded_product(left, right, places) %}
    {{ return(built_in.as_decimal('round(' ~ built_in.widened(left) ~ ' * ' ~ right ~ ', ' ~ places ~ ')')) }}
{% endmacro %}

{% macro widened(value) %}{{ return(adapter.dispatch('built_in_widened', 'built_in')(value)) }}{% endmacro %}

{% macro duckdb__built_in_widened(value) %}{{ return(value) }}{% endmacro %}

{% macro bigquery__built_in_widened(value) %}{{ return('cast(' ~ value ~ ' as bignumeric)') }}{% endmacro %}


{# A currency's code in lower case, or null for the reporting currency. #}
{% macro foreign(currency) %}
    {{ return('nullif(' ~ built_in.tidied(currency) ~ ', ' ~ built_in.text(built_in.analytics().reporting_currency | lower) ~ ')') }}
{% endmacro %}


{#
    A float rate as two decimals, which hold 14 of its digits: `rate`, and the billionths beyond its ninth place.
    Money is multiplied by those, since a float would round a half cent either way.
#}
{% macro with_decimal_rate(rows, columns) -%}
    {%- set unit = built_in.as_decimal("'1e' || cast(9 - _places as " ~ built_in.sql_type('text') ~ ')') -%}
    select
        {{ built_in.quoted(columns) }},
        {{ built_in.as_decimal('floor(_billionths) * ' ~ built_in.billionth()) }} as rate,
        {{ built_in.as_decimal('_billionths - floor(_billionths)') }} as rate_remainder
    from (
        select *, {{ built_in.as_decimal(built_in.as_decimal(built_in.as_integer('round(rate * power(10, _places))')) ~ ' * ' ~ unit) }} as _billionths
        from (select *, least(18, 13 - {{ built_in.as_integer('floor(log10(rate))') }}) as _places from {{ rows }}) as measured
    ) as scaled
{%- endmacro %}


{% macro billionth() %}{{ return(built_in.as_decimal("'0.000000001'")) }}{% endmacro %}


{# In the reporting currency. It is null with no rate, and where it is so large that it would stop the run. #}
{% macro converted(amount, foreign_currency, rate, rate_remainder='0') -%}
    {%- set factor = 'case when ' ~ foreign_currency ~ ' is null then ' ~ built_in.as_decimal(1) ~ ' else ' ~ rate ~ ' end' -%}
    {%- set rest = built_in.rounded_product(amount, 'coalesce(' ~ rate_remainder ~ ', 0)', 9) -%}
    {%- set product = built_in.widened(amount) ~ ' * ' ~ factor ~ ' + ' ~ built_in.widened(rest) ~ ' * ' ~ built_in.billionth() -%}
    case
        when abs(cast({{ amount }} as {{ built_in.sql_type('float') }})) * greatest({{ factor }}, 1) < 1e18
            then {{ built_in.as_decimal('round(' ~ product ~ ', 2)') }}
    end
{%- endmacro %}


{# An aggregate that is null if any part is, so that a total is never short. #}
{% macro whole_sum(value) %}
    {{ return('case when count(' ~ value ~ ') = count(*) then sum(' ~ value ~ ') end') }}
{% endmacro %}


{#
    Each model's weight for a touch. They are whole numbers, and a touch's credit is the step in their running share,
    so a purchase's credits add up to exactly 1.
#}
{% macro attribution_weights() %}
    {% set age = '(' ~ built_in.to_micros('last_touched_at') ~ ' - ' ~ built_in.to_micros('touched_at') ~ ')' %}
    {% set half_life = 7 * 86400 * 10 ** 6 %}
    {{ return({
        'first_touch': 'case when touch_number = 1 then 1 else 0 end',
        'last_touch': 'case when touch_number = touches then 1 else 0 end',
        'last_non_direct': 'case when touch_number = coalesce(last_indirect_number, touches) then 1 else 0 end',
        'linear': '1',
        'position_based': 'case when touches > 2 and touch_number in (1, touches) then 2 * (touches - 2) else 1 end',
        'time_decay': built_in.as_integer('round(1e10 * power(0.5, coalesce(' ~ age ~ ', 0) / ' ~ half_life ~ '))'),
    }) }}
{% endmacro %}


{# `part` over `whole`, to nine places. #}
{% macro share(part, whole) %}
    {% set billionths = built_in.as_integer('round((' ~ part ~ ') / ' ~ whole ~ ' * 1e9)') %}
    {{ return(built_in.as_decimal(built_in.as_decimal(billionths) ~ ' * ' ~ built_in.billionth())) }}
{% endmacro %}

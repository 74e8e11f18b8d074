{# All that a person's history is read by, like a visitor's. #}
{% macro person_key() %}{{ return(built_in.short_md5("country || ':' || person_id")) }}{% endmacro %}


{# Each update reads a channel for every person and day, so a common one is stored as its place in this list. #}
{% macro common_channels() %}
    {{ return([
        'Direct', 'Organic Search', 'Paid Search', 'Organic Social', 'Paid Social', 'Email', 'Referral', 'Display',
        'Organic Video', 'Affiliates',
    ]) }}
{% endmacro %}

{% macro shortened_channel(channel) -%}
    case {{ channel }}
        {%- for name in built_in.common_channels() %} when {{ built_in.text(name) }} then '{{ loop.index0 }}'{% endfor %}
        else '=' || {{ channel }}
    end
{%- endmacro %}

{% macro restored_channel(short) -%}
    case {{ short }}
        {%- for name in built_in.common_channels() %} when '{{ loop.index0 }}' then {{ built_in.text(name) }}{% endfor %}
        else substr({{ short }}, 2)
    end
{%- endmacro %}

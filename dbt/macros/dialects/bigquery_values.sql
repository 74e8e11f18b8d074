{% macro bigquery__built_in_text(value) %}
    {% set escaped = value.replace('\\', '\\\\').replace("'", "\\'") %}
    {{ return("'" ~ escaped.replace('\n', '\\n').replace('\r', '\\r').replace('\x00', '\\x00') ~ "'") }}
{% endmacro %}

{% macro bigquery__built_in_to_micros(time) %}{{ return('unix_micros(' ~ time ~ ')') }}{% endmacro %}

{% macro bigquery__built_in_from_micros(micros) %}{{ return('timestamp_micros(' ~ micros ~ ')') }}{% endmacro %}

{% macro bigquery__built_in_whole_seconds(micros) %}{{ return('div(' ~ micros ~ ', 1000000)') }}{% endmacro %}

{% macro bigquery__built_in_date_in_zone(time, zone) %}
    {{ return('date(' ~ time ~ ', ' ~ built_in.text(zone) ~ ')') }}
{% endmacro %}

{% macro bigquery__built_in_matches(value, pattern) %}
    {{ return('regexp_contains(' ~ value ~ ', ' ~ built_in.text(pattern) ~ ')') }}
{% endmacro %}

{% macro bigquery__built_in_captured(value, pattern) %}
    {{ return('nullif(regexp_extract(' ~ value ~ ', ' ~ built_in.text(pattern) ~ "), '')") }}
{% endmacro %}

{% macro bigquery__built_in_all_replaced(value, pattern, replacement) %}
    {{ return('regexp_replace(' ~ value ~ ', ' ~ built_in.text_list([pattern, replacement]) ~ ')') }}
{% endmacro %}

{% macro bigquery__built_in_composed(value) %}{{ return('normalize(' ~ value ~ ')') }}{% endmacro %}

{# BigQuery's lower() gives a dotted I two characters and a last sigma its own form. #}
{% macro bigquery__built_in_lowered(value) %}{{ return('lower(translate(' ~ value ~ ", 'İΣ', 'iσ'))") }}{% endmacro %}

{# With no list, BigQuery would take tabs and line breaks too. #}
{% macro bigquery__built_in_trimmed(value) %}
    {% set spaces = '\\u00a0\\u1680\\u2000\\u2001\\u2002\\u2003\\u2004\\u2005\\u2006\\u2007\\u2008\\u2009\\u200a' %}
    {{ return('trim(' ~ value ~ ", ' " ~ spaces ~ "\\u202f\\u205f\\u3000')") }}
{% endmacro %}

{% macro bigquery__built_in_url_decoded(value) -%}
    coalesce((
        select safe_cast(string_agg(
            if(length(_piece) = 3 and starts_with(_piece, '%'), from_hex(substr(_piece, 2)), cast(_piece as bytes)),
            b'' order by _place
        ) as string)
        from unnest(regexp_extract_all({{ value }}, '%[0-9A-Fa-f]{2}|%|[^%]+')) as _piece with offset as _place
    ), {{ value }})
{%- endmacro %}

{% macro bigquery__built_in_md5_hex(value) %}{{ return('to_hex(md5(' ~ value ~ '))') }}{% endmacro %}

{% macro bigquery__built_in_short_md5(value) %}
    {{ return('from_hex(left(' ~ built_in.md5_hex(value) ~ ', 24))') }}
{% endmacro %}

{# The text rides behind its padded position, and a plus tells empty text from null. #}
{% macro bigquery__built_in_extreme_text(end, value, position, condition) %}
    {% set ranked = 'lpad(cast(' ~ position ~ " as string), 19, '0') || coalesce('+' || " ~ value ~ ", '')" %}
    {% set chosen = end ~ '(case when ' ~ condition ~ ' then ' ~ ranked ~ ' end)' %}
    {{ return('substr(nullif(substr(' ~ chosen ~ ", 20), ''), 2)") }}
{% endmacro %}

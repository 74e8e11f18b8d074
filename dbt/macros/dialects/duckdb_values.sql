{% macro duckdb__built_in_text(value) %}{{ return("'" ~ value.replace("'", "''") ~ "'") }}{% endmacro %}

{% macro duckdb__built_in_to_micros(time) %}{{ return('epoch_us(' ~ time ~ ')') }}{% endmacro %}

{% macro duckdb__built_in_from_micros(micros) %}{{ return('make_timestamp(' ~ micros ~ ')') }}{% endmacro %}

{% macro duckdb__built_in_whole_seconds(micros) %}{{ return('(' ~ micros ~ ') // 1000000') }}{% endmacro %}

{% macro duckdb__built_in_date_in_zone(time, zone) %}
    {{ return('cast(timezone(' ~ built_in.text(zone) ~ ', make_timestamptz(epoch_us(' ~ time ~ '))) as date)') }}
{% endmacro %}

{% macro duckdb__built_in_matches(value, pattern) %}
    {{ return('regexp_matches(' ~ value ~ ', ' ~ built_in.text(pattern) ~ ')') }}
{% endmacro %}

{% macro duckdb__built_in_captured(value, pattern) %}
    {{ return('nullif(regexp_extract(' ~ value ~ ', ' ~ built_in.text(pattern) ~ ", 1), '')") }}
{% endmacro %}

{% macro duckdb__built_in_all_replaced(value, pattern, replacement) %}
    {{ return('regexp_replace(' ~ value ~ ', ' ~ built_in.text_list([pattern, replacement, 'g']) ~ ')') }}
{% endmacro %}

{% macro duckdb__built_in_composed(value) %}{{ return('nfc_normalize(' ~ value ~ ')') }}{% endmacro %}

{% macro duckdb__built_in_url_decoded(value) %}
    {{ return('coalesce(try(url_decode(' ~ value ~ ')), ' ~ value ~ ')') }}
{% endmacro %}

{% macro duckdb__built_in_md5_hex(value) %}{{ return('md5(' ~ value ~ ')') }}{% endmacro %}

{% macro duckdb__built_in_short_md5(value) %}{{ return('unhex(left(md5(' ~ value ~ '), 24))') }}{% endmacro %}

{% macro duckdb__built_in_extreme_text(end, value, position, condition) %}
    {{ return('arg_' ~ end ~ '_null(' ~ value ~ ', case when ' ~ condition ~ ' then ' ~ position ~ ' end)') }}
{% endmacro %}

{% macro duckdb__text(value) %}{{ return("'" ~ value.replace("'", "''") ~ "'") }}{% endmacro %}

{% macro duckdb__to_micros(time) %}{{ return('epoch_us(' ~ time ~ ')') }}{% endmacro %}

{% macro duckdb__from_micros(micros) %}{{ return('make_timestamp(' ~ micros ~ ')') }}{% endmacro %}

{% macro duckdb__whole_seconds(micros) %}{{ return('(' ~ micros ~ ') // 1000000') }}{% endmacro %}

{% macro duckdb__date_in_zone(time, zone) %}
    {{ return('cast(timezone(' ~ text(zone) ~ ', make_timestamptz(epoch_us(' ~ time ~ '))) as date)') }}
{% endmacro %}

{% macro duckdb__matches(value, pattern) %}
    {{ return('regexp_matches(' ~ value ~ ', ' ~ text(pattern) ~ ')') }}
{% endmacro %}

{% macro duckdb__captured(value, pattern) %}
    {{ return('nullif(regexp_extract(' ~ value ~ ', ' ~ text(pattern) ~ ", 1), '')") }}
{% endmacro %}

{% macro duckdb__url_decoded(value) %}
    {{ return('coalesce(try(url_decode(' ~ value ~ ')), ' ~ value ~ ')') }}
{% endmacro %}

{% macro duckdb__md5_hex(value) %}{{ return('md5(' ~ value ~ ')') }}{% endmacro %}

{% macro duckdb__short_md5(value) %}{{ return('unhex(left(md5(' ~ value ~ '), 24))') }}{% endmacro %}

{% macro duckdb__extreme_text(end, value, position, condition) %}
    {{ return('arg_' ~ end ~ '_null(' ~ value ~ ', case when ' ~ condition ~ ' then ' ~ position ~ ' end)') }}
{% endmacro %}

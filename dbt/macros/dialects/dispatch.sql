{# Everything that differs between warehouses. The duckdb and bigquery files implement each of these. #}

{# A string literal. #}
{% macro text(value) %}{{ return(adapter.dispatch('text')(value | string)) }}{% endmacro %}

{% macro text_list(values) %}
    {% set literals = [] %}
    {% for value in values %}{% do literals.append(text(value)) %}{% endfor %}
    {{ return(literals | join(', ')) }}
{% endmacro %}

{% macro is_one_of(expression, values) %}
    {{ return(expression ~ ' in (' ~ text_list(values) ~ ')' if values else 'false') }}
{% endmacro %}

{# The warehouse's name for a column type of headrace.yaml. #}
{% macro sql_type(name) %}{{ return(settings().types[target.type][name]) }}{% endmacro %}

{# Times are compared as whole microseconds, because date_diff truncates. #}
{% macro to_micros(time) %}{{ return(adapter.dispatch('to_micros')(time)) }}{% endmacro %}
{% macro from_micros(micros) %}{{ return(adapter.dispatch('from_micros')(micros)) }}{% endmacro %}
{% macro whole_seconds(micros) %}{{ return(adapter.dispatch('whole_seconds')(micros)) }}{% endmacro %}
{% macro date_in_zone(time, zone) %}{{ return(adapter.dispatch('date_in_zone')(time, zone)) }}{% endmacro %}

{# Patterns are RE2 on both warehouses. `captured` gives the one group, or null if it is empty. #}
{% macro matches(value, pattern) %}{{ return(adapter.dispatch('matches')(value, pattern)) }}{% endmacro %}
{% macro captured(value, pattern) %}{{ return(adapter.dispatch('captured')(value, pattern)) }}{% endmacro %}

{# Each letter by itself, and only spaces of any width. The warehouses' own lower() and trim() differ. #}
{% macro lowered(value) %}{{ return(adapter.dispatch('lowered')(value)) }}{% endmacro %}
{% macro trimmed(value) %}{{ return(adapter.dispatch('trimmed')(value)) }}{% endmacro %}
{% macro default__lowered(value) %}{{ return('lower(' ~ value ~ ')') }}{% endmacro %}
{% macro default__trimmed(value) %}{{ return('trim(' ~ value ~ ')') }}{% endmacro %}

{# Percent-decodes. Text that does not decode to UTF-8 stays as it is. #}
{% macro url_decoded(value) %}{{ return(adapter.dispatch('url_decoded')(value)) }}{% endmacro %}

{% macro md5_hex(value) %}{{ return(adapter.dispatch('md5_hex')(value)) }}{% endmacro %}

{# Its first 12 bytes. #}
{% macro short_md5(value) %}{{ return(adapter.dispatch('short_md5')(value)) }}{% endmacro %}

{# Aggregates: the text in the first or last row, by a positive whole number, that meets the condition. #}
{% macro first_text(value, position, condition) %}
    {{ return(adapter.dispatch('extreme_text')('min', value, position, condition)) }}
{% endmacro %}
{% macro last_text(value, position, condition) %}
    {{ return(adapter.dispatch('extreme_text')('max', value, position, condition)) }}
{% endmacro %}


{# The rest is storage for the exact materialization. #}

{# Whether a row's columns are among the keys of a table. Nulls are equal. #}
{% macro has_key(alias, columns, keys, key_columns) %}
    {{ return(adapter.dispatch('has_key')(alias, columns, keys, key_columns)) }}
{% endmacro %}

{# SQL that gives such a test as text, in the form that is cheapest on a stored table for these very keys. #}
{% macro has_key_text(alias, columns, keys, key_columns) %}
    {{ return(adapter.dispatch('has_key_text')(alias, columns, keys, key_columns)) }}
{% endmacro %}
{% macro default__has_key_text(alias, columns, keys, key_columns) %}
    {{ return(text(has_key(alias, columns, keys, key_columns))) }}
{% endmacro %}

{# An integer that never changes for the same values. #}
{% macro key_hash(values) %}{{ return(adapter.dispatch('key_hash')(values)) }}{% endmacro %}

{% macro all_but(columns) %}{{ return(adapter.dispatch('all_but')(columns)) }}{% endmacro %}

{# All of a build's statements go through these two, so that what they cost is summed. #}
{% macro read_sql(sql) %}{{ return(adapter.dispatch('read_sql')(sql)) }}{% endmacro %}
{% macro write_sql(sql) %}{{ return(adapter.dispatch('write_sql')(sql)) }}{% endmacro %}
{% macro default__read_sql(sql) %}{{ return(run_query(sql)) }}{% endmacro %}

{# A patch is a script, whose steps run in order, but perhaps only when `finish_script` sends them as one job. #}
{% macro new_script() %}{{ return({'steps': [], 'tables': [], 'variables': []}) }}{% endmacro %}

{% macro work_table(script, purpose, sql) %}
    {% set name = adapter.quote('_' ~ purpose ~ '_' ~ this.identifier) %}
    {% do script.steps.append('create or replace temporary table ' ~ name ~ ' as (\n' ~ sql ~ '\n)') %}
    {% do script.tables.append(name) %}
    {{ return(name) }}
{% endmacro %}

{# Has the warehouse work out pieces of SQL, as aggregates over `rows`, to be written into later steps. #}
{% macro sql_pieces(script, aggregates, rows) %}
    {{ return(adapter.dispatch('sql_pieces')(script, aggregates, rows)) }}
{% endmacro %}

{#
    Runs the script, then the statements `writes` atomically. Returns the `total` of rows in `changes`, whether
    the added ones are known to have `sound_keys`, and whether they were on `too_many_days` to be written.
#}
{% macro finish_script(script, plan, changes, writes) %}
    {{ return(adapter.dispatch('finish_script')(script, plan, changes, writes)) }}
{% endmacro %}

{% macro in_storage_order(plan) %}{{ return(adapter.dispatch('in_storage_order')(plan)) }}{% endmacro %}

{# Replaces the table, then runs the statements `also`. #}
{% macro rebuild_table(plan, also) %}{{ return(adapter.dispatch('rebuild_table')(plan, also)) }}{% endmacro %}

{# Commits, and stores the outcome as the model's result. #}
{% macro finish_build(code, outcome) %}{{ return(adapter.dispatch('finish_build')(code, outcome)) }}{% endmacro %}

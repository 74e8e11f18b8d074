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

{# Rows that two selects have unequally often, with `_surplus`: how many more the first has. #}
{% macro differing_rows(new, old) %}{{ return(adapter.dispatch('differing_rows')(new, old)) }}{% endmacro %}

{# All of a build's statements go through these two, so that what they cost is summed. #}
{% macro read_sql(sql) %}{{ return(adapter.dispatch('read_sql')(sql)) }}{% endmacro %}
{% macro write_sql(sql) %}{{ return(adapter.dispatch('write_sql')(sql)) }}{% endmacro %}
{% macro default__read_sql(sql) %}{{ return(run_query(sql)) }}{% endmacro %}

{% macro work_table(purpose, sql) %}{{ return(adapter.dispatch('work_table')(purpose, sql)) }}{% endmacro %}
{% macro drop_work_tables(tables) %}{{ return(adapter.dispatch('drop_work_tables')(tables)) }}{% endmacro %}

{# Replaces the table and empties its change log, then runs `record`. #}
{% macro rebuild_table(plan, record) %}{{ return(adapter.dispatch('rebuild_table')(plan, record)) }}{% endmacro %}

{# Replaces the rows whose key is in `changes` by those of `fresh`, atomically with the statements `also`. #}
{% macro replace_rows(plan, fresh, changes, days, also) %}
    {{ return(adapter.dispatch('replace_rows')(plan, fresh, changes, days, also)) }}
{% endmacro %}

{# Commits, and stores the outcome as the model's result. #}
{% macro finish_build(code, outcome) %}{{ return(adapter.dispatch('finish_build')(code, outcome)) }}{% endmacro %}

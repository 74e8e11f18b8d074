{% macro duckdb__built_in_has_key(alias, columns, keys, key_columns) %}
    {% set equal = [] %}
    {% for column, key in zip(columns, key_columns) %}
        {% do equal.append('wanted."' ~ key ~ '" is not distinct from ' ~ alias ~ '."' ~ column ~ '"') %}
    {% endfor %}
    {{ return('exists (select 1 from ' ~ keys ~ ' as wanted where ' ~ equal | join(' and ') ~ ')') }}
{% endmacro %}


{# DuckDB's own hash() may change between versions, and md5_number_lower() takes four times as long. #}
{% macro duckdb__built_in_key_hash(values) %}
    {{ return("cast(md5_number(concat_ws(':', " ~ values | join(', ') ~ ')) >> 65 as bigint)') }}
{% endmacro %}


{% macro duckdb__built_in_all_but(columns) %}{{ return('* exclude (' ~ built_in.quoted(columns) ~ ')') }}{% endmacro %}


{% macro duckdb__built_in_write_sql(sql) %}
    {% call statement('write', fetch_result=true) %}{{ sql }}{% endcall %}
{% endmacro %}


{% macro duckdb__built_in_sql_pieces(script, aggregates, rows) %}
    {% set named = [] %}
    {% for aggregate in aggregates %}{% do named.append(aggregate ~ ' as piece_' ~ loop.index) %}{% endfor %}
    {% do built_in.write_sql((script.steps + ['select ' ~ named | join(', ') ~ ' from ' ~ rows]) | join(';\n')) %}
    {% do script.steps.clear() %}
    {{ return(load_result('write').table.rows[0] | list) }}
{% endmacro %}


{% macro duckdb__built_in_finish_script(script, plan, changes, writes) %}
    {% do script.steps.extend(writes) %}
    {% set total = built_in.sql_pieces(script, ['count(*)'], changes)[0] | int %}
    {% do built_in.write_sql('drop table ' ~ script.tables | join('; drop table ')) %}
    {{ return({'total': total}) }}
{% endmacro %}


{# Rows lie in day order, so that a filter on days skips most of a long history. #}
{% macro duckdb__built_in_in_storage_order(plan) %}
    {{ return('order by ' ~ adapter.quote(plan.day) if plan.day else '') }}
{% endmacro %}


{% macro duckdb__built_in_rebuild_table(plan, also) %}
    {% set creating = 'create or replace table ' ~ this ~ ' as select * from (\n' ~ plan.sql ~ '\n) ' %}
    {% do built_in.write_sql(([creating ~ built_in.in_storage_order(plan)] + also) | join(';\n')) %}
{% endmacro %}


{% macro duckdb__built_in_finish_build(code, outcome) %}
    {# dbt refuses to commit unless a statement has opened the transaction. #}
    {% do built_in.write_sql('select 1') %}
    {% do adapter.commit() %}
    {% do store_raw_result('main', message=outcome, code=code, rows_affected=none) %}
{% endmacro %}

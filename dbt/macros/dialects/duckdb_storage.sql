{% macro duckdb__built_in_has_values(values, keys, wanted) %}
    {% set equal = zip(wanted, values) | map('join', ' is not distinct from ') | join(' and ') %}
    {{ return('exists (select 1 from ' ~ keys ~ ' as wanted where ' ~ equal ~ ')') }}
{% endmacro %}


{% macro duckdb__built_in_groupable(columns) %}{{ return(built_in.quoted_each(columns)) }}{% endmacro %}


{% macro duckdb__built_in_columns_of(sql) %}
    {% set columns = [] %}
    {% for row in run_query((config.get('sql_header') or '') ~ '\ndescribe select * from (\n' ~ sql ~ '\n)') %}
        {% do columns.append([row[0], row[1]]) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}


{% macro duckdb__built_in_view_definition(node) %}
    {% set sql %}
        select max(sql) from duckdb_views()
        where schema_name = {{ built_in.text(node.schema) }} and view_name = {{ built_in.text(node.alias) }}
    {% endset %}
    {{ return(run_query(sql).rows[0][0]) }}
{% endmacro %}


{% macro duckdb__built_in_seed_state(node) %}
    {% set sql = "select concat(count(*), ' rows ', sum(md5_number_lower(to_json(_row)))) from " ~ node.relation_name %}
    {{ return(run_query(sql ~ ' as _row').rows[0][0]) }}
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
    {% set creating = (config.get('sql_header') or '') ~ '\n' ~ creating %}
    {% do built_in.write_sql(([creating ~ built_in.in_storage_order(plan)] + also) | join(';\n')) %}
{% endmacro %}


{% macro duckdb__built_in_finish_build(code, outcome) %}
    {# dbt refuses to commit unless a statement has opened the transaction. #}
    {% do built_in.write_sql('select 1') %}
    {% do adapter.commit() %}
    {% do store_raw_result('main', message=outcome, code=code, rows_affected=none) %}
{% endmacro %}

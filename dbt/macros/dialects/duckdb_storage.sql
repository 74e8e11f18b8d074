{% macro duckdb__has_key(alias, columns, keys, key_columns) %}
    {% set equal = [] %}
    {% for column, key in zip(columns, key_columns) %}
        {% do equal.append('wanted."' ~ key ~ '" is not distinct from ' ~ alias ~ '."' ~ column ~ '"') %}
    {% endfor %}
    {{ return('exists (select 1 from ' ~ keys ~ ' as wanted where ' ~ equal | join(' and ') ~ ')') }}
{% endmacro %}


{% macro duckdb__differing_rows(new, old) %}
    select * exclude (_side), cast(sum(_side) as bigint) as _surplus
    from (select *, 1 as _side from ({{ new }}) union all select *, -1 from ({{ old }}))
    group by all
    having sum(_side) != 0
{% endmacro %}


{% macro duckdb__write_sql(sql) %}
    {% call statement('write') %}{{ sql }}{% endcall %}
{% endmacro %}


{% macro duckdb__work_table(purpose, sql) %}
    {% set name = adapter.quote('_' ~ purpose ~ '_' ~ this.identifier) %}
    {% do write_sql('create or replace temporary table ' ~ name ~ ' as (\n' ~ sql ~ '\n)') %}
    {{ return(name) }}
{% endmacro %}


{% macro duckdb__drop_work_tables(tables) %}
    {% do write_sql('drop table ' ~ tables | join('; drop table ')) %}
{% endmacro %}


{# Rows lie in day order, so that a filter on days skips most of a long history. #}
{% macro in_day_order(plan) %}
    {{ return('order by ' ~ adapter.quote(plan.day) if plan.day else '') }}
{% endmacro %}


{# Ids hardly shrink, and unpacking them would be most of each look-up over history. #}
{% macro duckdb_columns(plan) %}
    {% set columns = [] %}
    {% for row in read_sql('describe select * from (\n' ~ plan.sql ~ '\n)') %}
        {% set is_id = row[1] == 'VARCHAR' and row[0] in plan.key and row[0] != 'country' %}
        {% set name = '"' ~ row[0].replace('"', '""') ~ '"' %}
        {% do columns.append(name ~ ' ' ~ row[1] ~ (' using compression uncompressed' if is_id else '')) %}
    {% endfor %}
    {{ return(columns | join(', ')) }}
{% endmacro %}


{% macro duckdb__rebuild_table(plan, record) %}
    {% set columns = duckdb_columns(plan) %}
    {% call statement('rebuild') %}
        create or replace table {{ this }} ({{ columns }});

        insert into {{ this }}
        select * from (
            {{ plan.sql }}
        )
        {{ in_day_order(plan) }};

        create or replace table {{ change_log(this.identifier) }} ({{ columns }}, _surplus bigint, _version bigint);

        {{ record }}
    {% endcall %}
{% endmacro %}


{% macro duckdb__replace_rows(plan, fresh, changes, days, also) %}
    {% set changed = has_key('scoped', plan.key, changes, plan.key) %}
    {% if plan.day %}{% set changed = on_days('scoped', plan.day, days) ~ ' and ' ~ changed %}{% endif %}
    {% call statement('replace') %}
        delete from {{ this }} as scoped where {{ changed }};
        insert into {{ this }} select * from {{ fresh }} as scoped where {{ changed }} {{ in_day_order(plan) }};
        {{ also | join(';\n') }}
    {% endcall %}
{% endmacro %}


{% macro duckdb__finish_build(code, outcome) %}
    {# dbt refuses to commit unless a statement has opened the transaction. #}
    {% do write_sql('select 1') %}
    {% do adapter.commit() %}
    {% do store_raw_result('main', message=outcome, code=code, rows_affected=none) %}
{% endmacro %}

{# As one text, because BigQuery joins only on plain equality. #}
{% macro bigquery_key(alias, columns) %}
    {% set fields = [] %}
    {% for column in columns %}{% do fields.append(alias ~ '.' ~ adapter.quote(column) ~ ' as k' ~ loop.index) %}{% endfor %}
    {{ return('to_json_string(struct(' ~ fields | join(', ') ~ '))') }}
{% endmacro %}


{% macro bigquery__has_key(alias, columns, keys, key_columns) %}
    {% set wanted = 'select ' ~ bigquery_key('wanted', key_columns) ~ ' from ' ~ keys ~ ' as wanted' %}
    {{ return(bigquery_key(alias, columns) ~ ' in (' ~ wanted ~ ')') }}
{% endmacro %}


{% macro bigquery__differing_rows(new, old) %}
    select * except (_side), sum(_side) as _surplus
    from (select *, 1 as _side from ({{ new }}) union all select *, -1 from ({{ old }}))
    group by all
    having sum(_side) != 0
{% endmacro %}


{# The model's result, `main`, keeps the sum over its statements. #}
{% macro bigquery__read_sql(sql, fetch=true) %}
    {% set response, table = adapter.execute(sql, fetch=fetch) %}
    {% set before = load_result('main') %}
    {% set totals = {'_message': ''} %}
    {% for figure in ['bytes_billed', 'bytes_processed', 'slot_ms'] %}
        {% do totals.update({figure: (response[figure] or 0) + (before.response[figure] if before else 0)}) %}
    {% endfor %}
    {% do store_result('main', response.from_dict(totals)) %}
    {{ return(table) }}
{% endmacro %}


{% macro bigquery__write_sql(sql) %}
    {% do bigquery__read_sql(sql, fetch=false) %}
{% endmacro %}


{# Temporary tables end with their job, so these lie in a dataset whose tables expire. #}
{% macro bigquery__work_table(purpose, sql) %}
    {% set name = [purpose, this.identifier, invocation_id | replace('-', '')] | join('_') %}
    {% set table = api.Relation.create(target.database, layer_schema('_work'), name, type='table') %}
    {% do write_sql('create or replace table ' ~ table ~ ' as (\n' ~ sql ~ '\n)') %}
    {{ return(table) }}
{% endmacro %}


{% macro bigquery__drop_work_tables(tables) %}
    {% for table in tables %}{% do adapter.drop_relation(table) %}{% endfor %}
{% endmacro %}


{# One statement may write 4,000 partitions. #}
{% macro bigquery_day_batches(days) %}
    {{ return((days | select('none') | list + days | reject('none') | sort) | batch(4000) | list) }}
{% endmacro %}


{#
    Creating a table cannot share a transaction with its record. So a record that matches no model and no
    input goes first: if the rebuild is cut short, the model and its readers are rebuilt again.
#}
{% macro bigquery__rebuild_table(plan, record) %}
    {% set rows = '(\n' ~ plan.sql ~ '\n) as scoped' %}
    {% set days = read_sql('select distinct ' ~ adapter.quote(plan.day) ~ ' from ' ~ rows).rows if plan.day else [] %}
    {% set batches = bigquery_day_batches(days | map(attribute=0) | list) %}
    {% set cluster_by = (plan.cluster_by | reject('eq', plan.day) | list)[:4] %}
    {% set partition_by = adapter.parse_partition_by({'field': plan.day, 'data_type': 'date'} if plan.day else none) %}

    {% if plan.last %}
        {% set unfinished = dict(plan, fingerprint='', seen={'': ['', 0]}) %}
        {% do write_sql(record_build(unfinished, 'u' ~ invocation_id, 0, step=1)) %}
    {% endif %}
    {% set existing = load_cached_relation(this) %}
    {% if existing and not adapter.is_replaceable(existing, partition_by, cluster_by or none) %}
        {% do adapter.drop_relation(existing) %}
    {% endif %}
    {% set creating %}
        create or replace table {{ this }}
        {% if plan.day %}partition by {{ adapter.quote(plan.day) }}{% endif %}
        {% if cluster_by %}cluster by {{ quoted(cluster_by) }}{% endif %}
        as select * from {{ rows }}
        {% if batches | length > 1 %}where {{ on_days('scoped', plan.day, batches[0]) }}{% endif %}
    {% endset %}
    {% do write_sql(creating) %}
    {% for batch in batches[1:] %}
        {% do write_sql('insert into ' ~ this ~ ' select * from ' ~ rows ~ ' where ' ~ on_days('scoped', plan.day, batch)) %}
    {% endfor %}
    {% set finishing %}
        create or replace table {{ change_log(this.identifier) }} as
        select *, 0 as _surplus, 0 as _version from {{ this }} limit 0;

        {{ record }}
    {% endset %}
    {% do write_sql(finishing) %}
{% endmacro %}


{# A key's old rows match its removal and are deleted; its fresh rows match nothing and are inserted. #}
{% macro bigquery__replace_rows(plan, fresh, changes, days, also) %}
    {% set columns = adapter.get_columns_in_relation(this) | map(attribute='name') | list %}
    {% set script %}
        begin transaction;

        select if(max(build) = {{ plan.last.build }}, true, error('another build has committed meanwhile; run again'))
        from {{ bookkeeping_table('_builds') }} where name = {{ text(this.identifier) }};

        {% for batch in bigquery_day_batches(days) %}
        merge into {{ this }} as stored
        using (
            select {{ bigquery_key('changed', plan.key) }} as _removed, changed.* except (_surplus)
            from {{ changes }} as changed
            where true
            qualify row_number() over (partition by {{ bigquery_key('changed', plan.key) }}) = 1
            union all
            select null, scoped.* from {{ fresh }} as scoped
            where {{ has_key('scoped', plan.key, changes, plan.key) }}
            {% if plan.day %}and {{ on_days('scoped', plan.day, batch) }}{% endif %}
        ) as incoming
        on {{ bigquery_key('stored', plan.key) }} = incoming._removed
        {% if plan.day %}and {{ on_days('stored', plan.day, batch) }}{% endif %}
        when matched then delete
        when not matched and incoming._removed is null then
            insert ({{ quoted(columns) }})
            values ({% for column in columns %}incoming.{{ adapter.quote(column) }}{{ ', ' if not loop.last }}{% endfor %});
        {% endfor %}

        {{ also | join(';\n') }};

        commit transaction
    {% endset %}
    {% do write_sql(script) %}
{% endmacro %}


{% macro bigquery__finish_build(code, outcome) %}
    {% set totals = load_result('main').response %}
    {% do store_result('main', totals.from_dict(dict(totals.to_dict(), _message=outcome, code=code))) %}
{% endmacro %}

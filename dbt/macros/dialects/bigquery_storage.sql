{% macro bigquery_json(values) %}
    {% set fields = [] %}
    {% for value in values %}{% do fields.append(value ~ ' as k' ~ loop.index) %}{% endfor %}
    {{ return('to_json_string(struct(' ~ fields | join(', ') ~ '))') }}
{% endmacro %}


{# As one text, because BigQuery joins only on plain equality, which nulls fail. #}
{% macro bigquery__built_in_has_values(values, keys, wanted) %}
    {% set listed = 'select ' ~ built_in.bigquery_json(wanted) ~ ' from ' ~ keys ~ ' as wanted' %}
    {{ return(built_in.bigquery_json(values) ~ ' in (' ~ listed ~ ')') }}
{% endmacro %}


{% macro bigquery__built_in_groupable(columns) %}
    {{ return([built_in.bigquery_json(built_in.quoted_each(columns))]) }}
{% endmacro %}


{% macro bigquery__built_in_columns_of(sql) %}
    {% set columns = [] %}
    {% set empty = (config.get('sql_header') or '') ~ '\nselect * from (\n' ~ sql ~ '\n) where false limit 0' %}
    {% for column in adapter.get_column_schema_from_query(empty) %}
        {% do columns.append([column.name.split('.')[0], column.name ~ ' ' ~ column.data_type]) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}


{% macro bigquery__built_in_view_definition(node) %}
    {% set view = adapter.get_bq_table(api.Relation.create(node.database, node.schema, node.alias)) %}
    {{ return(view.view_query if view else '') }}
{% endmacro %}


{% macro bigquery__built_in_seed_state(node) %}
    {% set sql = "select to_json_string(struct(count(*), sum(farm_fingerprint(to_json_string(_row)) >> 32))) from " %}
    {{ return(built_in.read_sql(sql ~ node.relation_name ~ ' as _row').rows[0][0]) }}
{% endmacro %}


{# Bare columns, which clustering can use, unless a key has a null. #}
{% macro bigquery__built_in_has_key_text(alias, columns, keys, key_columns) %}
    {% set equal = zip(built_in.quoted_each(key_columns, 'wanted'), built_in.quoted_each(columns, alias)) | map('join', ' = ') %}
    {% set bare = 'exists (select 1 from ' ~ keys ~ ' as wanted where ' ~ equal | join(' and ') ~ ')' %}
    {% set nulls = 'select 1 from ' ~ keys ~ ' as wanted where ' ~ built_in.quoted_each(key_columns) | join(' is null or ') ~ ' is null' %}
    {{ return('if(exists (' ~ nulls ~ '), ' ~ built_in.text(built_in.has_key(alias, columns, keys, key_columns)) ~ ', ' ~ built_in.text(bare) ~ ')') }}
{% endmacro %}


{% macro bigquery__built_in_key_hash(values) %}
    {{ return('farm_fingerprint(' ~ built_in.bigquery_json(values) ~ ')') }}
{% endmacro %}


{% macro bigquery__built_in_all_but(columns) %}{{ return('* except (' ~ built_in.quoted(columns) ~ ')') }}{% endmacro %}


{% macro bigquery__built_in_in_storage_order(plan) %}{{ return('') }}{% endmacro %}


{# The model's result, `main`, keeps the sum over its statements. #}
{% macro bigquery__built_in_read_sql(sql, fetch=true) %}
    {% set response, table = adapter.execute(sql, fetch=fetch) %}
    {% set before = load_result('main') %}
    {% set totals = {'_message': ''} %}
    {% for figure in ['bytes_billed', 'bytes_processed', 'slot_ms'] %}
        {% do totals.update({figure: (response[figure] or 0) + (before.response[figure] if before else 0)}) %}
    {% endfor %}
    {% do store_result('main', response.from_dict(totals)) %}
    {{ return(table) }}
{% endmacro %}


{% macro bigquery__built_in_write_sql(sql) %}
    {% do built_in.bigquery__built_in_read_sql(sql, fetch=false) %}
{% endmacro %}


{# Each piece stands for a variable of the script, between two marks that no model's SQL holds. #}
{% macro bigquery__built_in_sql_pieces(script, aggregates, rows) %}
    {% set variable, pieces = 'exact_pieces_' ~ script.variables | length, [] %}
    {% do script.variables.append(variable) %}
    {% do script.steps.append('set ' ~ variable ~ ' = (select [' ~ aggregates | join(', ') ~ '] from ' ~ rows ~ ')') %}
    {% for aggregate in aggregates %}
        {% do pieces.append(built_in.bigquery_mark() ~ variable ~ '[offset(' ~ loop.index0 ~ ')]' ~ built_in.bigquery_mark()) %}
    {% endfor %}
    {{ return(pieces) }}
{% endmacro %}


{% macro bigquery_mark() %}{{ return('<piece ' ~ invocation_id ~ '>') }}{% endmacro %}


{# A step with pieces is put together as text, so that its days are literals by the time it is planned. #}
{% macro bigquery_steps(steps) %}
    {% for step in steps %}
        {% if built_in.bigquery_mark() in step %}
            execute immediate concat(
                {%- for part in step.split(built_in.bigquery_mark()) -%}
                    {{ built_in.text(part) if loop.index is odd else part }}{{ ', ' if not loop.last }}
                {%- endfor -%}
            );
        {% else %}
            {{ step }};
        {% endif %}
    {% endfor %}
{% endmacro %}


{% macro bigquery__built_in_finish_script(script, plan, changes, writes) %}
    {% set sql %}
        declare exact_figures array<int64>;
        {% for variable in script.variables %}declare {{ variable }} array<string>;{% endfor %}
        {{ built_in.bigquery_steps(script.steps) }}
        set exact_figures = (
            select [
                count(*),
                count(distinct {{ adapter.quote(plan.day) if plan.day else 'cast(null as date)' }}),
                countif(_surplus > 0) - count(distinct if(
                    _surplus > 0 and {{ built_in.quoted_each(plan.key) | join(' is not null and ') }} is not null,
                    {{ built_in.bigquery_json(built_in.quoted_each(plan.key)) }},
                    null
                ))
            ]
            from {{ changes }}
        );
        {% if writes %}
        if exact_figures[offset(1)] < {{ built_in.bigquery_most_days() }} then
            begin transaction;
            select if(max(build) = {{ plan.last.build }}, true, error('another build has committed meanwhile; run again'))
            from {{ built_in.bookkeeping_table('_builds') }} where name = {{ built_in.text(built_in.own_log_name()) }};
            {{ built_in.bigquery_steps(writes) }}
            commit transaction;
        end if;
        {% endif %}
        {#- BigQuery would keep them for a day, with the rows of people who are erased meanwhile. #}
        {% for table in script.tables %}drop table {{ table }};{% endfor %}
        select exact_figures[offset(0)] as total, exact_figures[offset(1)] as days, exact_figures[offset(2)] as unsound
    {% endset %}
    {% set total, days, unsound = built_in.read_sql(sql).rows[0] | map('int') | list %}
    {{ return({'total': total, 'sound_keys': not unsound, 'too_many_days': writes and days >= built_in.bigquery_most_days()}) }}
{% endmacro %}


{# One statement may write so many partitions. #}
{% macro bigquery_most_days() %}{{ return(4000) }}{% endmacro %}


{% macro bigquery_day_batches(days) %}
    {{ return((days | select('none') | list + days | reject('none') | sort) | batch(built_in.bigquery_most_days()) | list) }}
{% endmacro %}


{#
    Creating a table cannot share a transaction with its record. So a record that matches no model and no
    input goes first: if the rebuild is cut short, the model and its readers are rebuilt again.
#}
{% macro bigquery__built_in_rebuild_table(plan, also) %}
    {% set rows = '(\n' ~ plan.sql ~ '\n) as scoped' %}
    {% set days = built_in.read_sql('select distinct ' ~ adapter.quote(plan.day) ~ ' from ' ~ rows).rows if plan.day else [] %}
    {% set batches = built_in.bigquery_day_batches(days | map(attribute=0) | list) %}
    {% set cluster_by = (plan.cluster_by | reject('eq', plan.day) | list)[:4] %}
    {% set cluster_by = cluster_by or built_in.as_list(config.get('cluster_by')) %}
    {% set partitions = adapter.parse_partition_by(
        {'field': plan.day, 'data_type': 'date'} if plan.day else config.get('partition_by')
    ) %}

    {% if plan.last %}
        {% do built_in.write_sql(built_in.recording(built_in.next_build(plan, 1, generation='u' ~ invocation_id, fingerprint='', inputs={}))) %}
    {% endif %}
    {% set existing = load_cached_relation(this) %}
    {% if existing and not adapter.is_replaceable(existing, partitions, cluster_by or none) %}
        {% do adapter.drop_relation(existing) %}
    {% endif %}
    {% set creating %}
        {{ config.get('sql_header') or '' }}
        create or replace table {{ this }}
        {% if plan.day %}partition by {{ adapter.quote(plan.day) }}{% else %}{{ dbt.partition_by(partitions) }}{% endif %}
        {% if cluster_by %}cluster by {{ built_in.quoted(cluster_by) }}{% endif %}
        as select * from {{ rows }}
        {% if batches | length > 1 %}where {{ built_in.on_days('scoped', plan.day, batches[0]) }}{% endif %}
    {% endset %}
    {% do built_in.write_sql(creating) %}
    {% for batch in batches[1:] %}
        {% do built_in.write_sql('insert into ' ~ this ~ ' select * from ' ~ rows ~ ' where ' ~ built_in.on_days('scoped', plan.day, batch)) %}
    {% endfor %}
    {% do built_in.write_sql(also | join(';\n')) %}
{% endmacro %}


{% macro bigquery__built_in_finish_build(code, outcome) %}
    {% set totals = load_result('main') %}
    {% if totals %}
        {% set response = totals.response.from_dict(dict(totals.response.to_dict(), _message=outcome, code=code)) %}
        {% do store_result('main', response) %}
    {% else %}
        {% do store_raw_result('main', message=outcome, code=code, rows_affected=none) %}
    {% endif %}
{% endmacro %}

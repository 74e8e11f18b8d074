{#
    raw._builds has a row for each build of each exact model and each load of each source:

      generation   changes when the table is built from nothing
      version      rises when its rows change; raw._changes_<name> holds those rows under it
      repaired     the last version that may have mended damage, which readers never saw in the log
      inputs       the generation and version of each input that it has taken in

    Rows are only added here, because concurrent updates of one table conflict on BigQuery.
#}
{% macro bookkeeping_table(name) %}
    {{ return(api.Relation.create(target.database, built_in.layer_schema('raw'), name, type='table')) }}
{% endmacro %}


{# Read once a command. `graph` is the one value that dbt shares among its nodes. #}
{% macro bookkeeping() %}
    {% set known = 'headrace ' ~ invocation_id %}
    {% if known not in graph %}
        {% set sql %}
            select name, build, generation, version, repaired, fingerprint, day_column, key_columns, inputs,
                0 as failures, false as should_warn, false as should_error
            from {{ built_in.bookkeeping_table('_builds') }}
            where true
            qualify row_number() over (partition by name order by build desc) = 1
        {% endset %}
        {% set table, builds = built_in.read_sql(sql), {} %}
        {% for row in table %}
            {% do builds.update({row[0]: {
                'build': row[1] | int,
                'generation': row[2],
                'version': row[3] | int,
                'repaired': row[4] | int,
                'fingerprint': row[5],
                'day': row[6],
                'key': fromjson(row[7]),
                'inputs': fromjson(row[8]),
            }}) %}
        {% endfor %}
        {# A macro cannot make a table but by a query, so this one brings the result of a test that passed. #}
        {% set passed = table.limit(1).select(['failures', 'should_warn', 'should_error']) %}
        {% do graph.setdefault(known, {'builds': builds, 'passed': passed}) %}
    {% endif %}
    {{ return(graph[known]) }}
{% endmacro %}


{# Build numbers rise by two, which leaves room to record that a build has begun. #}
{% macro next_build(plan, step=2) %}
    {{ return(dict({
        'build': plan.last.build + step if plan.last else 1,
        'generation': 'g' ~ invocation_id,
        'version': 0,
        'repaired': 0,
        'fingerprint': plan.fingerprint,
        'day': plan.day,
        'key': plan.key,
        'inputs': plan.seen,
    }, **kwargs)) }}
{% endmacro %}


{# `version` and `repaired` may be SQL. #}
{% macro recording(build) %}
    insert into {{ built_in.bookkeeping_table('_builds') }}
    (name, build, generation, version, repaired, fingerprint, day_column, key_columns, inputs)
    select
        {{ built_in.text(built_in.own_log_name()) }},
        {{ build.build }},
        {{ built_in.text(build.generation) }},
        {{ build.version }},
        {{ build.repaired }},
        {{ built_in.text(build.fingerprint) }},
        {{ built_in.text(build.day) if build.day else 'cast(null as ' ~ built_in.sql_type('text') ~ ')' }},
        {{ built_in.text(tojson(build.key)) }},
        {{ built_in.text(tojson(build.inputs)) }}
{% endmacro %}

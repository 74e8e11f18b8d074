{#
    The rows that a key test still has to look at. Headrace names in HEADRACE_CHECKED the generation and version
    at which each table last passed its tests; only what was written since is new. Plain `dbt test` checks all.

    If the columns are not the model's key, they are looked for over all history: by `found_by`, where that names
    narrower columns that follow from them.
#}
{% macro unchecked_keys(relation, columns, found_by=none) %}
    {% if not execute or relation is string %}{{ return(relation) }}{% endif %}
    {% set name = built_in.log_name(relation.schema, relation.identifier) %}
    {% set generation, version = fromjson(env_var('HEADRACE_CHECKED', '{}')).get(name, ['', 0]) %}
    {% set build = built_in.bookkeeping().builds.get(name, {}) if generation else {} %}
    {% if build.generation != generation %}{{ return(relation) }}{% endif %}

    {% set written = built_in.changed_rows(name, version, 1) %}
    {% set is_sound = build.sound_keys and build.version == version + 1 and build.key | sort == columns | sort %}
    {% if build.version == version or is_sound %}{{ return(built_in.already_checked() ~ written) }}{% endif %}
    {% if not build.key | reject('in', columns) | list %}{{ return(written) }}{% endif %}

    {% set keys = found_by or columns %}
    {% set is_new = built_in.has_key('scoped', keys, written, keys) %}
    {% set rows = relation ~ ' as scoped where ' ~ is_new %}
    {% if found_by and build.day %}
        {% set found = built_in.read_sql('select distinct ' ~ adapter.quote(build.day) ~ ' from ' ~ rows).rows %}
        {% set days = built_in.on_days('scoped', build.day, found | map(attribute=0) | list) %}
        {% set rows = relation ~ ' as scoped where ' ~ days ~ ' and ' ~ is_new %}
    {% endif %}
    {{ return('(select ' ~ built_in.quoted(columns) ~ ' from ' ~ rows ~ ')') }}
{% endmacro %}


{% macro already_checked() %}{{ return('/* The job that wrote these rows has checked their keys. */') }}{% endmacro %}


{# BigQuery's `test` materialization. It saves such a test its job, and every other test runs as ever. #}
{% macro test_unless_checked() %}
    {% set has_thresholds = config.get('warn_if') != '!= 0' or config.get('error_if') != '!= 0' %}
    {% if built_in.already_checked() not in sql or has_thresholds or should_store_failures() %}
        {{ return(dbt.materialization_test_default()) }}
    {% endif %}
    {% do store_raw_result(
        'main', message='checked as written', code='SELECT', rows_affected=none, agate_table=built_in.bookkeeping().passed
    ) %}
    {{ return({'relations': []}) }}
{% endmacro %}

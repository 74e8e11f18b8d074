{#
    The keys that a test still has to look at. Headrace names in HEADRACE_CHECKED the generation of each
    table that has passed its tests; of those, only logged keys are new. Plain `dbt test` checks all rows.

    `found_by` are narrower columns that follow from the key. Only they are then read over all history.
#}
{% macro unchecked_keys(relation, columns, found_by=none) %}
    {% if not execute or relation is string %}{{ return(relation) }}{% endif %}
    {% set name = relation.identifier %}
    {% set checked = fromjson(env_var('HEADRACE_CHECKED', '{}')).get(name) %}
    {% set build = latest_builds([name]).get(name, {}) if checked else {} %}
    {% if not checked or build.get('generation') != checked %}
        {{ return(relation) }}
    {% endif %}

    {% set keys = found_by or columns %}
    {% set is_new = has_key('scoped', keys, change_log(name), keys) %}
    {% set rows = '/* key look-up */ ' ~ relation ~ ' as scoped where ' ~ is_new %}
    {% if found_by and build.day %}
        {% set found = read_sql('select distinct ' ~ adapter.quote(build.day) ~ ' from ' ~ rows).rows %}
        {% set days = on_days('scoped', build.day, found | map(attribute=0) | list) %}
        {% set rows = relation ~ ' as scoped where ' ~ days ~ ' and ' ~ is_new %}
    {% endif %}
    {{ return('(select ' ~ quoted(columns) ~ ' from ' ~ rows ~ ')') }}
{% endmacro %}

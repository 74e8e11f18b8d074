{#
    A change log has its table's columns, `_surplus` and `_version`. For each key that changed in a version, it
    holds all rows that the key had before (-1) and all that it has after (1).
#}
{% macro change_log(name) %}
    {{ return(built_in.bookkeeping_table('_changes_' ~ name)) }}
{% endmacro %}


{% macro logged_since(name, version) %}
    {{ return('(select * from ' ~ built_in.change_log(name) ~ ' where _version > ' ~ version ~ ')') }}
{% endmacro %}


{# The rows that the keys which changed since a version have now (1), or had then (-1). #}
{% macro changed_rows(name, version, surplus) %}
    {% set build, rows = built_in.bookkeeping().builds[name], built_in.logged_since(name, version) %}
    {% if build.version > version + 1 %}
        {% set rows %}(
            select * from {{ rows }} as logged where true
            qualify _version = {{ 'max' if surplus > 0 else 'min' }}(_version) over (partition by {{ built_in.groupable(build.key) | join(', ') }})
        ){% endset %}
    {% endif %}
    {{ return(
        '(select ' ~ built_in.all_but(['_surplus', '_version']) ~ ' from ' ~ rows ~ ' as logged where _surplus = ' ~ surplus ~ ')'
    ) }}
{% endmacro %}

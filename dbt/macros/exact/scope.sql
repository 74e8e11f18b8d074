{# The scope: every key that a changed input row had before or has now, and every key of a backfilled day. #}
{% macro scope_sql(plan, backfill) %}
    {% set parts = [] %}
    {% for input in plan.inputs | unique(attribute='mark') %}
        {% set columns = input_columns(plan, input) %}
        {% if input.name in plan.moved %}
            {% do parts.append(
                select_keys(columns, plan.scope, change_log(input.name))
                ~ ' where _version > ' ~ plan.last.inputs[input.name][1]
            ) %}
        {% endif %}
        {% if backfill and plan.day in plan.scope %}
            {% set day = columns[plan.scope.index(plan.day)] %}
            {% do parts.append(select_keys(columns, plan.scope, input.rows) ~ within(day, backfill)) %}
        {% endif %}
    {% endfor %}
    {% if backfill %}
        {% do parts.append(select_keys(plan.scope, plan.scope, this) ~ within(plan.day, backfill)) %}
        {% if plan.day not in plan.scope %}
            {# Only the model itself knows which keys belong to these days. #}
            {% set rows = '/* key look-up */ (\n' ~ plan.sql ~ '\n)' %}
            {% do parts.append(select_keys(plan.scope, plan.scope, rows) ~ within(plan.day, backfill)) %}
        {% endif %}
    {% endif %}
    select distinct * from ({{ parts | join('\nunion all\n') }}) as touched
{% endmacro %}


{# Parts each key from its neighbours, so a model that reads beyond its scope gives other rows. #}
{% macro every_nth_key(plan, step, offset) %}
    {% set parts = [select_keys(plan.scope, plan.scope, this)] %}
    {% for input in plan.inputs | unique(attribute='mark') %}
        {% do parts.append(select_keys(input_columns(plan, input), plan.scope, input.rows)) %}
    {% endfor %}
    select {{ quoted(plan.scope) }} from (
        select *, row_number() over (order by {{ quoted(plan.scope) }}) as _place
        from (select distinct * from ({{ parts | join('\nunion all\n') }}) as listed) as known
    ) as numbered
    where mod(_place, {{ step }}) = {{ offset }}
{% endmacro %}


{% macro input_columns(plan, input) %}
    {% set columns = [] %}
    {% for column in plan.scope %}{% do columns.append(input.columns.get(column, column)) %}{% endfor %}
    {{ return(columns) }}
{% endmacro %}


{% macro select_keys(columns, names, rows) %}
    {% set selected = [] %}
    {% for column, name in zip(columns, names) %}
        {% do selected.append(adapter.quote(column) ~ ' as ' ~ adapter.quote(name)) %}
    {% endfor %}
    {{ return('select ' ~ selected | join(', ') ~ ' from ' ~ rows ~ ' as scoped') }}
{% endmacro %}


{% macro within(day, range) %}
    {% set condition = " where " ~ adapter.quote(day or '') ~ " between date '%s' and date '%s'" %}
    {{ return(condition | format(*range) if day else '') }}
{% endmacro %}


{#
    A filter for each input, and for the model's own table under the name `this`, that keeps the rows
    in scope. Days are looked up first and written as literals, since only those prune partitions.
#}
{% macro scope_filters(plan, scope) %}
    {% set tables = [{'mark': 'this', 'rows': this, 'columns': plan.scope, 'day': plan.day}] %}
    {% for input in plan.inputs | unique(attribute='mark') %}
        {% do tables.append(dict(input, columns=input_columns(plan, input), day=plan.builds[input.name].day)) %}
    {% endfor %}

    {% set filters, look_ups = {}, [] %}
    {% for table in tables %}
        {% do filters.update({table.mark: has_key('scoped', table.columns, scope, plan.scope)}) %}
        {% if table.day in table.columns %}
            {% set day, rows = plan.scope[table.columns.index(table.day)], scope %}
        {% else %}
            {% set day = table.day %}
            {% set rows = '/* key look-up */ ' ~ table.rows ~ ' as scoped where ' ~ filters[table.mark] %}
        {% endif %}
        {% if day %}
            {% do look_ups.append(
                'select distinct ' ~ loop.index0 ~ ' as place, ' ~ adapter.quote(day) ~ ' as found from ' ~ rows
            ) %}
        {% endif %}
    {% endfor %}

    {% set found = read_sql(look_ups | join('\nunion all\n')).rows if look_ups else [] %}
    {% for table in tables %}
        {% if table.day %}
            {% set days = found | selectattr(0, 'eq', loop.index0) | map(attribute=1) | list %}
            {% do filters.update({table.mark: on_days('scoped', table.day, days) ~ ' and ' ~ filters[table.mark]}) %}
        {% endif %}
    {% endfor %}
    {{ return(filters) }}
{% endmacro %}


{% macro on_days(alias, column, days) %}
    {% set day = alias ~ '.' ~ adapter.quote(column) %}
    {% set known = days | reject('none') | map('string') | sort | list %}
    {% set tests = [day ~ " in (date '" ~ known | join("', date '") ~ "')"] if known else [] %}
    {% if none in days %}{% do tests.append(day ~ ' is null') %}{% endif %}
    {{ return('(' ~ (tests | join(' or ') or 'false') ~ ')') }}
{% endmacro %}


{% macro scoped_sql(plan, filters) %}
    {% set pieces = [plan.sql.split('/*<input ')[0]] %}
    {% for input in plan.inputs %}
        {% do pieces.append(input.rows ~ ' as scoped where ' ~ filters[input.mark] ~ input.following) %}
    {% endfor %}
    {{ return(pieces | join) }}
{% endmacro %}

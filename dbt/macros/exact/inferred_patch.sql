{#
    Patches a model by its proof. The proof lists visits to the model's input tables, parents first. A visit's rows
    are those whose key is in the scope, or equals a key in the rows of the visit's parent.
#}
{% macro inferred_patch(plan) %}
    {% set script = built_in.new_script() %}
    {% set scope = built_in.work_table(script, 'scope', built_in.changed_keys(script, plan)) %}
    {% set in_scope = built_in.has_values(plan.proof.key, scope) %}
    {% set tables = built_in.visited_tables(script, plan, scope) %}
    {% do tables.append({'relation': this, 'day': plan.day, 'condition': in_scope}) %}
    {% set rows = built_in.rows_on_their_days(script, tables) %}
    {% set both %}
        {% for table in tables[:-1] %}{{ 'with' if loop.first else ',' }} {{ table.name }} as ({{ rows[loop.index0] }})
        {% endfor %}
        select *, 1 as _surplus from (
            {{ plan.proof.sql }}
        ) as new_rows
        where {{ in_scope }}
        union all
        select *, -1 from ({{ rows[-1] }}) as old_rows
    {% endset %}
    {{ return(built_in.replace_differing(script, plan, both, scope=plan.proof.key)) }}
{% endmacro %}


{% macro visited_relation(plan, visit) %}{{ return(graph.nodes[plan.proof.tables[visit.table]].relation_name) }}{% endmacro %}


{# The columns that `has_values` and `equals_a_key` read. #}
{% macro as_keys(expressions) %}
    {% set named = [] %}
    {% for value in expressions %}{% do named.append(value ~ ' as _key_' ~ loop.index) %}{% endfor %}
    {{ return(named | join(', ')) }}
{% endmacro %}


{% macro distinct_keys(expressions, tables) %}
    {% set selects = [] %}
    {% for rows in tables %}{% do selects.append('select ' ~ built_in.as_keys(expressions) ~ ' from ' ~ rows) %}{% endfor %}
    {{ return('select distinct * from (' ~ selects | join('\nunion all\n') ~ ') as listed') }}
{% endmacro %}


{# As in the model's own join: by `=`, with the warehouse's casts, and a null matches nothing. #}
{% macro equals_a_key(expressions, keys) %}
    {% set equal = [] %}
    {% for value in expressions %}{% do equal.append('wanted._key_' ~ loop.index ~ ' = ' ~ value) %}{% endfor %}
    {{ return('exists (select 1 from ' ~ keys ~ ' as wanted where ' ~ equal | join(' and ') ~ ')') }}
{% endmacro %}


{#
    Goes up from each logged row to the scope keys that it can affect. Today's tables are enough for that: if a row
    on the way has changed too, it is in a log itself. Only key columns are read.
#}
{% macro changed_keys(script, plan) %}
    {% set visits, reached, scope = plan.proof.visits, {}, [] %}
    {% for visit in visits | reverse %}
        {% set place, log = loop.revindex0, plan.logs.get(plan.proof.tables[visit.table]) %}
        {% set rows = [] %}
        {% if log in plan.moved %}{% do rows.append(built_in.logged_since(log, plan.last.inputs[log][1]) ~ ' as logged') %}{% endif %}
        {% for condition in reached.get(place, []) %}
            {% do rows.append(built_in.visited_relation(plan, visit) ~ ' as scoped where ' ~ condition) %}
        {% endfor %}
        {% for link in (visit.links if rows else []) %}
            {% set keys = built_in.distinct_keys(link.own, rows) %}
            {% if link.parent is none %}
                {% do scope.append('(' ~ keys ~ ')') %}
            {% else %}
                {% set changed = built_in.work_table(script, 'changed_%d_%d' | format(place, loop.index), keys) %}
                {% do reached.setdefault(link.parent, []).append(built_in.equals_a_key(link.theirs, changed)) %}
            {% endif %}
        {% endfor %}
    {% endfor %}
    {# The table's own columns give the keys their types, also if no logged row reaches the scope. #}
    {% set typed = built_in.distinct_keys(plan.proof.key, [this ~ ' where false']) %}
    {{ return('select distinct * from (' ~ (['(' ~ typed ~ ')'] + scope) | join('\nunion all\n') ~ ') as touched') }}
{% endmacro %}


{# Goes down from the scope. Gives each input table with the condition for its rows that the scope needs. #}
{% macro visited_tables(script, plan, scope) %}
    {% set visits, conditions, by_table = plan.proof.visits, [], {} %}
    {% for visit in visits %}
        {% set place, tests = loop.index0, [] %}
        {% for link in visit.links %}
            {% if link.parent is none %}
                {% do tests.append(built_in.has_values(link.own, scope)) %}
            {% else %}
                {% set rows = built_in.visited_relation(plan, visits[link.parent]) ~ ' as scoped where ' ~ conditions[link.parent] %}
                {% set keys = built_in.distinct_keys(link.theirs, [rows]) %}
                {% set wanted = built_in.work_table(script, 'wanted_%d_%d' | format(place, loop.index), keys) %}
                {% do tests.append(built_in.equals_a_key(link.own, wanted)) %}
            {% endif %}
        {% endfor %}
        {% do conditions.append('(' ~ tests | join(' or ') ~ ')') %}
        {% do by_table.setdefault(visit.table, []).append(conditions[-1]) %}
    {% endfor %}
    {% set tables = [] %}
    {% for name, id in plan.proof.tables.items() %}
        {# A seed may also be read whole somewhere in the select. #}
        {% set tests = by_table.get(name, ['false']) if id in plan.logs else ['true'] %}
        {% do tables.append({
            'name': name,
            'relation': graph.nodes[id].relation_name,
            'day': built_in.bookkeeping().builds[plan.logs[id]].day if id in plan.logs,
            'condition': '(' ~ tests | join(' or ') ~ ')',
        }) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}


{# A select for each table. On BigQuery the key columns first tell the days, so the others are read only on those. #}
{% macro rows_on_their_days(script, tables) %}
    {% set look_ups, pieces, selects = [], [], [] %}
    {% set dated = tables | selectattr('day') | list if target.type == 'bigquery' else [] %}
    {% for table in dated %}
        {% do look_ups.append(
            'select distinct %d as _place, %s as _day from %s as scoped where %s'
            | format(loop.index, adapter.quote(table.day), table.relation, table.condition)
        ) %}
        {% do pieces.append(built_in.on_days_text(table.day, loop.index)) %}
    {% endfor %}
    {% set found = '(' ~ look_ups | join('\nunion all\n') ~ ') as days' %}
    {% for table, days in zip(dated, built_in.sql_pieces(script, pieces, found) if dated else []) %}
        {% do table.update(condition=days ~ table.condition) %}
    {% endfor %}
    {% for table in tables %}
        {% do selects.append('select * from ' ~ table.relation ~ ' as scoped where ' ~ table.condition) %}
    {% endfor %}
    {{ return(selects) }}
{% endmacro %}

{# The plan of a model with a trusted scope: whether it can be patched, and from which inputs. #}
{% macro trusted_plan(sql) %}
    {% set spec = model.config.meta.exact %}
    {% set inputs = built_in.marked_inputs(sql) %}
    {% set marked = inputs | map(attribute='name') | unique | list %}

    {# Read whole: an exact model is watched by its version, a seed by its rows, all else not at all. #}
    {% set whole, seeds, unwatched = [], [], [] %}
    {% for id in model.depends_on.nodes if id in graph.nodes or id in graph.sources %}
        {% set node = built_in.input_node(id) %}
        {% set mentions = sql.count(node.relation_name or node.name) %}
        {% set is_whole = mentions > (inputs | map(attribute='rows') | join).count(node.relation_name or '') %}
        {% if node.resource_type == 'source' %}
            {% if is_whole %}{% do unwatched.append(node.name) %}{% endif %}
        {% elif node.config.materialized == 'exact' %}
            {% set name = built_in.log_name(node.schema, node.alias) %}
            {% if is_whole or name not in marked %}{% do whole.append(name) %}{% endif %}
        {% elif node.resource_type == 'seed' %}
            {% do seeds.append(built_in.seed_state(node)) %}
        {% else %}
            {% do unwatched.append(node.name) %}
        {% endif %}
    {% endfor %}

    {% set builds = built_in.bookkeeping().builds %}
    {% set key = ([] if spec.deterministic else spec.scope) + built_in.as_list(config.get('unique_key')) %}
    {% set plan = dict(
        spec,
        sql=sql,
        inputs=inputs,
        day=spec.day or spec.stored_by,
        own_day=spec.day,
        last=builds.get(built_in.own_log_name()),
        key=key | unique | list,
        fingerprint=built_in.fingerprint(sql, marked, [spec, key, seeds]),
        seen={},
        moved=[],
        reasons=[],
        doubts=[],
        lagging=[],
    ) %}

    {% for name in marked + whole %}
        {% if name in builds %}
            {% set now = [builds[name].generation, builds[name].version] %}
            {% set before = plan.last.inputs.get(name) if plan.last else none %}
            {% do plan.seen.update({name: now}) %}
            {% if not before or before[0] != now[0] %}
                {% do plan.reasons.append(name ~ ' was rebuilt') %}
            {% elif before[1] != now[1] and name in whole %}
                {% do plan.doubts.append(name ~ ' changed and is read outside in_scope()') %}
            {% elif before[1] != now[1] %}
                {% do plan.moved.append(name) %}
            {% endif %}
        {% else %}
            {% do unwatched.append(name) %}
        {% endif %}
    {% endfor %}
    {% if unwatched %}
        {% do plan.doubts.append(unwatched[0] ~ ' keeps no change log') %}
        {# Such an input may gain a column at any time. #}
        {% do plan.update(fingerprint=plan.fingerprint ~ ' ' ~ local_md5(tojson(built_in.columns_of(sql)))) %}
    {% endif %}
    {% set has_new_code = plan.last and plan.last.fingerprint.split() | reject('in', plan.fingerprint.split()) | list %}
    {% do plan.update(reasons=built_in.reasons_to_rebuild(plan.last, has_new_code) + plan.reasons) %}

    {# Its key is only sure to be unique if its inputs agree, which a plain `dbt run --select` can upset. #}
    {% for name in (plan.seen if spec.deterministic else []) %}
        {% for shared, position in builds[name].inputs.items() if position != plan.seen.get(shared, position) %}
            {% do plan.lagging.append(name) %}
        {% endfor %}
    {% endfor %}
    {% for name in plan.lagging %}{% do plan.seen.update({name: ['', 0]}) %}{% endfor %}
    {{ return(dict(plan, **built_in.planned_tables(plan))) }}
{% endmacro %}


{#
    Each scoped input, and the model's own table, with its `columns` for the scope's. It `is_logged_whole` if a
    scope key in its log has all of its rows there. The `watched` are those that a usual patch reads by scope.
#}
{% macro planned_tables(plan) %}
    {% set builds, inputs, tables = built_in.bookkeeping().builds, plan.inputs | unique(attribute='mark') | list, [] %}
    {% for input in inputs if input.name in builds %}
        {% set build, columns = builds[input.name], [] %}
        {% for column in plan.scope %}{% do columns.append(input.columns.get(column, column)) %}{% endfor %}
        {% set is_logged_whole = not build.key | reject('in', columns) | list %}
        {% do tables.append(dict(
            input,
            columns=columns,
            day=build.day,
            key=build.key,
            seen=plan.last.inputs[input.name][1] if not plan.reasons else 0,
            is_logged_whole=is_logged_whole,
            is_read=not (is_logged_whole and inputs | length == 1),
        )) %}
    {% endfor %}
    {% set derived = [] %}
    {% for name, sql in plan.derived.items() %}{% do derived.append(', ' ~ sql ~ ' as ' ~ adapter.quote(name)) %}{% endfor %}
    {% do tables.append({
        'mark': '',
        'rows': '(select *' ~ derived | join ~ ' from ' ~ this ~ ')' if derived else this | string,
        'columns': plan.scope,
        'day': plan.day,
        'is_read': not plan.deterministic,
    }) %}
    {% for table in tables %}
        {% set needs_look_up = plan.look_up and table.day and table.day not in table.columns %}
        {% do table.update(place=loop.index0, needs_look_up=needs_look_up, is_indexed=needs_look_up and table.is_read) %}
    {% endfor %}
    {{ return({'tables': tables, 'watched': tables[:-1] if plan.deterministic else tables}) }}
{% endmacro %}


{% macro reasons_to_rebuild(last, has_new_code) %}
    {% set existing = load_cached_relation(this) %}
    {% if should_full_refresh() %}
        {{ return(['a full refresh was asked for']) }}
    {% elif not last or not existing or not existing.is_table %}
        {{ return(['it is new']) }}
    {% endif %}
    {{ return(['its SQL or settings changed'] if has_new_code else []) }}
{% endmacro %}


{# The node of a model's input. For a dbt source that Headrace fills, that is the model which fills it. #}
{% macro input_node(id) %}
    {% set node = graph.nodes.get(id) or graph.sources[id] %}
    {% if node.resource_type == 'source' and node.package_name != 'built_in' %}
        {% for filler in graph.nodes.values() if filler.config.meta.get('fills_source') == [node.source_name, node.name] %}
            {{ return(filler) }}
        {% endfor %}
    {% endif %}
    {{ return(node) }}
{% endmacro %}


{% macro as_list(value) %}
    {{ return([value] if value is string else value or []) }}
{% endmacro %}

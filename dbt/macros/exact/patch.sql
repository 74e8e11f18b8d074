{# Replaces and logs the keys whose rows differ. With a `sample` it only counts those rows. #}
{% macro patch_table(plan, backfill, sample={}) %}
    {% set script, mended = built_in.new_script(), [] %}
    {% for name in plan.moved if built_in.bookkeeping().builds[name].repaired > plan.last.inputs[name][1] %}
        {% do mended.append(name) %}
    {% endfor %}
    {% set is_repair = backfill or sample or mended %}

    {% set keys = built_in.every_nth_key(plan, *sample.every) if sample.every else built_in.scope_sql(plan, sample.days or backfill) %}
    {% set scope = built_in.work_table(script, 'scope', keys) if is_repair or plan.tables | selectattr('is_read') | list %}
    {% set rows = built_in.rows_in_scope(script, plan, scope, is_repair) %}
    {% set both = built_in.work_table(script, 'both', built_in.new_and_old_rows(plan, rows, is_repair)) %}
    {% set same = built_in.work_table(script, 'same', built_in.keys_with_the_same_rows(plan, both)) %}
    {% set changes = '(select * from ' ~ both ~ ' as scoped where not ' ~ built_in.has_key('scoped', plan.key, same, plan.key) ~ ')' %}

    {% set writes = [] if sample else built_in.writing_changes(script, plan, changes, is_repair) %}
    {% set outcome = built_in.finish_script(script, plan, changes, writes) %}
    {% set build = built_in.patched_build(plan, 1 if outcome.total else 0, is_repair) %}
    {{ return(dict(outcome, build=dict(build, sound_keys=outcome.sound_keys))) }}
{% endmacro %}


{#
    The scope's rows as they should be (`_surplus` 1) and as they are (-1). A deterministic model gets the latter
    from its inputs as they were, in the same statement, which reads nothing more than the former do.
#}
{% macro new_and_old_rows(plan, rows, is_repair) %}
    {% set own = plan.tables[-1].place %}
    {% for place, select in rows.items() %}{{ 'with' if loop.first else ',' }} _in_scope_{{ place }} as ({{ select }})
    {% endfor %}
    select *, 1 as _surplus from (
        {{ built_in.scoped_sql(plan, rows, none if is_repair else 1) }}
    ) as new_rows
    union all
    {% if own in rows %}
    select {{ built_in.all_but(plan.derived) if plan.derived else '*' }}, -1 from _in_scope_{{ own }}
    {% else %}
    select *, -1 from (
        {{ built_in.scoped_sql(plan, rows, -1) }}
    ) as old_rows
    {% endif %}
{% endmacro %}


{# The model's select on the inputs' rows in scope, together with one side of their logs. #}
{% macro scoped_sql(plan, rows, surplus) %}
    {% set pieces = [plan.sql.split('/*<input ')[0]] %}
    {% for input in plan.inputs %}
        {% set table = plan.tables | selectattr('mark', 'eq', input.mark) | first %}
        {% set parts = ['_in_scope_' ~ table.place] if table.place in rows else [] %}
        {% if surplus and table.name in plan.moved %}
            {% do parts.append(built_in.as_input(table, built_in.changed_rows(table.name, table.seen, surplus)) ~ ' as logged') %}
        {% endif %}
        {% do pieces.append(parts | join(' union all select * from ') ~ input.following) %}
    {% endfor %}
    {{ return(pieces | join) }}
{% endmacro %}


{# Only keys that had rows are compared, since most are new. #}
{% macro keys_with_the_same_rows(plan, both) %}
    select {{ built_in.quoted(plan.key) }}
    from (
        select {{ built_in.all_but(['_surplus']) }}, sum(_surplus) as _net
        from {{ both }} as scoped
        where {{ built_in.has_key('scoped', plan.key, '(select * from ' ~ both ~ ' where _surplus < 0)', plan.key) }}
        group by all
    ) as compared
    group by {{ built_in.quoted(plan.key) }}
    having max(abs(_net)) = 0
{% endmacro %}


{# New keys are only inserted, so no stored day is read for them. #}
{% macro writing_changes(script, plan, changes, is_repair) %}
    {% set day = adapter.quote(plan.day) if plan.day else 'cast(null as date)' %}
    {% set keys = 'select ' ~ built_in.quoted(plan.key) ~ ', ' ~ day ~ ' as _day from ' ~ changes ~ ' where _surplus < 0' %}
    {% set removed = built_in.work_table(script, 'removed', keys) %}
    {% set piece = built_in.has_key_text('scoped', plan.key, removed, plan.key) %}
    {% set days = built_in.on_days_text(plan.day, 0) if plan.day else "case when count(*) > 0 then '' else 'false and ' end" %}
    {% set found = '(select distinct 0 as _place, _day from ' ~ removed ~ ') as days' %}
    {% set writes = [
        'delete from ' ~ this ~ ' as scoped where ' ~ built_in.sql_pieces(script, [days ~ ' || ' ~ piece], found)[0],
        'insert into ' ~ this ~ ' select ' ~ built_in.all_but(['_surplus']) ~ ' from ' ~ changes ~ ' where _surplus > 0 '
        ~ built_in.in_storage_order(plan),
        'insert into ' ~ built_in.change_log(built_in.own_log_name()) ~ ' select *, ' ~ (plan.last.version + 1) ~ ' from ' ~ changes,
    ] %}
    {% if plan.watched | selectattr('is_indexed') | list %}
        {% do writes.append(built_in.extending_index(plan, changes, is_repair)) %}
    {% endif %}
    {% set changed, same = built_in.patched_build(plan, 1, is_repair), built_in.patched_build(plan, 0, is_repair) %}
    {% for figure in ['version', 'repaired'] %}
        {% do changed.update({figure: 'case when exists (select 1 from %s) then %d else %d end'
            | format(changes, changed[figure], same[figure])}) %}
    {% endfor %}
    {{ return(writes + [built_in.recording(changed)]) }}
{% endmacro %}


{% macro patched_build(plan, rise, is_repair) %}
    {% set version = plan.last.version + rise %}
    {% set repaired = version if rise and is_repair else plan.last.repaired %}
    {{ return(built_in.next_build(plan, generation=plan.last.generation, version=version, repaired=repaired)) }}
{% endmacro %}

{#
    Keeps a table equal to its select, at a cost that follows the change: recompute the scope, compare
    it with the stored rows, then replace and log what differs, in one transaction.

    HEADRACE_DAYS=FROM:TO adds those days to the scope. With HEADRACE_CHECK_ONLY nothing is written: it
    gives each table a sample to compare, {"days": [FROM, TO]} or {"every": [STEP, OFFSET]} of its keys.
    Both are read here, at run time, so they do not spoil the cached parse.
#}
{% materialization exact, default %}
    {% set relation = this.incorporate(type='table') %}
    {% set plan = exact_plan(compiled_code) %}
    {% set backfill = env_var('HEADRACE_DAYS', '').split(':') | select | list %}
    {% set samples = fromjson(env_var('HEADRACE_CHECK_ONLY', '') or '{}') %}

    {{ run_hooks(pre_hooks, inside_transaction=false) }}
    {{ run_hooks(pre_hooks, inside_transaction=true) }}

    {% if samples and plan.reasons %}
        {% set code, outcome = 'IDLE', 'not sampled' %}
    {% elif samples %}
        {% set total = patch_table(plan, backfill, samples[this.identifier]) %}
        {% set code, outcome = 'DIFFERS' if total else 'IDLE', total ~ ' rows differ from their inputs' %}
    {% elif plan.reasons %}
        {% set existing = load_cached_relation(this) %}
        {% if existing and not existing.is_table %}{% do adapter.drop_relation(existing) %}{% endif %}
        {% do rebuild_table(plan, record_build(plan, 'g' ~ invocation_id, 0)) %}
        {% do persist_docs(relation, model) %}
        {% set code, outcome = 'REBUILT', 'rebuilt: ' ~ plan.reasons[0] %}
    {% elif plan.moved or backfill %}
        {% set code, outcome = 'PATCHED', patch_table(plan, backfill) ~ ' row changes' %}
    {% else %}
        {% set code, outcome = 'IDLE', 'up to date' %}
    {% endif %}

    {{ run_hooks(post_hooks, inside_transaction=true) }}
    {% do apply_grants(relation, config.get('grants'), should_revoke=not plan.reasons) %}
    {% do finish_build(code, outcome) %}
    {{ run_hooks(post_hooks, inside_transaction=false) }}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}


{% macro patch_table(plan, backfill, sample={}) %}
    {% set keys = every_nth_key(plan, *sample.every) if sample.every else scope_sql(plan, sample.days or backfill) %}
    {% set scope = work_table('scope', keys) %}
    {% set filters = scope_filters(plan, scope) %}
    {% set fresh = work_table('fresh', scoped_sql(plan, filters)) %}
    {% set stored = 'select * from ' ~ this ~ ' as scoped where ' ~ filters['this'] %}
    {% set changes = work_table('changes', differing_rows('select * from ' ~ fresh, stored)) %}

    {% set day = adapter.quote(plan.day) if plan.day else 'cast(null as date)' %}
    {% set by_day = read_sql('select ' ~ day ~ ' as found, count(*) as total from ' ~ changes ~ ' group by 1') %}
    {% set total = by_day.rows | sum(attribute=1) | int %}

    {% if total and not sample %}
        {% set version = plan.last.version + 1 %}
        {% set days = by_day.rows | map(attribute=0) | list %}
        {% do replace_rows(plan, fresh, changes, days, [
            'insert into ' ~ change_log(this.identifier) ~ ' select *, ' ~ version ~ ' from ' ~ changes,
            record_build(plan, plan.last.generation, version),
        ]) %}
    {% elif plan.moved and not sample %}
        {% do write_sql(record_build(plan, plan.last.generation, plan.last.version)) %}
    {% endif %}
    {% do drop_work_tables([scope, fresh, changes]) %}
    {{ return(total) }}
{% endmacro %}

{#
    Keeps a table equal to its select, at a cost that follows the change: recompute the scope, compare
    it with the stored rows, then replace and log what differs, in one transaction.

    HEADRACE_DAYS=FROM:TO adds those days to the scope. With HEADRACE_CHECK_ONLY nothing is written: it
    gives each table a sample to compare, {"days": [FROM, TO]} or {"every": [STEP, OFFSET]} of its keys.
    Both are read here, at run time, so they do not spoil the cached parse.
#}
{% materialization exact, default %}
    {% set relation = this.incorporate(type='table') %}
    {% set plan = built_in.exact_plan(compiled_code) %}
    {% set backfill = env_var('HEADRACE_DAYS', '').split(':') | select | list %}
    {% set samples = fromjson(env_var('HEADRACE_CHECK_ONLY', '') or '{}') %}

    {{ run_hooks(pre_hooks, inside_transaction=false) }}
    {{ run_hooks(pre_hooks, inside_transaction=true) }}

    {% if samples and (plan.reasons or plan.lagging) %}
        {% set done = {'code': 'IDLE', 'outcome': 'not sampled'} %}
    {% elif samples %}
        {% set total = built_in.patch_table(plan, backfill, samples[built_in.own_log_name()]).total %}
        {% set done = {'code': 'DIFFERS' if total else 'IDLE', 'outcome': total ~ ' rows differ from their inputs'} %}
    {% elif plan.reasons %}
        {% set done = built_in.rebuilt(plan, plan.reasons[0]) %}
    {% elif plan.lagging %}
        {% set done = {'code': 'IDLE', 'outcome': 'waits for ' ~ plan.lagging[0] ~ ', which is behind'} %}
    {% elif plan.moved or backfill %}
        {% set patch = built_in.patch_table(plan, backfill) %}
        {% set done = built_in.rebuilt(plan, 'too many days changed for one statement') if patch.too_many_days
            else {'code': 'PATCHED', 'outcome': patch.total ~ ' row changes', 'build': patch.build} %}
    {% else %}
        {% set done = {'code': 'IDLE', 'outcome': 'up to date'} %}
    {% endif %}

    {{ run_hooks(post_hooks, inside_transaction=true) }}
    {% do apply_grants(relation, config.get('grants'), should_revoke=done.code != 'REBUILT') %}
    {% do built_in.finish_build(done.code, done.outcome) %}
    {% if done.build %}{% do built_in.bookkeeping().builds.update({built_in.own_log_name(): done.build}) %}{% endif %}
    {{ run_hooks(post_hooks, inside_transaction=false) }}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}


{% macro rebuilt(plan, reason) %}
    {% set existing, build = load_cached_relation(this), built_in.next_build(plan) %}
    {% if existing and not existing.is_table %}{% do adapter.drop_relation(existing) %}{% endif %}
    {% set zero = 'cast(0 as ' ~ built_in.sql_type('integer') ~ ')' %}
    {% set empty_log %}
        create or replace table {{ built_in.change_log(built_in.own_log_name()) }} as
        select *, {{ zero }} as _surplus, {{ zero }} as _version from {{ this }} limit 0
    {% endset %}
    {% do built_in.rebuild_table(plan, [empty_log, built_in.creating_index(plan), built_in.recording(build)]) %}
    {% do persist_docs(this.incorporate(type='table'), model) %}
    {{ return({'code': 'REBUILT', 'outcome': 'rebuilt: ' ~ reason, 'build': build}) }}
{% endmacro %}

{#
    Keeps a table equal to its select, at a cost that follows the change: recompute the scope, compare
    it with the stored rows, then replace and log what differs, in one transaction.

    HEADRACE_DAYS=FROM:TO adds those days to the scope. With HEADRACE_CHECK_ONLY nothing is written: it
    gives each table a sample to compare, {"days": [FROM, TO]} or {"every": [STEP, OFFSET]} of its keys.
    Both are read here, at run time, so they do not spoil the cached parse.
#}
{% materialization exact, default %}
    {% set relation = this.incorporate(type='table') %}
    {% if not built_in.is_headrace_target() %}
        {# A warehouse of the team's own has no change logs. #}
        {{ return(dbt['materialization_table_' ~ target.type]()) }}
    {% endif %}
    {% set spec = model.config.meta.get('exact') %}
    {% set is_trusted = spec and (spec.trusted or model.package_name == 'built_in') %}

    {{ run_hooks(pre_hooks, inside_transaction=false) }}
    {{ run_hooks(pre_hooks, inside_transaction=true) }}

    {% set plan = built_in.trusted_plan(compiled_code) if is_trusted else built_in.inferred_plan(compiled_code) %}
    {% set samples = fromjson(env_var('HEADRACE_CHECK_ONLY', '') or '{}') %}
    {% set done = built_in.sampled(plan, samples[built_in.own_log_name()]) if samples else built_in.updated(plan) %}

    {{ run_hooks(post_hooks, inside_transaction=true) }}
    {% do apply_grants(relation, config.get('grants'), should_revoke=done.code != 'REBUILT') %}
    {% do built_in.finish_build(done.code, done.outcome) %}
    {% if done.build %}{% do built_in.bookkeeping().builds.update({built_in.own_log_name(): done.build}) %}{% endif %}
    {{ run_hooks(post_hooks, inside_transaction=false) }}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}


{% macro updated(plan) %}
    {% set backfill = env_var('HEADRACE_DAYS', '').split(':') | select | list %}
    {% if plan.reasons %}
        {{ return(built_in.rebuilt(plan, plan.reasons[0])) }}
    {% elif plan.lagging %}
        {{ return({'code': 'IDLE', 'outcome': 'waits for ' ~ plan.lagging[0] ~ ', which is behind'}) }}
    {% elif plan.doubts or (backfill and plan.is_keyed_by_row) %}
        {% set is_repair = backfill or (not plan.is_keyed_by_row and built_in.mended_inputs(plan)) %}
        {% set patch = built_in.recompute_table(plan, is_repair) %}
        {% set code, how = 'RECOMPUTED', ', recomputed whole: ' ~ (plan.doubts + ['it was backfilled'])[0] %}
    {% elif plan.moved or backfill %}
        {% set patch = built_in.inferred_patch(plan) if plan.is_keyed_by_row else built_in.patch_table(plan, backfill) %}
        {% set code, how = 'PATCHED', '' %}
    {% else %}
        {{ return({'code': 'IDLE', 'outcome': 'up to date'}) }}
    {% endif %}
    {% if patch.too_many_days %}{{ return(built_in.rebuilt(plan, 'too many days changed for one statement')) }}{% endif %}
    {{ return({'code': code, 'outcome': patch.total ~ ' row changes' ~ how, 'build': patch.build}) }}
{% endmacro %}


{# A trusted scope is tested on the sample. Any other model that is up to date is compared with its whole select. #}
{% macro sampled(plan, sample) %}
    {% if plan.reasons or plan.lagging or (plan.is_keyed_by_row and (plan.doubts or plan.moved)) %}
        {{ return({'code': 'IDLE', 'outcome': 'not sampled'}) }}
    {% endif %}
    {% set found = built_in.recompute_table(plan, only_counts=true) if plan.is_keyed_by_row
        else built_in.patch_table(plan, [], sample) %}
    {{ return({'code': 'DIFFERS' if found.total else 'IDLE', 'outcome': found.total ~ ' rows differ from their inputs'}) }}
{% endmacro %}


{% macro rebuilt(plan, reason) %}
    {% set existing, build = load_cached_relation(this), built_in.next_build(plan) %}
    {% if existing and not existing.is_table %}{% do adapter.drop_relation(existing) %}{% endif %}
    {% if config.get('contract').enforced %}{% do get_assert_columns_equivalent(plan.sql) %}{% endif %}
    {% set zero = 'cast(0 as ' ~ built_in.sql_type('integer') ~ ')' %}
    {% set empty_log %}
        create or replace table {{ built_in.change_log(built_in.own_log_name()) }} as
        select *, {{ zero }} as _surplus, {{ zero }} as _version from {{ this }} limit 0
    {% endset %}
    {% do built_in.rebuild_table(plan, [empty_log, built_in.creating_index(plan), built_in.recording(build)]) %}
    {% do persist_docs(this.incorporate(type='table'), model) %}
    {{ return({'code': 'REBUILT', 'outcome': 'rebuilt: ' ~ reason, 'build': build}) }}
{% endmacro %}

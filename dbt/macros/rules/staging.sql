{# A source's staging model: all countries, one row for each key. #}
{% macro staged(name) %}
    {%- set spec = settings().sources[name] -%}
    {%- set key = ['country'] + spec.key -%}
    {{ exact(scope=key, day='_delivered_on') }}
with copies as (
    select * from {{ raw_rows(name) }} as delivered
),

winners as (
    select * from copies
    where true
    qualify row_number() over (partition by {{ quoted(key) }} order by {{ best_copy_first(spec) }}) = 1
)

select
    country,
    {{ quoted(spec.columns | reject('eq', spec.tombstone)) }},
    {% if '_path' in key %}_path, _line,{% endif %}
    _delivered_on
from winners
    {%- if spec.tombstone %}
where not coalesce({{ adapter.quote(spec.tombstone) }}, false)
    {%- endif %}
{% endmacro %}


{# In a log the first copy wins. Otherwise the latest version does, and then the last copy. #}
{% macro best_copy_first(spec) %}
    {% set version = adapter.quote(spec.version) if spec.version else none %}
    {% if spec.shape == 'log' %}
        {{ return((version ~ ' asc nulls last, ' if version else '') ~ '_delivered_on, _path, _line') }}
    {% endif %}
    {% set last_delivered = '_delivered_on desc, _path desc, _line desc' %}
    {% if not version %}
        {{ return(last_delivered) }}
    {% elif not spec.tombstone %}
        {{ return(version ~ ' desc nulls last, ' ~ last_delivered) }}
    {% endif %}

    {# A tombstone with no version of its own counts as made at the end of its delivery day. #}
    {% set untimed = 'coalesce(' ~ adapter.quote(spec.tombstone) ~ ', false) and ' ~ version ~ ' is null' %}
    {% set type = spec.columns[spec.version] %}
    {% if type not in ['timestamp', 'date'] %}
        {{ return('(' ~ untimed ~ ') desc, ' ~ version ~ ' desc nulls last, ' ~ last_delivered) }}
    {% endif %}
    {% set made_at %}
        case
            when {{ untimed }} and _delivered_on = date '{{ settings().undated }}' then {{ 2 ** 62 }}
            when {{ untimed }} then {{ to_micros('cast(_delivered_on as timestamp)') }} + {{ 86400 * 10 ** 6 - 1 }}
            else {{ to_micros('cast(' ~ version ~ ' as timestamp)') }}
        end
    {% endset %}
    {{ return(made_at | trim ~ ' desc nulls last, ' ~ last_delivered) }}
{% endmacro %}


{# Every country's raw rows of a source, in scope. A source that is turned off has none. #}
{% macro raw_rows(name) %}
    {% set spec = settings().sources[name] %}
    {% set types = dict({'country': 'text'}, _path='text', _delivered_on='date', _line='integer', **spec.columns) %}
    {% do types.update(spec.hashes) %}
    {% set selects = [] %}
    {% if not spec.enabled %}
        {% for column, type in types.items() %}
            {% do selects.append('cast(null as ' ~ sql_type(type) ~ ') as ' ~ adapter.quote(column)) %}
        {% endfor %}
        {{ return('(select ' ~ selects | join(', ') ~ ' limit 0)') }}
    {% endif %}
    {% set columns = quoted(types) %}
    {% for country in settings().countries %}
        {% do selects.append('select ' ~ columns ~ ' from ' ~ source('raw', name ~ '_' ~ country)) %}
    {% endfor %}
    {{ return(marked_input('(' ~ selects | join('\nunion all ') ~ ')', 'raw_' ~ name, {})) }}
{% endmacro %}


{% macro quoted(columns) %}
    {% set names = [] %}
    {% for column in columns %}{% do names.append(adapter.quote(column)) %}{% endfor %}
    {{ return(names | join(', ')) }}
{% endmacro %}

{# A source's staging model: all countries, one row for each key. #}
{% macro staged(name) %}
    {%- set spec = built_in.settings().sources[name] -%}
    {%- set key = (['country'] if spec.per_country else []) + spec.key -%}
    {{ built_in.exact(scope=key, day='_delivered_on', deterministic=true) }}
    {%- set carried = built_in.carried_columns(spec) %}
with copies as (
    select * from {{ built_in.raw_rows(name) }} as delivered
    {%- if spec.shape != 'log' and spec.version and spec.tombstone %}
    where true
    qualify {{ built_in.count_where(built_in.removes_earlier_copies(spec)) }} over (
        partition by {{ built_in.quoted(key) }} order by {{ built_in.last_delivered() }} rows between unbounded preceding and 1 preceding
    ) = 0
    {%- endif %}
),

winners as (
    select
        {{ built_in.all_but(carried) if carried else '*' }}
        {%- for column, placeholder in carried.items() %},
        -- A letter in front tells a real null from the placeholder.
        substr(nullif(
            first_value(nullif(coalesce('v' || copies.{{ adapter.quote(column) }}, 'n'), {{ built_in.text('v' ~ placeholder) }}) ignore nulls) over (
                partition by {{ built_in.quoted(key) }} order by {{ built_in.best_copy_first(spec) }}
                rows between current row and unbounded following
            ), 'n'
        ), 2) as {{ adapter.quote(column) }}
        {%- endfor %}
    from copies
    where true
    qualify row_number() over (partition by {{ built_in.quoted(key) }} order by {{ built_in.best_copy_first(spec) }}) = 1
)

select
    {% if spec.per_country %}country,{% endif %}
    {{ built_in.quoted(spec.columns | reject('eq', spec.tombstone)) }},
    {% if '_path' in key %}_path, _line,{% endif %}
    _delivered_on
from winners
    {%- if spec.tombstone %}
where not coalesce({{ adapter.quote(spec.tombstone) }}, false)
    {%- endif %}
{% endmacro %}


{# The columns in which a placeholder stands for the value before, each with its spelling of it. #}
{% macro carried_columns(spec) %}
    {% set columns = {} %}
    {% for name, type in (spec.columns.items() if spec.unchanged and spec.shape != 'log' else []) %}
        {% if type in ['text', 'json'] and name not in spec.key + [spec.version] %}
            {% do columns.update({name: spec.unchanged if type == 'text' else tojson(spec.unchanged)}) %}
        {% endif %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}


{# In a log the first copy wins. Otherwise the latest version does, and then the last copy. #}
{% macro best_copy_first(spec) %}
    {% set version = adapter.quote(spec.version) if spec.version else none %}
    {% if spec.shape == 'log' %}
        {{ return((version ~ ' asc nulls last, ' if version else '') ~ '_delivered_on, _path, _line') }}
    {% endif %}
    {% if not version %}
        {{ return(built_in.last_delivered()) }}
    {% elif not spec.tombstone or spec.columns[spec.version] not in ['timestamp', 'date'] %}
        {{ return(version ~ ' desc nulls last, ' ~ built_in.last_delivered()) }}
    {% endif %}
    {% set made_at %}
        case
            when {{ built_in.removes_earlier_copies(spec) }} then null
            when {{ built_in.is_untimed_tombstone(spec) }}
                then {{ built_in.to_micros('cast(_delivered_on as timestamp)') }} + {{ 86400 * 10 ** 6 - 1 }}
            else {{ built_in.to_micros('cast(' ~ version ~ ' as timestamp)') }}
        end
    {% endset %}
    {{ return(made_at | trim ~ ' desc nulls last, ' ~ built_in.last_delivered()) }}
{% endmacro %}


{% macro last_delivered() %}{{ return('_delivered_on desc, _path desc, _line desc') }}{% endmacro %}


{# It counts as made at the end of its delivery day. Exporters write a time of 0 where they have none. #}
{% macro is_untimed_tombstone(spec) %}
    {% set version, type = adapter.quote(spec.version), spec.columns[spec.version] %}
    {% set early = ' or ' ~ version ~ ' < ' ~ type ~ " '2000-01-01'" if type in ['timestamp', 'date'] else '' %}
    {{ return('(coalesce(' ~ adapter.quote(spec.tombstone) ~ ', false) and (' ~ version ~ ' is null' ~ early ~ '))') }}
{% endmacro %}


{# With no delivery day, or with versions that are no times, such a tombstone has only its place in delivery order. #}
{% macro removes_earlier_copies(spec) %}
    {% set undated = " and _delivered_on = date '" ~ built_in.settings().undated ~ "'" %}
    {{ return(built_in.is_untimed_tombstone(spec) ~ (undated if spec.columns[spec.version] in ['timestamp', 'date'] else '')) }}
{% endmacro %}


{# Every country's raw rows of a source, in scope. A source that is turned off has none. #}
{% macro raw_rows(name) %}
    {% set spec = built_in.settings().sources[name] %}
    {% set types = spec.logged %}
    {% set selects = [] %}
    {% if not spec.enabled %}
        {% for column, type in types.items() %}
            {% do selects.append('cast(null as ' ~ built_in.sql_type(type) ~ ') as ' ~ adapter.quote(column)) %}
        {% endfor %}
        {{ return('(select ' ~ selects | join(', ') ~ ' limit 0)') }}
    {% endif %}
    {% set columns = built_in.quoted(types) %}
    {% for country in spec.countries %}
        {% do selects.append(built_in.for_country(
            country, ('' if loop.first else 'union all ') ~ 'select ' ~ columns ~ ' from ' ~ source('raw', name ~ '_' ~ country)
        )) %}
    {% endfor %}
    {{ return(built_in.marked_input('(' ~ selects | join('\n') ~ ')', 'raw_' ~ name, {})) }}
{% endmacro %}


{% macro quoted_each(columns, alias=none) %}
    {% set names = [] %}
    {% for column in columns %}{% do names.append((alias ~ '.' if alias else '') ~ adapter.quote(column)) %}{% endfor %}
    {{ return(names) }}
{% endmacro %}


{% macro quoted(columns) %}{{ return(built_in.quoted_each(columns) | join(', ')) }}{% endmacro %}


{# The day on which a record was made. Storage by it keeps the changes of young records together. #}
{% macro created_on(name, alias) %}
    {% set is_dated = built_in.settings().sources[name].columns.get('created_at') in ['timestamp', 'date'] %}
    {{ return('cast(' ~ (alias ~ '.created_at' if is_dated else 'null') ~ ' as date)') }}
{% endmacro %}

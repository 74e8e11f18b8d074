{#
    The model with a source's latest truncate in each country. The staging model reads it whole, and so is recomputed
    when it changes. A truncate with no version has only its position, so that a repeat of it changes nothing.
#}
{% macro latest_truncates(name) %}
    {%- set spec = built_in.settings().sources[name] -%}
    {%- set is_truncate = 'coalesce(' ~ adapter.quote(spec.truncate) ~ ', false)' -%}
    {%- set position = adapter.quote(spec.position) if spec.position else 'cast(null as ' ~ built_in.sql_type('text') ~ ')' -%}
    {%- set version = adapter.quote(spec.version) if spec.version else '_delivered_on' -%}
    {{ built_in.exact(scope=['country', '_file'], unique_key=['country'], cluster_by=[], deterministic=true) }}

-- All truncates share one scope. The other rows go by file, so that none of history is read for them.
select
    country,
    _file,
    {{ position }} as _truncate_position,
    {{ version }} as _truncate_version
    {%- for column in ['_delivered_on', '_path', '_line'] %},
    case when {{ version }} is not null then {{ column }} end as _truncate{{ column }}
    {%- endfor %}
from {{ built_in.raw_rows(name, {'_file': "case when " ~ is_truncate ~ " then '' else _path end"}) }} as delivered
where {{ is_truncate }}
qualify row_number() over (
    partition by country order by {{ position ~ ' desc nulls last, ' if spec.position }}{{ version }} desc nulls last, {{ built_in.last_delivered(spec) }}
) = 1
{% endmacro %}


{# Whether a raw row comes before the truncate beside it: by position, else by version, else as delivered. #}
{% macro is_before_truncate(spec) -%}
    coalesce(case
        {%- if spec.position %}
        when {{ adapter.quote(spec.position) }} is not null and _truncate_position is not null
            then {{ adapter.quote(spec.position) }} < _truncate_position
        {%- endif %}
        {%- if spec.version %}
        when {{ adapter.quote(spec.version) }} != _truncate_version then {{ adapter.quote(spec.version) }} < _truncate_version
        {%- endif %}
        when _delivered_on != _truncate_delivered_on then _delivered_on < _truncate_delivered_on
        when _path != _truncate_path then _path < _truncate_path
        else _line < _truncate_line
    end, false)
{%- endmacro %}

{#
    One row for each key and file, and each currency in it, with the sums of the source's `add_up` columns.
    `_file_sum` is what that file says of the key, by which two files are compared.
#}
{% macro added_parts(spec, key, rows) -%}
    {%- set of_file = 'partition by ' ~ built_in.quoted(key) ~ ', _path' -%}
    {%- set of_currency = of_file ~ (', upper(currency)' if spec.columns.get('currency') == 'text' else '') -%}
    {%- set is_deleted = 'coalesce(' ~ adapter.quote(spec.tombstone) ~ ', false)' if spec.tombstone else 'false' -%}
    select
        {{ built_in.all_but(spec.add_up) }},
        {%- for column in spec.add_up %}
        {%- set part = 'case when not ' ~ is_deleted ~ ' then part.' ~ adapter.quote(column) ~ ' end' %}
        cast(sum({{ part }}) over ({{ of_currency }}) as {{ built_in.sql_type(spec.columns[column]) }})
            as {{ adapter.quote(column) }}{{ ',' if not loop.last or loop.first }}
        {%- if loop.first %}
        sum({{ part }}) over ({{ of_file }}) as _file_sum{{ ',' if not loop.last }}
        {%- endif %}
        {%- endfor %}
    from {{ rows }} as part
    where true
    qualify row_number() over ({{ of_currency }} order by {{ is_deleted ~ ', ' if spec.tombstone }}_line desc) = 1
{%- endmacro %}

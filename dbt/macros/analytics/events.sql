{#
    Those `columns` of the enriched `events`, with their session's id and the `carried` columns of its row in `starts`.
    Each session's first event is there whatever the `condition`. It sorts once, however many sessions a visitor has.
#}
{% macro in_sessions(events, starts, columns, carried=[], condition='true') -%}
    {%- set visit = built_in.quoted_each(built_in.session_scope('event_date'), 'visited') | join(', ') -%}
    select
        {{ built_in.quoted_each(['country', 'visitor_id', 'event_date', 'event_at', 'message_id'] + columns, 'visited') | join(', ') }}
        {%- for column in ['session_id'] + carried %},
        last_value(started.{{ column }} ignore nulls) over (
            partition by {{ visit }} order by visited.event_at, visited.message_id
            rows between unbounded preceding and current row
        ) as {{ column }}
        {%- endfor %}
    from {{ events }} as visited
    left join {{ starts }} as started
        on
            visited.country = started.country
            and visited.event_date = started.session_date
            and visited.message_id = started.first_message_id
    where started.session_id is not null or {{ condition }}
{%- endmacro %}


{# With the visit in the partition, a filter on its day passes through the window. #}
{% macro per_session() %}
    {{ return('partition by ' ~ built_in.session_scope('event_date') | join(', ') ~ ', session_id') }}
{% endmacro %}


{# Each raw event's place and properties, under the first name for them that its vendor uses. #}
{% macro raw_properties() -%}
    {%- set found = [] -%}
    {%- for name in ['properties', 'event_properties', 'event_params', 'unstruct_event'] -%}
        {%- do found.append(adapter.dispatch('built_in_json_field', 'built_in')('_raw', built_in.text('$.' ~ name))) -%}
    {%- endfor -%}
    {%- for country in built_in.settings().countries %}
    {{ 'union all' if not loop.first }}
    select country, _delivered_on, _path, _line, coalesce({{ found | join(', ') }}) as properties
    from {{ source('raw', 'events_' ~ country) }}
    {%- endfor %}
{%- endmacro %}

{% macro duckdb__built_in_json_field(document, path) %}
    {{ return('json_extract(' ~ document ~ ', ' ~ path ~ ')') }}
{% endmacro %}

{% macro bigquery__built_in_json_field(document, path) %}
    {{ return('json_query(' ~ document ~ ', ' ~ path ~ ')') }}
{% endmacro %}


{# For each funnel, what an enriched event must meet at each step. A last step of `purchase` is no event. #}
{% macro funnel_conditions() %}
    {% set counts, funnels = built_in.session_counts(), {} %}
    {% for name, steps in built_in.analytics().funnels.items() %}
        {% do funnels.update({name: []}) %}
        {% for step in (steps[:-1] if steps[-1] == 'purchase' else steps) %}
            {% do funnels[name].append(counts.get(step ~ '_page_views') or counts[step ~ '_count']) %}
        {% endfor %}
    {% endfor %}
    {{ return(funnels) }}
{% endmacro %}

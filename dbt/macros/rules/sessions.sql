{# The day in the row's country. #}
{% macro local_date(time) -%}
    case country
    {%- for country, zone in built_in.settings().countries.items() %}
        {{ built_in.for_country(country, 'when ' ~ built_in.text(country) ~ ' then ' ~ built_in.date_in_zone(time, zone)) }}
    {%- endfor %}
    end
{%- endmacro %}


{# What a session cannot reach beyond: a visitor's day or, with no midnight rule, the visitor. #}
{% macro session_scope(day='session_date') %}
    {{ return(['country', 'visitor_id'] + ([day] if built_in.settings().sessions.split_at_midnight else [])) }}
{% endmacro %}


{% macro in_visit_order() %}
    {{ return('partition by ' ~ built_in.session_scope('event_date') | join(', ') ~ ' order by event_at, message_id') }}
{% endmacro %}


{# All that a visitor's history is read by. Among a billion visitors, two share one with a chance of 1 in 10^11. #}
{% macro visitor_key() %}{{ return(built_in.short_md5("country || ':' || visitor_id")) }}{% endmacro %}


{% macro session_id() %}{{ return(built_in.md5_hex("country || ':' || first_message_id")) }}{% endmacro %}


{# What `last_non_direct` takes from an earlier session. #}
{% macro carried_origin() %}
    {% set columns = ['channel', 'campaign_source', 'campaign_medium', 'campaign_name', 'campaign_term', 'campaign_content'] %}
    {{ return(columns if built_in.settings().sessions.attribution == 'last_non_direct' else []) }}
{% endmacro %}


{# The counts that each session has, as column name and condition on an enriched event. #}
{% macro session_counts() %}
    {% set counts = {} %}
    {% for name in built_in.settings().sessions.page_types %}
        {% do counts.update({name ~ '_page_views': 'page_type = ' ~ built_in.text(name)}) %}
    {% endfor %}
    {% for name, events in built_in.settings().sessions.activities.items() %}
        {% do counts.update({name ~ '_count': built_in.is_one_of(built_in.lowered('event_name'), events)}) %}
    {% endfor %}
    {{ return(counts) }}
{% endmacro %}


{% macro count_where(condition) %}
    {{ return('count(case when ' ~ condition ~ ' then 1 end)') }}
{% endmacro %}


{# An event's time, from the raw columns. Sums are in microseconds, so a wild clock cannot overflow them. #}
{% macro event_time() -%}
    {%- set received = built_in.to_micros('received_at') -%}
    {%- set original = built_in.to_micros('original_timestamp') -%}
    {%- set corrected = received ~ ' - (' ~ built_in.to_micros('sent_at') ~ ' - ' ~ original ~ ')' -%}
    {%- set claimed = 'coalesce(' ~ [built_in.to_micros(adapter.quote('timestamp')), corrected, original, received] | join(', ') ~ ')' -%}
    {%- set year_2000, one_day = 946684800 * 10 ** 6, 86400 * 10 ** 6 -%}
    case
        when {{ claimed }} < {{ year_2000 }} or {{ claimed }} > {{ received }} + {{ one_day }}
            then coalesce(received_at, {{ built_in.from_micros(claimed) }})
        else {{ built_in.from_micros(claimed) }}
    end
{%- endmacro %}

{{ exact(scope=['visitor_key', 'session_date'], day='session_date', cluster_by=[], deterministic=true) }}

{%- set per_day = 'partition by visitor_key, session_date' %}

with visits as (
    select
        visitor_key,
        session_date,
        true as is_session,
        last_user_id,
        last_user_at,
        {%- for column in carried_origin() %}
        {{ column }},
        {%- endfor %}
        {%- if carried_origin() %}
        row_number() over ({{ per_day }} order by started_at, first_message_id) as place,
        {%- endif %}
        last_user_message_id
    from {{ in_scope(ref('int_session_activity')) }} as activity
    union all
    select
        visitor_key,
        event_date as session_date,
        false as is_session,
        user_id as last_user_id,
        event_at as last_user_at,
        {%- for column in carried_origin() %}
        null as {{ column }},
        {%- endfor %}
        {%- if carried_origin() %}
        null as place,
        {%- endif %}
        message_id as last_user_message_id
    from {{ in_scope(ref('int_background_logins'), session_date='event_date') }} as logins
),

ordered as (
    select
        *,
        row_number() over ({{ per_day }} order by last_user_at, last_user_message_id) as login_place
    from visits
)

select
    visitor_key,
    session_date,
    -- Most days have one, and a null costs nothing to read.
    nullif({{ count_where('is_session') }} - 1, 0) as further_sessions,
    {%- for column in carried_origin() %}
    {{ last_text(column, 'place', "channel != 'Direct'") }} as {{ column }},
    {%- endfor %}
    {%- if not settings().sessions.split_at_midnight %}
    -- A session's login can then lie on a later day than the session, so days do not order logins.
    max(last_user_at) as last_user_at,
    {{ last_text('last_user_message_id', 'login_place', 'last_user_id is not null') }} as last_user_message_id,
    {%- endif %}
    {{ last_text('last_user_id', 'login_place', 'last_user_id is not null') }} as last_user_id,
    {{ count_where('last_user_id is null') }} > 0 as lacks_user
from ordered
group by visitor_key, session_date

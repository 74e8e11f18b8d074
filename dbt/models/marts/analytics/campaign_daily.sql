{%- set campaign = 'campaign_source, campaign_medium, campaign_name' %}
{{ exact(
    scope=['country', 'day'],
    unique_key=['country', 'day', 'channel'] + campaign.split(', '),
    day='day',
    deterministic=true,
) }}

{%- set models = attribution_weights() | list %}

-- The linter misjudges the indent of a loop that ends a select list.
-- noqa: disable=LT02
with spent as (
    select
        *,
        {{ site_of('campaign_source') }} as site
    from {{ in_scope(ref('int_amounts')) }} as amounts
    where transaction_id is null
),

parts as (
    select
        country,
        day,
        channel,
        {{ campaign }},
        0 as sessions,
        0 as spend
        {%- for name in models %},
        {{ name }} as {{ name }}_purchases,
        {{ name }}_revenue
    {%- endfor %}
    from {{ in_scope(ref('attribution')) }} as touches
    union all
    select
        country,
        session_date as day,
        channel,
        {{ campaign }},
        count(*) as sessions,
        0 as spend
        {%- for name in models %},
        0 as {{ name }}_purchases,
        0 as {{ name }}_revenue
    {%- endfor %}
    from {{ in_scope(ref('sessions'), day='session_date') }} as all_sessions
    where not is_bot
    group by country, session_date, channel, {{ campaign }}
    union all
    select
        country,
        day,
        {{ channel_of('campaign_source', 'campaign_medium', 'campaign_name', 'site') }} as channel,
        {{ campaign }},
        0 as sessions,
        spend
        {%- for name in models %},
        0 as {{ name }}_purchases,
        0 as {{ name }}_revenue
    {%- endfor %}
    from spent
)

select
    country,
    day,
    channel,
    {{ campaign }},
    {{ as_integer('sum(sessions)') }} as sessions,
    {{ whole_sum('spend') }} as spend
    {%- for name in models %},
    sum({{ name }}_purchases) as {{ name }}_purchases,
    {{ whole_sum(name ~ '_revenue') }} as {{ name }}_revenue
{%- endfor %}
from parts
group by country, day, channel, {{ campaign }}

{{ exact(
    scope=['country', 'message_id', 'event_date'],
    unique_key=['country', 'message_id'],
    day='event_date',
    cluster_by=['country', 'visitor_id'],
    deterministic=true,
) }}

{%- set rules = settings().sessions %}

with events as (
    select * from {{ in_scope(ref('stg_events')) }} as staged
    where visitor_id is not null and coalesce(context_active, true)
),

-- Few events have an agent of their own, so each is read once.
distinct_agents as (
    select distinct user_agent from {{ in_scope(ref('stg_events')) }} as staged
),

agents as (
    select
        user_agent,
        {{ device_of('user_agent') }} as device_type,
        {{ is_crawler('user_agent') }} as is_crawler
    from distinct_agents
),

parsed as (
    select
        *,
        coalesce(type in ('page', 'screen'), false) as is_page_view,
        coalesce(platform in ('ios', 'android', 'app') or type = 'screen', false) as is_app,
        coalesce(page_path, {{ url_path('page_url') }}, case when type = 'screen' then screen_name end) as path,
        {{ url_host('referrer') }} as referrer_host,
        {{ matches('page_url', '(?i)utm_') }} as _has_tags,
        {%- for part in ['source', 'medium', 'name'] %}
        {{ campaign_text('campaign_' ~ part) }} as context_{{ part }},
        {%- endfor %}
        case when referrer is not null then {{ url_host('page_url') }} end as page_host
    from events
),

-- Most tagged URLs come with their campaign in the context, and need not be searched.
searched as (
    select
        *,
        {%- for part in ['term', 'content'] %}
        case when _has_tags then {{ encoded_parameter('page_url', 'utm_' ~ part) }} end as _encoded_{{ part }},
        {%- endfor %}
        {%- for part, parameter in [('source', 'utm_source'), ('medium', 'utm_medium'), ('name', 'utm_campaign')] %}
        case
            when coalesce(context_source, context_medium, context_name) is null and _has_tags
                then {{ encoded_parameter('page_url', parameter) }}
        end as _encoded_{{ part }},
        {%- endfor %}
        case when page_url like '%=%' then {{ click_id_in('page_url') }} end as _click_id
    from parsed
),

tagged as (
    select
        {%- for part in ['source', 'medium', 'name', 'term', 'content'] %}
        {{ campaign_text('_encoded_' ~ part) }} as _utm_{{ part }},
        {%- endfor %}
        *
    from searched
),

campaigns as (
    select
        *,
        {%- for part in ['source', 'medium', 'name'] %}
        case
            when coalesce(context_source, context_medium, context_name) is not null then context_{{ part }}
            when coalesce(_utm_source, _utm_medium, _utm_name) is not null then _utm_{{ part }}
            {%- for name, campaign in rules.click_ids.items() if part in campaign %}
            when _click_id = {{ text(name) }} then {{ text(campaign[part]) }}
            {%- endfor %}
        end as chosen_{{ part }},
        {%- endfor %}
        coalesce(context_source, context_medium, context_name, _utm_source, _utm_medium, _utm_name, _click_id) is null
        and {{ is_outside('referrer_host', 'page_host') }} as is_referred
    from tagged
),

referred as (
    select
        *,
        case when is_referred then referrer_host else chosen_source end as origin_source,
        case when is_referred then 'referral' else chosen_medium end as origin_medium
    from campaigns
),

origins as (
    select
        *,
        {{ site_of('origin_source') }} as _site
    from referred
)

select
    origins.country,
    origins.message_id,
    origins._message_hash,
    origins.event_date,
    origins.event_at,
    origins.visitor_id,
    origins.user_id,
    origins.event as event_name,
    origins.order_id,
    origins.is_page_view,
    origins.path as page_path,
    origins.referrer_host,
    origins.chosen_source as campaign_source,
    origins.chosen_medium as campaign_medium,
    origins.chosen_name as campaign_name,
    {%- for part in ['term', 'content'] %}
    coalesce({{ campaign_text('origins.campaign_' ~ part) }}, origins._utm_{{ part }}) as campaign_{{ part }},
    {%- endfor %}
    {%- for column in rules.pass_through %}
    origins.{{ adapter.quote(column) }},
    {%- endfor %}
    case
        when not origins.is_page_view or origins.path is null then null
        {%- for name, pattern in rules.page_types.items() %}
        when {{ matches('origins.path', pattern) }} then {{ text(name) }}
        {%- endfor %}
        else 'other'
    end as page_type,
    coalesce(origins.platform, case when origins.is_app then 'app' else 'web' end) as platform,
    coalesce(
        agents.device_type,
        case when origins.device_category in ('desktop', 'mobile', 'tablet') then origins.device_category end,
        case when origins.is_app then 'mobile' else 'unknown' end
    ) as device_type,
    -- Apps send their HTTP library's name, which the crawler list holds.
    coalesce(agents.is_crawler, false) and not origins.is_app as is_bot,
    {{ channel_of('origins.origin_source', 'origins.origin_medium', 'origins.chosen_name', 'origins._site') }}
        as channel
from origins
left join agents on origins.user_agent = agents.user_agent

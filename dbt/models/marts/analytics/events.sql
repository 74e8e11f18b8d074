{{ config(materialized='view', meta={'publish': false}) }}

{%- set enriched = [
    'is_page_view', 'page_path', 'page_type', 'referrer_host', 'campaign_source', 'campaign_medium', 'campaign_name',
    'campaign_term', 'campaign_content', 'channel', 'platform', 'device_type', 'is_bot',
] %}
{%- set source_spec = settings().sources.events %}
{%- set reads_raw = source_spec.enabled and 'properties' not in source_spec.columns %}

with placed as (
    {{ in_sessions(ref('int_events_enriched'), ref('int_session_activity'), enriched) }}
),

numbered as (
    select
        *,
        row_number() over ({{ per_session() }} order by event_at, message_id) as event_number
    from placed
)
{%- if reads_raw %},

delivered as (
    {{ raw_properties() }}
)
{%- endif %}

select
    staged.country,
    staged.message_id,
    staged.event_date,
    staged.event_at,
    staged.visitor_id,
    staged.user_id,
    numbered.session_id,
    numbered.event_number,
    staged.type as event_type,
    staged.event as event_name,
    staged.order_id,
    {%- for column in enriched %}
    numbered.{{ column }},
    {%- endfor %}
    {%- for column in analytics().passed_to_events %}
    staged.{{ adapter.quote(column) }},
    {%- endfor %}
    {%- if reads_raw %}
    delivered.properties,
    {%- elif source_spec.enabled %}
    staged.properties,
    {%- else %}
    cast(null as {{ sql_type('json') }}) as properties,
    {%- endif %}
    staged._delivered_on as delivered_on
from {{ ref('stg_events') }} as staged
left join numbered
    on
        staged.country = numbered.country
        and staged.event_date = numbered.event_date
        and staged.message_id = numbered.message_id
{%- if reads_raw %}
left join delivered
    on
        staged.country = delivered.country
        and staged._delivered_on = delivered._delivered_on
        and staged._path = delivered._path
        and staged._line = delivered._line
{%- endif %}

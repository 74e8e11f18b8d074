-- Only a project whose own source named ad_spend does not fit has this check.
-- depends_on: {{ ref('campaign_daily') }}
{{ config(severity='warn', meta={'show_rows': true}) }}

select
    'campaign_daily has no spend: ad_spend must be per country, with the columns date, source, medium, campaign, '
    || 'amount (decimal) and currency' as problem

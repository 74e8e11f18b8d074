{# The kind of site that a lower-case source is: by the list, else by its brand. #}
{% macro site_of(source) -%}
    case
        when {{ source }} is null then null
        {%- for kind, sites in built_in.listed_sites().items() %}
        when {{ built_in.is_one_of('regexp_replace(' ~ source ~ ", '^www[.]', '')", sites) }} then '{{ kind }}'
        {%- endfor %}
        when {{ built_in.is_site(source, [
            'google', 'bing', 'yahoo', 'duckduckgo', 'baidu', 'yandex', 'naver', 'daum', 'ecosia', 'ask', 'aol',
            'brave', 'qwant', 'startpage', 'sogou', 'seznam', 'coccoc',
        ], subdomains='(www|m|search|[a-z]{2})', hosts=['com.google.android.googlequicksearchbox']) }} then 'search'
        when {{ built_in.is_site(source, [
            'facebook', 'fb', 'instagram', 'ig', 'twitter', 'linkedin', 'pinterest', 'reddit', 'tiktok', 'snapchat',
            'threads', 'whatsapp', 'messenger', 'line', 'kakao', 'wechat', 'weibo', 'zalo', 'quora', 'tumblr', 'vk',
        ], hosts=['t.co', 'x.com', 'lnkd.in']) }} then 'social'
        when {{ built_in.is_site(source, [
            'youtube', 'vimeo', 'twitch', 'dailymotion', 'netflix', 'bilibili',
        ], hosts=['youtu.be']) }} then 'video'
        when {{ built_in.is_site(source, [
            'amazon', 'ebay', 'etsy', 'alibaba', 'shopify', 'walmart', 'mercadolibre',
        ], hosts=['shopping.google.com']) }} then 'shopping'
    end
{%- endmacro %}


{# The configured rules, then GA4's default channel group in GA4's order. The arguments are lower-case. #}
{% macro channel_of(source, medium, name, site) -%}
    {%- set search, social, video = site ~ " = 'search'", site ~ " = 'social'", site ~ " = 'video'" -%}
    {%- set shopping = '(' ~ site ~ " = 'shopping' or " ~ built_in.matches(name, '([^a-df-z]|^)shop|shopping') ~ ')' -%}
    {%- set paid = built_in.matches(medium, '^(.*cp.*|ppc|retargeting|paid.*)$') -%}
    {%- set email = ['email', 'e-mail', 'e_mail', 'e mail'] -%}
    case
        {%- for rule in built_in.settings().sessions.channels %}
        when true
            {%- for part, value in [('source', source), ('medium', medium), ('campaign', name)] if part in rule %}
            and {{ built_in.matches(value, rule[part]) }}
            {%- endfor %}
            then {{ built_in.text(rule.channel) }}
        {%- endfor %}
        when coalesce({{ source }}, {{ medium }}, {{ name }}) is null then 'Direct'
        when {{ source }} = '(direct)' and coalesce({{ medium }}, '(none)') in ('(none)', '(not set)') then 'Direct'
        when {{ name }} like '%cross-network%' then 'Cross-network'
        when {{ paid }} and {{ shopping }} then 'Paid Shopping'
        when {{ paid }} and {{ search }} then 'Paid Search'
        when {{ paid }} and {{ social }} then 'Paid Social'
        when {{ paid }} and {{ video }} then 'Paid Video'
        when {{ built_in.is_one_of(medium, ['display', 'banner', 'expandable', 'interstitial', 'cpm']) }} then 'Display'
        when {{ paid }} then 'Paid Other'
        when {{ medium }} = 'ai-assistant' or ({{ site }} = 'ai' and coalesce({{ medium }}, 'referral') = 'referral')
            then 'AI Assistant'
        when {{ shopping }} then 'Organic Shopping'
        when {{ social }} or {{ built_in.matches(medium, '^(sm|social([- ](network|media))?)$') }} then 'Organic Social'
        when {{ video }} or {{ medium }} like '%video%' then 'Organic Video'
        when {{ search }} or {{ medium }} = 'organic' then 'Organic Search'
        when {{ built_in.is_one_of(medium, ['referral', 'app', 'link']) }} then 'Referral'
        when {{ built_in.is_one_of(source, email) }} or {{ built_in.is_one_of(medium, email) }} then 'Email'
        when {{ medium }} = 'affiliate' then 'Affiliates'
        when {{ medium }} = 'audio' then 'Audio'
        when {{ source }} = 'sms' or {{ medium }} = 'sms' then 'SMS'
        when {{ source }} = 'firebase' or {{ built_in.matches(medium, 'push$|mobile|notification') }}
            then 'Mobile Push Notifications'
        else 'Unassigned'
    end
{%- endmacro %}


{# A brand's bare name or its host under any top-level domain, or one of `hosts` exactly. #}
{% macro is_site(source, brands, hosts, subdomains='[a-z0-9-]+') %}
    {% set pattern = '^(' ~ subdomains ~ '\\.)*(' ~ brands | join('|') ~ ')(\\.[a-z]{2,3}){0,2}$' %}
    {{ return('(' ~ built_in.matches(source, pattern) ~ ' or ' ~ built_in.is_one_of(source, hosts) ~ ')') }}
{% endmacro %}

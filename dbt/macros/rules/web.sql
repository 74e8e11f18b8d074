{% macro tidied(value) %}
    {{ return('nullif(' ~ built_in.lowered(built_in.trimmed(value)) ~ ", '')") }}
{% endmacro %}


{% macro url_host(url) %}
    {{ return(built_in.lowered(built_in.captured(url, '^(?:[A-Za-z][A-Za-z0-9+.-]*:)?//(?:[^/?#@]*@)?([^/?#:]*)'))) }}
{% endmacro %}


{% macro url_path(url) -%}
    case when {{ url }} is not null then
        coalesce({{ built_in.captured(url, '^(?:(?:[A-Za-z][A-Za-z0-9+.-]*:)?//[^/?#]*|[^/?#]*)([^?#]*)') }}, '/')
    end
{%- endmacro %}


{# What comes before a parameter's name: in the query or, failing that, after the #. #}
{% macro before_parameter() %}
    {{ return('^[^?#]*(?:\\?(?:[^#]*?&)??|(?:\\?[^#]*)?#(?:.*?[?&])??)') }}
{% endmacro %}


{# The name of the URL's first click id that has a value. #}
{% macro click_id_in(url) %}
    {% set names = '(' ~ built_in.settings().sessions.click_ids | join('|') | replace('.', '[.]') ~ ')=[^&#]' %}
    {% set found = 'case when ' ~ built_in.matches(url, names) ~ ' then ' ~ built_in.captured(url, built_in.before_parameter() ~ names) ~ ' end' %}
    {{ return(found if built_in.settings().sessions.click_ids else 'cast(null as ' ~ built_in.sql_type('text') ~ ')') }}
{% endmacro %}


{# Its name may be in any case. The value is still percent-encoded. #}
{% macro encoded_parameter(url, name) %}
    {{ return('replace(' ~ built_in.captured(url, built_in.before_parameter() ~ '(?i:' ~ name ~ ')=([^&#]*)') ~ ", '+', ' ')") }}
{% endmacro %}


{% macro url_parameter(url, name) %}{{ return(built_in.tidied(built_in.url_decoded(built_in.encoded_parameter(url, name)))) }}{% endmacro %}


{#
    One spelling for a campaign's source, medium or name, in sessions and in spend: decoded (each redirect may
    encode it again), in lower case, with single plain spaces and joined accents. A written-out null is null.
#}
{% macro campaign_text(value) %}
    {% set encoded_once = built_in.all_replaced(value, '%(?:25)+([0-9A-Fa-f]{2})', '%\\1') %}
    {% set decoded = 'case when strpos(' ~ value ~ ", '%') > 0 then " ~ built_in.url_decoded(encoded_once) ~ ' else ' ~ value ~ ' end' %}
    {% set spaced = built_in.all_replaced(built_in.lowered(built_in.composed(decoded)), '[\\s\\p{Z}\\x{200b}\\x{feff}]+', ' ') %}
    {{ return('nullif(' ~ built_in.all_replaced(spaced, '^ ?(?:null|undefined|\\(not set\\)) ?$|^ | $', '') ~ ", '')") }}
{% endmacro %}


{# Whether a referrer is another site: not the page's own, a subdomain either way, or a configured one. #}
{% macro is_outside(referrer_host, page_host) -%}
    {%- set referrer = "'.' || " ~ built_in.captured(referrer_host, '^(?:www\\.)?(.*)') -%}
    {%- set page = "'.' || " ~ built_in.captured(page_host, '^(?:www\\.)?(.*)') -%}
    case
        when {{ referrer_host }} is null or {{ referrer_host }} = {{ page_host }} then false
        when ends_with({{ referrer }}, {{ page }}) or ends_with({{ page }}, {{ referrer }}) then false
        {%- for domain in built_in.settings().sessions.inside_domains %}
        when ends_with('.' || {{ referrer_host }}, {{ built_in.text('.' ~ domain) }}) then false
        {%- endfor %}
        else true
    end
{%- endmacro %}


{% macro device_of(agent) -%}
    case
        when {{ built_in.matches(agent, '(?i)ipad|tablet\\b($|[^ ]| [^p])|kindle|silk/|playbook') }} then 'tablet'
        when {{ built_in.matches(agent, '(?i)mobi|iphone|ipod|windows phone|opera mini|blackberry|dalvik') }} then 'mobile'
        {#- Android browsers say Mobile on phones and leave it out on tablets. #}
        when {{ built_in.matches(agent, '(?i)android') }} then 'tablet'
        when {{ built_in.matches(agent, '(?i)windows nt|macintosh|x11|cros ') }} then 'desktop'
    end
{%- endmacro %}


{# It is on the list of crawlers, or calls itself one. Cubot and the others make phones. #}
{% macro is_crawler(agent) -%}
    ({% for pattern in built_in.crawler_patterns() %}{{ built_in.matches(agent, pattern) }} or {% endfor -%}
    ({{ built_in.matches(agent, '(?i)bots?\\b|crawl|spider') }} and not {{ built_in.matches(agent, '(?i)cubot|\\b(power|id|m) ?bot\\b') }}))
{%- endmacro %}

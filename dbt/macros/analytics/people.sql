{# All that a person's history is read by, like a visitor's. #}
{% macro person_key() %}{{ return(short_md5("country || ':' || person_id")) }}{% endmacro %}

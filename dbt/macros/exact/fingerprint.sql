{#
    Words that stand for a model's code: one for what all countries share, and one for each country's own SQL.
    A model is rebuilt when a word of its last build is gone. So a new country is a change of data, not of code.
#}
{% macro fingerprint(sql, inputs, others) %}
    {% set sql, own, builds = built_in.portable_sql(sql), {}, built_in.bookkeeping().builds %}
    {# Only there is a row's country sure to be one that was loaded. #}
    {% if model.package_name == 'built_in' %}
        {% set mark = '(?s)\\s*/\\*<country (\\S+)\\*/(?:union all )?(.*?)/\\*country>\\*/' %}
        {% for country, piece in modules.re.findall(mark, sql) %}
            {% do own.setdefault(country, []).append(piece) %}
        {% endfor %}
        {% set sql = modules.re.sub(mark, '', sql) %}
        {# Plain dbt may run on old settings after a new country's load. It passes over rows that no log will hold again. #}
        {% for name in inputs if name.startswith('raw_') and name in builds %}
            {% for country in builds[name].fingerprint.split()[1:] %}{% do own.setdefault(country, []) %}{% endfor %}
        {% endfor %}
    {% endif %}
    {% set words = [local_md5(tojson([sql, others], sort_keys=true))] %}
    {% for country, pieces in own | dictsort %}{% do words.append(country ~ '=' ~ local_md5(tojson(pieces))[:12]) %}{% endfor %}
    {{ return(words | join(' ')) }}
{% endmacro %}


{# Marks SQL that bears only on the rows of one country. #}
{% macro for_country(country, sql) %}{{ return('/*<country ' ~ country ~ '*/' ~ sql ~ '/*country>*/') }}{% endmacro %}


{# A table built aside is swapped in with its fingerprint, so that must not name where it was built. #}
{% macro portable_sql(sql) %}
    {{ return(sql if target.type == 'duckdb' else sql.replace(built_in.schema_prefix(), '')) }}
{% endmacro %}

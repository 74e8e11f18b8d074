{# The columns are never null and together are unique. #}
{% test unique_key(model, columns, found_by=none) %}
select {{ built_in.quoted(columns) }}, count(*) as copies
from {{ built_in.unchecked_keys(model, columns, found_by) }} as checked
group by {{ built_in.quoted(columns) }}
having count(*) > 1{% for column in columns %} or {{ adapter.quote(column) }} is null{% endfor %}
{% endtest %}

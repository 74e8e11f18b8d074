{# The columns are never null and together are unique. #}
{% test unique_key(model, columns, found_by=none) %}
select {{ quoted(columns) }}, count(*) as copies
from {{ unchecked_keys(model, columns, found_by) }} as checked
group by {{ quoted(columns) }}
having count(*) > 1{% for column in columns %} or {{ adapter.quote(column) }} is null{% endfor %}
{% endtest %}

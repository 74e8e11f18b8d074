{# Lists the statuses that headrace.yaml does not know. They keep a session open. #}
{% test known_statuses(model) %}
{%- set rules = built_in.settings().transactions %}
select status, count(*) as transactions
from {{ model }}
where status is not null and not ({{ built_in.is_one_of('status', rules.purchased + rules.closed + rules.open) }})
group by status
{% endtest %}

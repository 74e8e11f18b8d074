{# Counts the refunds that cannot be taken off a purchase. #}
{% test refunds_apply(model) %}
select refund_problem, count(*) as transactions
from {{ model }}
where refund_problem is not null
group by refund_problem
{% endtest %}

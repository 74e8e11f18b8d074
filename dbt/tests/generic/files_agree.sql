{# Lists the files of one delivery day that give different sums for a key. The later one counts. #}
{% test files_agree(model) %}
select _path as counted_file, _overruled_path as overruled_file, count(*) as differences
from {{ model }}
where _overruled_path is not null
group by 1, 2
{% endtest %}

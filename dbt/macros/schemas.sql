{# dbt uses this for the package's own models. One that stands for a team's dbt source is in that source's schema. #}
{% macro generate_schema_name(custom_schema_name, node) -%}
    {{ node.config.meta.get('source_schema') or built_in.schema_by_folder(none, node) }}
{%- endmacro %}


{# These two keep a team's macros of the same names away from the package's models. #}
{% macro generate_alias_name(custom_alias_name, node) -%}{{ custom_alias_name or node.name }}{%- endmacro %}

{% macro generate_database_name(custom_database_name, node) -%}{{ target.database }}{%- endmacro %}


{# A model's top folder names its schema, unless the model sets one. #}
{% macro schema_by_folder(custom_schema_name, node) %}
    {% set folder = node.fqn[1] if node.fqn | length > 2 else none %}
    {% set layer = folder if folder in ['staging', 'intermediate'] else 'marts' %}
    {{ return(built_in.layer_schema(custom_schema_name | trim if custom_schema_name else layer)) }}
{% endmacro %}


{# The profile's schema is that of the marts: `marts` on DuckDB, and `<prefix>_<environment>_marts` on BigQuery. #}
{% macro is_headrace_target() %}
    {{ return(target.schema == 'marts' or target.schema.endswith('_marts')) }}
{% endmacro %}


{% macro schema_prefix() %}{{ return(target.schema.removesuffix('marts')) }}{% endmacro %}


{% macro layer_schema(layer) %}{{ return(built_in.schema_prefix() ~ layer) }}{% endmacro %}


{# A table's name in `raw._builds` and in the names of its log and index. `Model.log_name` must agree with it. #}
{% macro log_name(schema, table) %}
    {% set layer = schema.removeprefix(built_in.schema_prefix()) %}
    {% set is_plain = layer in ['staging', 'intermediate', 'marts'] and not table.startswith('raw_') %}
    {{ return(table if is_plain else ('_' if layer.startswith('raw') else '') ~ layer ~ '__' ~ table) }}
{% endmacro %}


{% macro own_log_name() %}{{ return(built_in.log_name(this.schema, this.identifier)) }}{% endmacro %}

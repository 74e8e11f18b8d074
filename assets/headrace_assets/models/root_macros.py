"""The macros that Headrace generates in the team's own macro folder, since dbt takes them only from there."""

from collections.abc import Mapping

from headrace_assets.models.generated import source_model_name
from headrace_assets.models.macro_settings import as_jinja
from headrace_assets.models.team_project import SourceTable, TeamProject

# The manual documents these, so they are there under their bare names too.
_DOCUMENTED = (
    *("exact", "in_scope", "in_scope_by", "in_window"),
    *("as_of", "period_of", "monday_of", "days_between"),
)
_BARE_NAME = "{% macro NAME() %}{{ return(built_in.NAME(*varargs, **kwargs)) }}{% endmacro %}"
_UNIQUE_KEY = """\
{% test unique_key(model, columns, found_by=none) %}
{{ built_in.test_unique_key(model, columns, found_by) }}
{% endtest %}"""
_TEST_MATERIALIZATION = """\
{% materialization test, adapter='bigquery' %}
    {{ return(built_in.test_unless_checked()) }}
{% endmaterialization %}"""
_SCHEMA_BY_FOLDER = """\
{% macro generate_schema_name(custom_schema_name, node) -%}
    {{ built_in.schema_by_folder(custom_schema_name, node) }}
{%- endmacro %}"""
_SOURCE = """\
{# A model that reads a source which Headrace fills waits for the model that fills it. #}
{% macro source(source_name, table_name) %}
    {% set filler = FILLERS.get(source_name ~ '.' ~ table_name) %}
    {% set waits = filler and not execute and model.resource_type in ['model', 'snapshot'] %}
    {% if waits and built_in is defined and built_in.is_headrace_target() %}
        {% do builtins.ref('built_in', filler) %}
    {% endif %}
    {{ return(builtins.source(source_name, table_name)) }}
{% endmacro %}"""


def root_macros(team: TeamProject, filled: Mapping[str, SourceTable]) -> str:
    """The text of their file. A macro of the team's own takes the place of one with the same name."""
    macros = {("macro", name): _BARE_NAME.replace("NAME", name) for name in _DOCUMENTED}
    if ("macro", "test_unique_key") not in team.definitions:
        macros["test", "unique_key"] = _UNIQUE_KEY
    macros["materialization", "test"] = _TEST_MATERIALIZATION
    if team.was_made_by_headrace:
        macros["macro", "generate_schema_name"] = _SCHEMA_BY_FOLDER
    if filled:
        fillers = {f"{table.source}.{table.name}": source_model_name(name) for name, table in filled.items()}
        macros["macro", "source"] = _SOURCE.replace("FILLERS", as_jinja(fillers))
    return "\n\n".join(text for name, text in macros.items() if name not in team.definitions) + "\n"

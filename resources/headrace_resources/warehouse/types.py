"""Each warehouse's name for the column types of `headrace.yaml`. dbt gets them from here too."""

DUCKDB_TYPES = {
    "text": "varchar",
    "integer": "bigint",
    "decimal": "decimal(38, 9)",
    "float": "double",
    "boolean": "boolean",
    "timestamp": "timestamp",
    "date": "date",
    "json": "varchar",
}
BIGQUERY_TYPES = DUCKDB_TYPES | {
    "text": "string",
    "integer": "int64",
    "decimal": "numeric",
    "float": "float64",
    "json": "string",
}

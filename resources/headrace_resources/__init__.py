"""What Headrace talks to: configuration, stores, ledger, warehouse, dbt. No pipeline logic, no Dagster."""

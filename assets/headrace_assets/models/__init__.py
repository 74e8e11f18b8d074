"""Raw to the models: one dbt invocation, for what is behind."""

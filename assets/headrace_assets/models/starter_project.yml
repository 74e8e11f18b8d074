# Your models go in models/staging, models/intermediate or models/marts; the folder names the schema.
# Headrace writes dbt_packages/built_in/, macros/generated_by_headrace/ and profiles.yml, so do not edit those.
name: headrace
profile: headrace

# Labels BigQuery's jobs with the profile, the environment and the model.
query-comment:
  job-label: true

flags:
  send_anonymous_usage_stats: false

models:
  headrace:
    +materialized: table

# Headrace's models and macros. Headrace installs this package in a project, with that project's settings.
#
# Inside a macro, call every other macro of the package as `built_in.name(...)`. dbt looks a bare name up in the
# project of the model that is being built, so it would silently call a team's macro of the same name.
name: built_in

# The package is off for a profile that leads to a warehouse that is not Headrace's. See `is_headrace_target`.
models:
  +enabled: "{{ (target.schema == 'marts' or target.schema.endswith('_marts')) | as_bool }}"

data_tests:
  +enabled: "{{ (target.schema == 'marts' or target.schema.endswith('_marts')) | as_bool }}"

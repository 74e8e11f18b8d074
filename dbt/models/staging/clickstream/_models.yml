models:
  - name: stg_events
    description: >-
      One row per country and message: the earliest received copy, with its event time, local day
      and visitor.
    data_tests:
      - unique_key:
          name: stg_events_key
          arguments: {columns: [country, message_id], found_by: [country, _message_hash]}

models:
  - name: stg_event_repeats
    description: >-
      One row per raw event that is not the winning copy of its message.
    data_tests:
      - built_in.unique_key:
          name: stg_event_repeats_key
          arguments: {columns: [country, _path, _line]}

  - name: stg_events
    description: >-
      One row per country and message: the earliest received copy, with its event time, local day
      and visitor.
    data_tests:
      - built_in.unique_key:
          name: stg_events_key
          arguments: {columns: [country, message_id]}

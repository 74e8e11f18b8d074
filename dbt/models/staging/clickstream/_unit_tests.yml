# Unit tests assume the default rules and the one country sg, so they are not copied into projects.
unit_tests:
  - name: event_time_falls_back_in_order
    model: stg_events
    given:
      - input: source('raw', 'events_sg')
        format: csv
        rows: |
          country,message_id,timestamp,original_timestamp,sent_at,received_at
          sg,stated,2026-03-02 10:00:00,2026-03-02 09:00:00,,2026-03-02 11:00:00
          sg,skewed,,2026-03-02 09:00:00,2026-03-02 09:00:05,2026-03-02 11:00:00
          sg,original,,2026-03-02 09:00:00,,2026-03-02 11:00:00
          sg,received,,,,2026-03-02 16:00:00
          sg,ancient,1999-12-31 23:59:59,,,2026-03-02 11:00:00
          sg,a_day_ahead,2026-03-03 11:00:00,,,2026-03-02 11:00:00
          sg,further,2026-03-03 11:00:01,,,2026-03-02 11:00:00
          sg,only_ancient,1999-12-31 10:00:00,,,
      - input: ref('stg_event_repeats')
        rows: []
    expect:
      format: csv
      rows: |
        message_id,event_at,event_date
        stated,2026-03-02 10:00:00,2026-03-02
        skewed,2026-03-02 10:59:55,2026-03-02
        original,2026-03-02 09:00:00,2026-03-02
        received,2026-03-02 16:00:00,2026-03-03
        ancient,2026-03-02 11:00:00,2026-03-02
        a_day_ahead,2026-03-03 11:00:00,2026-03-03
        further,2026-03-02 11:00:00,2026-03-02
        only_ancient,1999-12-31 10:00:00,1999-12-31

  - name: earliest_received_copy_wins_then_first_delivered
    model: stg_event_repeats
    given:
      - input: source('raw', 'events_sg')
        format: csv
        rows: |
          country,message_id,anonymous_id,user_id,received_at,_delivered_on,_path,_line
          sg,a,later,,2026-03-02 11:00:00,2026-03-02,x,2
          sg,a,earlier,,2026-03-02 10:00:00,2026-03-09,z,1
          sg,b,second,,2026-03-02 10:00:00,2026-03-02,y,1
          sg,b,,first,2026-03-02 10:00:00,2026-03-02,x,9
    expect:
      rows:
        - {message_id: a, _path: x}
        - {message_id: b, _path: "y"}

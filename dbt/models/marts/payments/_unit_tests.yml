unit_tests:
  - name: the_last_event_is_by_time_then_status_then_id
    model: payments
    given:
      - input: ref('stg_payment_events')
        format: csv
        rows: |
          country,payment_id,event_id,status,amount,timestamp
          sg,p,e5,refunded,1,2026-03-01 20:00:00
          sg,p,e4,unheard_of,2,2026-03-02 10:00:00
          sg,p,e3,pending,3,2026-03-02 10:00:00
          sg,p,e2,succeeded,4,2026-03-02 10:00:00
          sg,p,e1,succeeded,5,2026-03-02 10:00:00
    expect:
      format: csv
      rows: |
        status,amount,event_count,created_at,updated_at,payment_date,paid,refunded
        succeeded,4,5,2026-03-01 20:00:00,2026-03-02 10:00:00,2026-03-02,4,1

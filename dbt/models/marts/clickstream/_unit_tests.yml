unit_tests:
  - name: two_views_ten_seconds_or_a_transaction_engage
    model: sessions
    given:
      - input: ref('int_session_activity')
        format: csv
        rows: |
          country,session_date,first_message_id,page_views,duration_seconds,visitor_key
          sg,2026-03-02,bounce,1,9,v
          sg,2026-03-02,views,2,0,v
          sg,2026-03-02,seconds,0,10,v
          sg,2026-03-02,mixed,1,0,v
      - input: ref('int_visitor_context')
        rows: []
      - input: ref('int_session_outcomes')
        rows: [{visitor_key: v, session_date: 2026-03-02, session_id: 0de8f8eec1deba552a48c7f9eb0783a1, transactions: 2, is_open: true}]
    expect:
      format: csv
      rows: |
        page_views,is_engaged,transactions,revenue,is_open
        1,false,0,0,false
        2,true,0,0,false
        0,true,0,0,false
        1,true,2,,true

  - name: a_transaction_that_no_event_names_is_kept
    model: transactions
    given:
      - input: ref('int_transactions_attributed')
        rows: [{transaction_id: o1}]
    expect:
      rows: [{transaction_id: o1, session_id: null}]

  - name: conversion_counts_sessions_and_leaves_out_bots
    model: channel_daily
    given:
      - input: ref('sessions')
        rows:
          - {channel: Email, is_bot: false, purchases: 3}
          - {channel: Email, is_bot: false, purchases: 0}
          - {channel: Email, is_bot: true, purchases: 1}
          - {channel: Direct, is_bot: true, purchases: 0}
    expect:
      rows: [{channel: Email, sessions: 2, converting_sessions: 1, purchases: 3, conversion_rate: 0.5}]

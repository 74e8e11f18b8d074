# The generated staging models share one macro. The first two cover its orders, the rest each source's settings.
unit_tests:
  - name: latest_version_wins_and_tombstones_remove
    model: stg_users
    given:
      - input: source('raw', 'users_sg')
        format: csv
        rows: |
          country,id,status,updated_at,deleted,_delivered_on,_path,_line
          sg,newer,kept,2026-03-02 10:00:00,,2026-03-02,x,1
          sg,newer,old,2026-03-01 10:00:00,,2026-03-09,x,1
          sg,newer,untimed,,,2026-03-10,x,1
          sg,tied,old,2026-03-02 10:00:00,,2026-03-02,x,2
          sg,tied,kept,2026-03-02 10:00:00,,2026-03-02,x,3
          sg,removed,old,2026-03-02 23:59:59,,2026-03-02,x,5
          sg,removed,,,true,2026-03-02,x,4
          sg,returned,,,true,2026-03-02,x,6
          sg,returned,kept,2026-03-03 00:00:00,,2026-03-01,x,1
          sg,zero,old,2026-03-01 10:00:00,,2026-03-01,x,2
          sg,zero,,1970-01-01 00:00:00,true,2026-03-02,x,7
          sg,undated_gone,old,2026-03-09 10:00:00,,1970-01-01,a,1
          sg,undated_gone,,,true,1970-01-01,b,1
          sg,undated_back,old,2026-03-09 10:00:00,,1970-01-01,a,2
          sg,undated_back,,,true,1970-01-01,b,2
          sg,undated_back,kept,2026-03-01 10:00:00,,1970-01-01,c,1
    expect:
      rows:
        - {id: undated_back, status: kept}
        - {id: newer, status: kept}
        - {id: tied, status: kept}
        - {id: returned, status: kept}

  - name: first_delivered_copy_of_a_log_wins
    model: stg_payment_events
    given:
      - input: source('raw', 'payment_events_sg')
        format: csv
        rows: |
          country,event_id,status,_delivered_on,_path,_line
          sg,e,later_day,2026-03-03,a,1
          sg,e,later_path,2026-03-02,c,1
          sg,e,kept,2026-03-02,b,7
    expect:
      rows:
        - {event_id: e, status: kept}

  - name: transactions_keep_their_latest_version
    model: stg_transactions
    given:
      - input: source('raw', 'transactions_sg')
        format: csv
        rows: |
          country,id,status,updated_at,deleted,_delivered_on,_path,_line
          sg,a,kept,2026-03-02 10:00:00,,2026-03-02,x,1
          sg,a,old,2026-03-01 10:00:00,,2026-03-09,x,1
          sg,b,removed,2026-03-02 10:00:00,true,2026-03-02,x,2
    expect:
      rows:
        - {id: a, status: kept}

  - name: profiles_keep_their_latest_version
    model: stg_profiles
    given:
      - input: source('raw', 'profiles_sg')
        format: csv
        rows: |
          country,id,name,updated_at,deleted,_delivered_on,_path,_line
          sg,a,kept,2026-03-02 10:00:00,,2026-03-02,x,1
          sg,a,old,2026-03-01 10:00:00,,2026-03-09,x,1
          sg,b,removed,2026-03-02 10:00:00,true,2026-03-02,x,2
    expect:
      rows:
        - {id: a, name: kept}

  - name: wallets_keep_their_latest_version
    model: stg_wallets
    given:
      - input: source('raw', 'wallets_sg')
        format: csv
        rows: |
          country,id,user_id,updated_at,deleted,_delivered_on,_path,_line
          sg,a,kept,2026-03-02 10:00:00,,2026-03-02,x,1
          sg,a,old,2026-03-01 10:00:00,,2026-03-09,x,1
          sg,b,removed,2026-03-02 10:00:00,true,2026-03-02,x,2
    expect:
      rows:
        - {id: a, user_id: kept}

  - name: referrals_keep_their_latest_version
    model: stg_referrals
    given:
      - input: source('raw', 'referrals_sg')
        format: csv
        rows: |
          country,id,referee_id,updated_at,deleted,_delivered_on,_path,_line
          sg,a,kept,2026-03-02 10:00:00,,2026-03-02,x,1
          sg,a,old,2026-03-01 10:00:00,,2026-03-09,x,1
          sg,b,removed,2026-03-02 10:00:00,true,2026-03-02,x,2
    expect:
      rows:
        - {id: a, referee_id: kept}

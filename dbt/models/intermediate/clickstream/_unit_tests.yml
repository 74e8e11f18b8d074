unit_tests:
  - name: campaign_comes_from_context_then_utm_then_a_click_id
    model: int_events_enriched
    given:
      - input: ref('stg_events')
        rows:
          - {visitor_id: v, message_id: context, campaign_source: " Mail ", campaign_medium: Email, page_url: "https://s.example/?utm_source=x&utm_campaign=y"}
          - {visitor_id: v, message_id: utm, page_url: "https://s.example/?gclid=k&utm_source=Facebook&utm_medium=paid_social&utm_campaign=Caf%C3%A9+Week#top"}
          - {visitor_id: v, message_id: undecodable, page_url: "https://s.example/?utm_source=mail&utm_campaign=caf%E9"}
          - {visitor_id: v, message_id: gclid, page_url: "https://s.example/?gclid=k", referrer: "https://www.bing.com/"}
          - {visitor_id: v, message_id: lookalike, page_url: "https://s.example/?xutm_source=a&next=/b?utm_source=c&xgclid=1&gclid=&fbclid=1"}
          - {visitor_id: v, message_id: fragment, page_url: "https://s.example/?a=b#/sale?utm_source=letter&utm_medium=email"}
          - {visitor_id: v, message_id: microsoft, page_url: "https://s.example/#msclkid=k"}
          - {visitor_id: v, message_id: assistant, page_url: "https://s.example/?utm_source=chatgpt.com"}
    expect:
      rows:
        - {message_id: context, campaign_source: mail, campaign_medium: email, campaign_name: null, channel: Email}
        - {message_id: utm, campaign_source: facebook, campaign_medium: paid_social, campaign_name: café week, channel: Paid Social}
        - {message_id: undecodable, campaign_source: mail, campaign_medium: null, campaign_name: caf%e9, channel: Unassigned}
        - {message_id: gclid, campaign_source: google, campaign_medium: cpc, campaign_name: null, channel: Paid Search}
        - {message_id: lookalike, campaign_source: null, campaign_medium: null, campaign_name: null, channel: Direct}
        - {message_id: fragment, campaign_source: letter, campaign_medium: email, campaign_name: null, channel: Email}
        - {message_id: microsoft, campaign_source: bing, campaign_medium: cpc, campaign_name: null, channel: Paid Search}
        - {message_id: assistant, campaign_source: chatgpt.com, campaign_medium: null, campaign_name: null, channel: AI Assistant}

  - name: only_an_outside_referrer_gives_a_channel
    model: int_events_enriched
    given:
      - input: ref('stg_events')
        format: csv
        rows: |
          visitor_id,message_id,page_url,referrer
          v,search,https://s.example/,https://www.Google.com.sg/search?q=x
          v,webmail,https://s.example/,https://mail.google.com/
          v,social,https://s.example/,https://l.facebook.com/l.php
          v,video,https://s.example/,https://m.youtube.com/
          v,listed,https://s.example/,https://www.msn.com/
          v,regional,https://s.example/,https://m.blog.naver.com/
          v,assistant,https://s.example/,https://gemini.google.com/
          v,own,https://www.s.example/,https://m.s.example/cart
          v,similar,https://s.example/,https://news.example/
    expect:
      format: csv
      rows: |
        message_id,referrer_host,channel
        search,www.google.com.sg,Organic Search
        webmail,mail.google.com,Referral
        social,l.facebook.com,Organic Social
        video,m.youtube.com,Organic Video
        listed,www.msn.com,Organic Search
        regional,m.blog.naver.com,Organic Social
        assistant,gemini.google.com,AI Assistant
        own,m.s.example,Direct
        similar,news.example,Referral

  - name: device_bot_platform_and_page
    model: int_events_enriched
    given:
      - input: ref('stg_events')
        rows:
          - {visitor_id: v, message_id: phone, type: page, page_url: "https://s.example", user_agent: "Mozilla/5.0 (Linux; Android 14) Chrome/120 Mobile Safari/537.36"}
          - {visitor_id: v, message_id: tablet, type: page, page_url: "https://s.example/product/1?x", user_agent: "Mozilla/5.0 (iPad; CPU OS 17_0) Mobile/15E148"}
          - {visitor_id: v, message_id: desktop, type: page, page_path: /about, user_agent: "Mozilla/5.0 (Windows NT 10.0; Tablet PC 2.0) Firefox/120.0"}
          - {visitor_id: v, message_id: bot, type: track, page_path: /cart, user_agent: "Mozilla/5.0 (compatible; bingbot/2.0)"}
          - {visitor_id: v, message_id: app, type: screen, screen_name: Home, user_agent: okhttp/4.12.0}
          - {visitor_id: v, message_id: stated, type: track, device_category: tablet}
          - {visitor_id: v, message_id: inactive, type: identify, context_active: false}
          - {message_id: nobody, type: page}
    expect:
      format: csv
      rows: |
        message_id,device_type,is_bot,platform,page_path,page_type
        phone,mobile,false,web,/,home
        tablet,tablet,false,web,/product/1,product
        desktop,desktop,false,web,/about,other
        bot,unknown,true,web,/cart,
        app,mobile,false,app,Home,other
        stated,tablet,false,web,,

  - name: a_gap_a_new_day_or_a_new_campaign_starts_a_session
    model: int_session_activity
    given:
      - input: ref('int_events_enriched')
        format: csv
        rows: |
          country,visitor_id,message_id,event_date,event_at,campaign_source
          sg,v,first,2026-03-02,2026-03-02 10:00:00,a
          sg,v,at_the_gap,2026-03-02,2026-03-02 10:30:00,
          sg,v,same_campaign,2026-03-02,2026-03-02 10:31:00,a
          sg,v,past_the_gap,2026-03-02,2026-03-02 11:01:00.000001,
          sg,v,campaign_again,2026-03-02,2026-03-02 11:02:00,a
          sg,w,before_midnight,2026-03-02,2026-03-02 15:59:00,
          sg,w,after_midnight,2026-03-03,2026-03-02 16:00:00,
    expect:
      rows:
        - {first_message_id: first}
        - {first_message_id: past_the_gap}
        - {first_message_id: campaign_again}
        - {first_message_id: before_midnight}
        - {first_message_id: after_midnight}

  - name: activity_is_of_the_sessions_own_events
    model: int_session_activity
    given:
      - input: ref('int_events_enriched')
        format: csv
        rows: |
          country,visitor_id,message_id,event_date,event_at,is_page_view,page_path,user_id,event_name
          sg,v,m1,2026-03-02,2026-03-02 10:00:00.5,false,/tracked,u1,Product Added
          sg,v,m2,2026-03-02,2026-03-02 10:00:01,true,/landing,u2,
          sg,v,m3,2026-03-02,2026-03-02 10:00:10.4,true,/exit,,
          sg,v,m4,2026-03-02,2026-03-02 11:00:10.4,false,/tracked,,
    expect:
      format: csv
      rows: |
        first_message_id,event_count,page_views,cart_adds_count,duration_seconds,landing_page,exit_page,last_user_id
        m1,3,2,1,9,/landing,/exit,u2
        m4,1,0,0,0,,,

  - name: only_an_inactive_call_with_a_user_is_a_background_login
    model: int_background_logins
    given:
      - input: ref('stg_events')
        rows:
          - {message_id: inactive, context_active: false, user_id: u}
          - {message_id: nameless, context_active: false}
          - {message_id: usual, user_id: u}
    expect:
      rows: [{message_id: inactive}]

  - name: a_days_last_user_may_come_from_no_session
    model: int_visitor_days
    given:
      - input: ref('int_session_activity')
        rows:
          - {session_date: 2026-03-01}
          - {session_date: 2026-03-01, last_user_id: early, last_user_at: "2026-03-01 10:00:00"}
      - input: ref('int_background_logins')
        rows:
          - {event_date: 2026-03-01, user_id: late, event_at: "2026-03-01 11:00:00"}
          - {event_date: 2026-03-02, user_id: alone, event_at: "2026-03-02 11:00:00"}
    expect:
      rows:
        - {further_sessions: 1, last_user_id: late, lacks_user: true}
        - {further_sessions: -1, last_user_id: alone, lacks_user: false}

  - name: a_login_names_only_the_days_that_lack_a_user
    model: int_visitor_context
    given:
      - input: ref('int_visitor_days')
        format: csv
        rows: |
          session_date,further_sessions,last_user_id,lacks_user
          2026-03-01,1,,true
          2026-03-02,,early,false
          2026-03-03,-1,latest,false
    expect:
      format: csv
      rows: |
        session_date,sessions_before,latest_user_id
        2026-03-01,0,latest
        2026-03-02,2,

  - name: only_events_that_name_an_order_are_kept
    model: int_order_events
    given:
      - input: ref('int_events_enriched')
        rows: [{message_id: named, order_id: o1}, {message_id: other}]
    expect:
      rows: [{message_id: named}]

  - name: a_mention_belongs_to_the_session_running_then
    model: int_order_mentions
    given:
      - input: ref('int_order_events')
        format: csv
        rows: |
          country,visitor_id,message_id,event_date,event_at,order_id
          sg,v,m2,2026-03-02,2026-03-02 11:00:00,o1
          sg,v,m3,2026-03-02,2026-03-02 11:00:00,o2
      - input: ref('int_session_activity')
        format: csv
        rows: |
          country,visitor_id,session_id,session_date,started_at,first_message_id
          sg,v,one,2026-03-02,2026-03-02 10:45:00,m1
          sg,v,two,2026-03-02,2026-03-02 11:00:00,m3
    expect:
      rows:
        - {order_id: o1, session_id: one}
        - {order_id: o2, session_id: two}

  - name: the_earliest_mention_gets_the_transaction
    model: int_transactions_attributed
    given:
      - input: ref('stg_transactions')
        rows:
          - {country: sg, id: o1, status: shipped}
          - {country: sg, id: o2, status: refunded}
          - {country: my, id: o1}
      - input: ref('int_order_mentions')
        rows:
          - {country: sg, order_id: o1, event_at: "2026-03-09 10:00:00", session_id: later}
          - {country: sg, order_id: o1, event_at: "2026-03-02 10:00:00", session_id: first}
      - input: ref('int_refunds')
        rows: []
    expect:
      rows:
        - {country: sg, transaction_id: o1, session_id: first, outcome: purchased}
        - {country: sg, transaction_id: o2, session_id: null, outcome: closed}
        - {country: my, transaction_id: o1, session_id: null, outcome: open}

  - name: only_a_completed_refund_of_a_purchase_counts_and_its_sign_does_not
    model: int_refunds
    given:
      - input: ref('stg_transactions')
        format: csv
        rows: |
          id,kind,status,amount,refund_of
          r1,refund,completed,-30,o1
          r2,refund,pending,5,o1
          r3,refund,completed,5,
          o2,order,completed,5,o1
    expect:
      rows: [{refund_id: r1, purchase_id: o1, amount: 30}]

  - name: revenue_is_net_of_the_refunds_in_its_own_currency
    model: int_transactions_attributed
    given:
      - input: ref('stg_transactions')
        format: csv
        rows: |
          country,id,kind,status,amount,refunded,currency
          sg,both,order,paid,100,10,sgd
          sg,told_twice,order,paid,100,30,
          sg,abroad,order,paid,100,,sgd
          sg,stray,refund,paid,5,,
      - input: ref('int_order_mentions')
        rows: []
      - input: ref('int_refunds')
        format: csv
        rows: |
          country,purchase_id,amount,currency,is_in_refunded
          sg,both,20,SGD,false
          sg,both,5,,false
          sg,told_twice,30,SGD,true
          sg,abroad,7,USD,false
    expect:
      format: csv
      rows: |
        transaction_id,outcome,revenue_after_refunds,refund_problem
        both,purchased,65,
        told_twice,purchased,70,
        abroad,purchased,100,a refund is in another currency than its purchase
        stray,refund,,a refund has no refund_of

  - name: revenue_is_null_when_purchases_mix_currencies
    model: int_session_outcomes
    given:
      - input: ref('int_transactions_attributed')
        format: csv
        rows: |
          session_id,outcome,revenue_after_refunds,currency
          paid,purchased,10.10,SGD
          paid,purchased,,SGD
          paid,closed,99,USD
          mixed,purchased,1,SGD
          mixed,purchased,1,USD
          waiting,open,5,SGD
    expect:
      format: csv
      rows: |
        session_id,transactions,purchases,revenue,purchase_currency,is_open
        paid,3,2,10.10,SGD,false
        mixed,2,2,,,false
        waiting,1,0,0,,true

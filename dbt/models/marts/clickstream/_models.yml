models:
  - name: sessions
    description: >-
      One row per session.
    data_tests:
      - unique_key:
          name: sessions_key
          arguments: {columns: [country, session_id]}
    columns:
      - {name: session_id, description: "The MD5 of the country and the first message id."}
      - {name: session_date, description: "The local day on which it started."}
      - {name: visitor_id, description: "The anonymous id, else an alias call's previous id, else the user id."}
      - {name: user_id, description: "The last in the session, else the visitor's latest."}
      - {name: session_number, description: "Per visitor, from 1."}
      - {name: duration_seconds, description: "Rounded down."}
      - {name: page_views, description: "Page and screen events."}
      - {name: is_engaged, description: "Two views, ten seconds or a transaction."}
      - {name: is_bot, description: "By the first event's user agent."}
      - {name: channel, description: "GA4's default channel names."}
      - {name: revenue, description: "0 with no purchase; null if purchases mix currencies."}
      - {name: is_open, description: "A transaction is neither purchased nor closed."}

  - name: transactions
    description: >-
      One row per country and transaction, at its latest status.
    data_tests:
      - unique_key:
          name: transactions_key
          arguments: {columns: [country, transaction_id]}
      - known_statuses:
          name: known_statuses
          config: {severity: warn, meta: {show_rows: true}}
    columns:
      - {name: session_id, description: "The session of the earliest event that names it, or null."}
      - {name: outcome, description: "purchased, closed or open."}

  - name: channel_daily
    description: >-
      One row per country, local day and channel. Bots are left out.
    data_tests:
      - unique_key:
          name: channel_daily_key
          arguments: {columns: [country, session_date, channel]}
    columns:
      - {name: converting_sessions, description: "Sessions with a purchase."}
      - {name: conversion_rate, description: "Converting sessions over sessions."}

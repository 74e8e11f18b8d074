models:
  - name: sessions
    description: >-
      One row per session.
    data_tests:
      - built_in.unique_key:
          name: sessions_key
          arguments: {columns: [country, session_id]}
    columns:
      - {name: session_id, description: "The MD5 of the country and the first message id. It changes if an earlier event joins the session."}
      - {name: country, description: "The country whose files the rows came from. Every key is scoped by it."}
      - {name: session_date, description: "The local day on which it started."}
      - {name: visitor_id, description: "The anonymous id, else an alias call's previous id, else the user id."}
      - {name: user_id, description: "The last in the session, else the visitor's latest ever."}
      - {name: person_id, description: "The session's user_id, else visitor: followed by its visitor_id. People are per country."}
      - {name: session_number, description: "Its place among the visitor's sessions, from 1."}
      - {name: started_at, description: "The time of the first event, in UTC."}
      - {name: ended_at, description: "The time of the last event, in UTC."}
      - {name: duration_seconds, description: "From the first event to the last, rounded down."}
      - {name: event_count, description: "Distinct messages of every type."}
      - {name: page_views, description: "Page and screen events."}
      - {name: is_engaged, description: "It has two views, ten seconds or a transaction."}
      - {name: landing_page, description: "The path of the first view."}
      - {name: exit_page, description: "The path of the last view."}
      - {name: landing_page_type, description: "The configured page type of the first view, or other."}
      - {name: platform, description: "The first event's context.device.type, else app for a screen, else web."}
      - {name: device_type, description: "desktop, mobile, tablet or unknown, by the first event."}
      - {name: is_bot, description: "The first event's user agent is a known crawler's, or calls itself a bot."}
      - {name: referrer_host, description: "The host of the first event's referrer, also if that is your own site."}
      - {name: campaign_source, description: "Who sent the visit: from context.campaign, else utm_source, else an ad click's id. Lower-case."}
      - {name: campaign_medium, description: "How the visit came, such as cpc or email. From the same place as the source."}
      - {name: campaign_name, description: "The campaign's name. From the same place as the source."}
      - {name: campaign_term, description: "The keyword: context.campaign.term, else utm_term, lower-cased. It never splits a session."}
      - {name: campaign_content, description: "The ad's variant: context.campaign.content, else utm_content, lower-cased. It never splits a session."}
      - {name: channel, description: "A configured channel, else GA4's default one, from the campaign or else an outside referrer."}
      - {name: transactions, description: "Transactions that an event of this session was the first to name, at any status."}
      - {name: purchases, description: "Those of its transactions whose latest status is a purchase."}
      - {name: revenue, description: "Its purchases' amounts after refunds, in the session's own currency, so not to be added up across currencies. 0 with none; null if they mix currencies."}
      - {name: currency, description: "The one currency of its purchases, else null."}
      - {name: is_open, description: "A transaction is neither purchased nor closed."}
      # configured columns

  - name: transactions
    description: >-
      One row per country and transaction, at its latest status.
    data_tests:
      - built_in.unique_key:
          name: transactions_key
          arguments: {columns: [country, transaction_id]}
      - built_in.refunds_apply:
          name: refunds_apply
          config: {severity: warn, meta: {show_rows: true}}
      - built_in.known_statuses:
          name: known_statuses
          config: {severity: warn, meta: {show_rows: true}}
    columns:
      - {name: country, description: "The country whose files the rows came from. Every key is scoped by it."}
      - {name: transaction_id, description: "The source's id."}
      - {name: kind, description: "Such as order, offer, inquiry, bid or consignment."}
      - {name: user_id, description: "The user that the source names."}
      - {name: status, description: "The latest, lower-cased."}
      - {name: amount, description: "The latest, in the transaction's own currency, before refunds."}
      - {name: refunded, description: "What the source says was refunded of it, in its own currency."}
      - {name: refund_of, description: "Of a refund: the id of its purchase."}
      - {name: currency, description: "As the source gives it."}
      - {name: created_at, description: "When it was made, in UTC."}
      - {name: updated_at, description: "The time of the winning version, in UTC."}
      - {name: session_id, description: "The session of the earliest event that names it, or null."}
      - {name: session_date, description: "That session's local day."}
      - {name: outcome, description: "purchased, closed or open, by its status. A refund with a purchase's status has refund."}
      - {name: revenue_after_refunds, description: "Of a purchase: amount, less refunded and its refunds, in its own currency."}
      - {name: refund_problem, description: "Why a refund could not be taken off, or null."}
      - {name: _created_on, description: "The UTC day of created_at, by which the rows are stored."}

  - name: channel_daily
    description: >-
      One row per country, local day and channel. Bots are left out.
    data_tests:
      - built_in.unique_key:
          name: channel_daily_key
          arguments: {columns: [country, session_date, channel]}
    columns:
      - {name: country, description: "The country whose files the rows came from. Every key is scoped by it."}
      - {name: session_date, description: "The local day on which the sessions started."}
      - {name: channel, description: "The sessions' channel."}
      - {name: sessions, description: "Sessions that are no bot's."}
      - {name: converting_sessions, description: "Sessions with a purchase."}
      - {name: purchases, description: "The purchases of those sessions, however late they were completed."}
      - {name: conversion_rate, description: "Converting sessions over sessions."}

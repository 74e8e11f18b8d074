models:
  - name: events
    description: >-
      One row per country and event, bots included. An event with no visitor, or that is not active, is in no
      session and has none of the columns from is_page_view to is_bot. It is a view, so filter it by event_date.
      It is read in the warehouse, and is not in serve.duckdb.
    columns:
      - {name: country, description: "The country's code, as in headrace.yaml."}
      - {name: message_id, description: "The event's id, or a hash of its content if it has none."}
      - {name: event_date, description: "The local day of event_at."}
      - {name: event_at, description: "When it happened, in UTC, corrected for the device's clock."}
      - {name: visitor_id, description: "The anonymous id, else an alias call's previous id, else the user id."}
      - name: user_id
        description: >-
          The user that this event itself names. The session has the user that a login gives it.
      - {name: session_id, description: "The session that it is in, or null."}
      - {name: event_number, description: "Its place in the session, from 1, by time and then message id."}
      - {name: event_type, description: "The kind of call, such as page, screen, track or identify."}
      - {name: event_name, description: "The name of a track event, such as Product Added."}
      - {name: order_id, description: "The transaction that its properties name."}
      - {name: is_page_view, description: "Whether it is a page or screen event."}
      - {name: page_path, description: "The page's path, or a screen's name."}
      - name: page_type
        description: >-
          For a view, the first of sessions.page_types that the path matches, else other.
      - {name: referrer_host, description: "The host of the page that linked here, in lower case."}
      - name: campaign_source
        description: >-
          The event's own campaign source, trimmed and lower-cased; null with none.
      - name: campaign_medium
        description: >-
          The event's own campaign medium, trimmed and lower-cased; null with none.
      - {name: campaign_name, description: "The event's own campaign name, trimmed and lower-cased; null with none."}
      - {name: campaign_term, description: "The paid keyword, from context.campaign or utm_term."}
      - {name: campaign_content, description: "The variant of the ad, from context.campaign or utm_content."}
      - name: channel
        description: >-
          The channel that this event's own campaign or referrer gives. A session takes its first event's.
      - {name: platform, description: "The device's platform, such as ios or android; else app or web."}
      - {name: device_type, description: "One of desktop, mobile, tablet and unknown."}
      - {name: is_bot, description: "Whether this event's user agent is a known crawler's."}
      - name: properties
        description: >-
          The event's properties as JSON. It is read from raw, which a filter on delivered_on narrows.
      - {name: delivered_on, description: "The delivery day of the file that it came in."}

  - name: page_views
    description: >-
      One row per page or screen event that is in a session, bots included.
    data_tests:
      - built_in.unique_key:
          name: page_views_key
          arguments: {columns: [country, message_id]}
    columns:
      - {name: country, description: "The country's code, as in headrace.yaml."}
      - {name: message_id, description: "The id of the page or screen event."}
      - {name: session_id, description: "The session that it is in."}
      - {name: session_date, description: "The local day on which its session started."}
      - {name: visitor_id, description: "The device or browser that viewed it."}
      - {name: viewed_at, description: "When it was viewed, in UTC."}
      - {name: page_path, description: "The page's path, or a screen's name."}
      - name: page_type
        description: >-
          The first of sessions.page_types that the path matches, else other; null with no path.
      - {name: view_number, description: "Its place among the session's views, from 1."}
      - name: seconds_on_page
        description: >-
          Whole seconds to the next view, else to the session's last event, rounded down.
      - {name: is_exit, description: "Whether it is the session's last view."}
      - {name: is_bot, description: "Whether its session is a bot's."}

  - name: pages_daily
    description: >-
      One row per country, local day and path. Bots are left out.
    columns:
      - {name: country, description: "The country's code, as in headrace.yaml."}
      - {name: day, description: "The local day on which the sessions started."}
      - {name: page_path, description: "The page's path or a screen's name; null for views that have neither."}
      - name: page_type
        description: >-
          The first of sessions.page_types that the path matches, else other; null with no path.
      - {name: views, description: "How often it was viewed."}
      - {name: sessions, description: "Sessions that viewed it at least once."}
      - {name: entrances, description: "Sessions whose first view it was."}
      - {name: exits, description: "Sessions whose last view it was."}
      - {name: seconds_on_page, description: "The sum of its views' seconds on the page. Divide by views for the mean."}

  - name: people
    description: >-
      One row per country and person with a session. A person is a user on any number of devices, or a visitor
      who never logged in. Bots are left out.
    data_tests:
      - built_in.unique_key:
          name: people_key
          arguments: {columns: [country, person_id]}
    columns:
      - {name: country, description: "The country's code, as in headrace.yaml."}
      - {name: person_id, description: "The user id, else visitor: followed by the visitor id."}
      - {name: user_id, description: "The user's id; null for a visitor who never logged in."}
      - {name: visitors, description: "Devices and browsers on which they had a session."}
      - {name: sessions, description: "Their sessions, on all devices."}
      - {name: first_seen_at, description: "When their first session started, in UTC."}
      - {name: last_seen_at, description: "The time of their last event in a session, in UTC."}
      - {name: first_channel, description: "The channel of their first session."}
      - {name: purchases, description: "Purchases in their sessions, and those of their user id that no event names."}
      - name: revenue
        description: >-
          What those purchases came to after refunds, in the reporting currency; 0 with none, null if one has no rate.
      - {name: _last_day, description: "The local day of their last session. Rows are stored by it."}

  - name: attribution
    description: >-
      One row per purchase and touch: a session of the buyer in the window before the purchase. A purchase with
      no touch has one row, as Unattributed. Each model's credits add up to exactly 1 for a purchase.
    data_tests:
      - built_in.unique_key:
          name: attribution_key
          arguments: {columns: [country, transaction_id, touch_number]}
    columns:
      - {name: country, description: "The country's code, as in headrace.yaml."}
      - {name: transaction_id, description: "The purchase, as in marts.transactions."}
      - name: touch_number
        description: >-
          The touch's place on the path to the purchase, from 1, by start and then session id.
      - name: person_id
        description: >-
          The buyer: the person of the purchase's session, else the transaction's user id.
      - name: anchored_at
        description: >-
          Where the window ends: the start of the purchase's session, else its created_at.
      - {name: session_id, description: "The session that is the touch; null if the purchase has none."}
      - {name: channel, description: "The touch's channel, or Unattributed."}
      - {name: campaign_source, description: "The touch's campaign source, trimmed and lower-cased; null with none."}
      - {name: campaign_medium, description: "The touch's campaign medium, trimmed and lower-cased; null with none."}
      - {name: campaign_name, description: "The touch's campaign name, trimmed and lower-cased; null with none."}
      - {name: day, description: "The touch's local day; with no touch, the local day of the purchase's created_at."}
      - name: amount
        description: >-
          The whole purchase after refunds, in the reporting currency, repeated on each touch; null with no rate.
      - {name: first_touch, description: "The touch's credit, from 0 to 1, with all to the first touch."}
      - {name: last_touch, description: "The touch's credit, from 0 to 1, with all to the last touch."}
      - name: last_non_direct
        description: >-
          The touch's credit, from 0 to 1, with all to the last touch that is not Direct, or to the last if all are.
      - {name: linear, description: "The touch's credit, from 0 to 1, with equal shares."}
      - name: position_based
        description: >-
          The touch's credit, from 0 to 1, with 0.4 each to the first and last touch, and 0.2 shared by the rest.
      - name: time_decay
        description: >-
          The touch's credit, from 0 to 1, with shares that halve with each 7 days before the anchor.
      - {name: first_touch_revenue, description: "The touch's part of amount, in the reporting currency, by its first_touch credit."}
      - {name: last_touch_revenue, description: "The touch's part of amount, in the reporting currency, by its last_touch credit."}
      - {name: last_non_direct_revenue, description: "The touch's part of amount, in the reporting currency, by its last_non_direct credit."}
      - {name: linear_revenue, description: "The touch's part of amount, in the reporting currency, by its linear credit."}
      - {name: position_based_revenue, description: "The touch's part of amount, in the reporting currency, by its position_based credit."}
      - {name: time_decay_revenue, description: "The touch's part of amount, in the reporting currency, by its time_decay credit."}

  - name: campaign_daily
    description: >-
      One row per country, local day, channel and campaign that had a session, a touch or spend. Purchases and
      revenue count on the day of the touch. Money is in the reporting currency. Bots are left out.
    data_tests:
      - built_in.spend_meets_sessions:
          name: spend_meets_sessions
          config: {severity: warn, meta: {show_rows: true}}
    columns:
      - {name: country, description: "The country's code, as in headrace.yaml."}
      - {name: day, description: "The local day of the sessions and touches, and the date of the spend."}
      - name: channel
        description: >-
          The sessions' channel, the one that a session of the spend's campaign would have, or Unattributed.
      - {name: campaign_source, description: "The campaign source, trimmed and lower-cased; null with none."}
      - {name: campaign_medium, description: "The campaign medium, trimmed and lower-cased; null with none."}
      - {name: campaign_name, description: "The campaign name, trimmed and lower-cased; null with none."}
      - {name: sessions, description: "Sessions that started that day from this channel and campaign."}
      - {name: spend, description: "What ad_spend says that it cost, in the reporting currency; 0 with none, null if its currency has no rate."}
      - {name: first_touch_purchases, description: "Purchases credited to it, with all to the first touch."}
      - name: first_touch_revenue
        description: >-
          Revenue after refunds, in the reporting currency, credited to it by first_touch; null if a credited purchase has no rate.
      - {name: last_touch_purchases, description: "Purchases credited to it, with all to the last touch."}
      - name: last_touch_revenue
        description: >-
          Revenue after refunds, in the reporting currency, credited to it by last_touch; null if a credited purchase has no rate.
      - name: last_non_direct_purchases
        description: >-
          Purchases credited to it, with all to the last touch that is not Direct, or to the last if all are.
      - name: last_non_direct_revenue
        description: >-
          Revenue after refunds, in the reporting currency, credited to it by last_non_direct; null if a credited purchase has no rate.
      - {name: linear_purchases, description: "Purchases credited to it, with equal shares."}
      - name: linear_revenue
        description: >-
          Revenue after refunds, in the reporting currency, credited to it by linear; null if a credited purchase has no rate.
      - name: position_based_purchases
        description: >-
          Purchases credited to it, with 0.4 each to the first and last touch, and 0.2 shared by the rest.
      - name: position_based_revenue
        description: >-
          Revenue after refunds, in the reporting currency, credited to it by position_based; null if a credited purchase has no rate.
      - name: time_decay_purchases
        description: >-
          Purchases credited to it, with shares that halve with each 7 days before the anchor.
      - name: time_decay_revenue
        description: >-
          Revenue after refunds, in the reporting currency, credited to it by time_decay; null if a credited purchase has no rate.

  - name: activity_daily
    description: >-
      One row per country and local day with a session. Bots are left out.
    columns:
      - {name: country, description: "The country's code, as in headrace.yaml."}
      - {name: day, description: "The local day on which the sessions started."}
      - {name: active_people, description: "People with a session that day."}
      - {name: new_people, description: "People whose first session was that day."}
      - {name: active_people_7d, description: "Distinct people with a session in the 7 days that end on that day."}
      - {name: active_people_28d, description: "Distinct people with a session in the 28 days that end on that day."}

  - name: retention
    description: >-
      One row per country, weekly cohort and week in which any of its people had a session. Bots are left out.
    columns:
      - {name: country, description: "The country's code, as in headrace.yaml."}
      - {name: cohort_week, description: "The Monday of the local week of these people's first session."}
      - {name: weeks_since, description: "Weeks from cohort_week to the week of activity, from 0."}
      - {name: people, description: "The cohort's people with a session in that week. Week 0 has the whole cohort."}

  - name: funnel_daily
    description: >-
      One row per country, local day with a session, funnel and step. Steps count in order within a session,
      whatever lies between them. Bots are left out.
    columns:
      - {name: country, description: "The country's code, as in headrace.yaml."}
      - {name: day, description: "The local day on which the sessions started."}
      - {name: funnel, description: "The funnel's name under funnels in headrace.yaml."}
      - {name: step_number, description: "The step's place in the funnel, from 1."}
      - {name: step, description: "A page type, an activity, or purchase."}
      - {name: sessions, description: "Sessions that reached this step after all the steps before it."}

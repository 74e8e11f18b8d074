models:
  - name: int_events_enriched
    description: >-
      One row per country and message that is in a session, with its device, bot flag, page type, campaign and channel.
    data_tests:
      - built_in.unique_key:
          name: int_events_enriched_key
          arguments: {columns: [country, message_id]}

  - name: int_background_logins
    description: >-
      One row per message that is not active but names a user. It is in no session, yet links its visitor.
    data_tests:
      - built_in.unique_key:
          name: int_background_logins_key
          arguments: {columns: [country, message_id]}

  - name: int_session_activity
    description: >-
      One row per session, with all that follows from its own events. It changes only when they do.
    data_tests:
      - built_in.unique_key:
          name: int_session_activity_key
          arguments: {columns: [country, first_message_id]}

  - name: int_visitor_days
    description: >-
      One row per visitor and day: its count of sessions and its last user. Each update reads all of it, so it is narrow.
    data_tests:
      - built_in.unique_key:
          name: int_visitor_days_key
          arguments: {columns: [visitor_key, session_date]}

  - name: int_visitor_context
    description: >-
      One row per visitor and day with a session, with all that follows from the visitor's other days.
    data_tests:
      - built_in.unique_key:
          name: int_visitor_context_key
          arguments: {columns: [visitor_key, session_date]}

  - name: int_order_events
    description: >-
      One row per event that names an order. Kept apart, so that finding their sessions reads no other event.
    data_tests:
      - built_in.unique_key:
          name: int_order_events_key
          arguments: {columns: [country, message_id]}

  - name: int_order_mentions
    description: >-
      One row per event that names an order, with the session of that event.
    data_tests:
      - built_in.unique_key:
          name: int_order_mentions_key
          arguments: {columns: [country, message_id]}

  - name: int_refunds
    description: >-
      One row per completed refund that names its purchase. Kept apart, so that finding them reads no other transaction.
    data_tests:
      - built_in.unique_key:
          name: int_refunds_key
          arguments: {columns: [country, refund_id]}

  - name: int_transactions_attributed
    description: >-
      One row per country and transaction, at its latest status, with the session that first named it, and its refunds.
    data_tests:
      - built_in.unique_key:
          name: int_transactions_attributed_key
          arguments: {columns: [country, transaction_id]}

  - name: int_session_outcomes
    description: >-
      One row per session that has a transaction: counts, revenue and whether any is still open.
    data_tests:
      - built_in.unique_key:
          name: int_session_outcomes_key
          arguments: {columns: [country, session_id]}

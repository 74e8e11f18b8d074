models:
  - name: int_events_enriched
    description: >-
      One row per country and message that is in a session, with its device, bot flag, page type, campaign and channel.
    data_tests:
      - unique_key:
          name: int_events_enriched_key
          arguments: {columns: [country, message_id], found_by: [country, _message_hash]}

  - name: int_session_starts
    description: >-
      One row per session: its first event, and what the session takes from that event.
    data_tests:
      - unique_key:
          name: int_session_starts_key
          arguments: {columns: [country, session_id]}

  - name: int_session_activity
    description: >-
      One row per session, with all that follows from its own events. It changes only when they do.
    data_tests:
      - unique_key:
          name: int_session_activity_key
          arguments: {columns: [country, session_id]}

  - name: int_session_identity
    description: >-
      One row per session, with all that follows from the visitor's other sessions: its number, its user
      and its attributed channel.
    data_tests:
      - unique_key:
          name: int_session_identity_key
          arguments: {columns: [country, session_id]}

  - name: int_order_mentions
    description: >-
      One row per event that names an order, with the session of that event.
    data_tests:
      - unique_key:
          name: int_order_mentions_key
          arguments: {columns: [country, message_id]}

  - name: int_transactions_attributed
    description: >-
      One row per country and transaction, at its latest status, with the session that first named it.
    data_tests:
      - unique_key:
          name: int_transactions_attributed_key
          arguments: {columns: [country, transaction_id]}

  - name: int_session_outcomes
    description: >-
      One row per session that has a transaction: counts, revenue and whether any is still open.
    data_tests:
      - unique_key:
          name: int_session_outcomes_key
          arguments: {columns: [country, session_id]}

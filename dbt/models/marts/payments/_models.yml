models:
  - name: payments
    description: >-
      One row per country and payment, as of its last event.
    data_tests:
      - built_in.unique_key:
          name: payments_key
          arguments: {columns: [country, payment_id]}
    columns:
      - {name: country, description: "The country whose files the rows came from. Every key is scoped by it."}
      - {name: payment_id, description: "The provider's id for the payment."}
      - {name: created_at, description: "The time of the first event, in UTC."}
      - {name: updated_at, description: "The time of the last event, in UTC."}
      - {name: event_count, description: "Distinct events, over all history."}
      - {name: status, description: "The last event's, lower-cased."}
      - {name: amount, description: "The last event's, in its currency."}
      - {name: paid, description: "The amount of its last completed or succeeded event, in its currency; 0 with none."}
      - {name: refunded, description: "The sum of its refunded events' amounts, or the provider's running total, in its currency."}
      - {name: currency, description: "The last event's."}
      - {name: app_name, description: "The app that the last event names."}
      - {name: payment_date, description: "The local day of the first event."}

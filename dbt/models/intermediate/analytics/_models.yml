models:
  - name: int_funnel_sessions
    description: >-
      One row per session with an event that is a step of a funnel: how many steps of each it took in order.

  - name: int_person_days
    description: >-
      One row per person, device and day with a session. Each update reads all of it, so it is narrow.

  - name: int_person_history
    description: >-
      One row per person and day with a session: the days since their last visit, up to 28, and on their first
      day of a week their cohort. Their last day has their totals.

  - name: int_returns_daily
    description: >-
      One row per country, day, time away and cohort, with its count of people.

  - name: int_purchases
    description: >-
      One row per purchase, with its person and anchor, in its own currency and after refunds.

  - name: int_rates
    description: >-
      One row per foreign currency and date with a rate: units of the reporting currency for one of it.

  - name: int_rates_used
    description: >-
      One row per foreign currency and day with a purchase or spend, with the latest rate on or before that day.
    data_tests:
      - built_in.doubtful_rates:
          name: doubtful_rates
          config: {severity: warn, meta: {show_rows: true}}

  - name: int_amounts
    description: >-
      One row per purchase, and per campaign's spend on a day, in the reporting currency.
    data_tests:
      - built_in.missing_rates:
          name: missing_rates
          config: {severity: warn, meta: {show_rows: true}}

models:
  - name: accounts
    description: >-
      One row per country and user that is not deleted.
    data_tests:
      - built_in.unique_key:
          name: accounts_key
          arguments: {columns: [country, user_id]}
    columns:
      - {name: country, description: "The country whose files the rows came from. Every key is scoped by it."}
      - {name: user_id, description: "The user's _id."}
      - {name: email, description: "From the latest version of the user."}
      - {name: status, description: "From the latest version of the user, lower-cased."}
      - {name: created_at, description: "When the user was made, in UTC."}
      - {name: name, description: "From the latest profile."}
      - {name: language, description: "From the latest profile."}
      - {name: wallet_balance, description: "The sum of the user's wallets, or 0."}
      - {name: referrals, description: "How many referrals the user made."}
      - {name: _created_on, description: "The UTC day of created_at, by which the rows are stored."}

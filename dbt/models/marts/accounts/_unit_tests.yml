unit_tests:
  - name: accounts_take_the_latest_profile_and_do_not_fan_out
    model: accounts
    given:
      - input: ref('stg_users')
        rows: [{country: sg, id: u}, {country: sg, id: bare}]
      - input: ref('stg_profiles')
        rows:
          - {country: sg, id: p3, user_id: u, name: untimed}
          - {country: sg, id: p1, user_id: u, name: tied, updated_at: "2026-03-02 10:00:00"}
          - {country: sg, id: p2, user_id: u, name: latest, updated_at: "2026-03-02 10:00:00"}
      - input: ref('stg_wallets')
        rows:
          - {country: sg, user_id: u, balance: 0.1}
          - {country: sg, user_id: u, balance: 0.2}
          - {country: my, user_id: u, balance: 50}
      - input: ref('stg_referrals')
        rows: [{country: sg, referrer_id: u}, {country: sg, referrer_id: u}, {country: sg, referee_id: u}]
    expect:
      rows: [{user_id: u, name: latest, wallet_balance: 0.3, referrals: 2}, {user_id: bare, name: null, wallet_balance: 0, referrals: 0}]

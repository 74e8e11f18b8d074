peer:
  target: peer
  outputs:
    peer:
      type: duckdb
      path: "{{ env_var('PEER_DUCKDB') }}"
      settings: {TimeZone: UTC}

# A preset lies between a source's defaults and its own settings. Three keys are a preset's alone:
#   told_by   a regular expression that the first row of the vendor's files holds, as JSON
#   only_for  the one source that it fits, or several, each with settings of its own
#   forms     other kinds of the vendor's files, each with its `told_by` and the settings that differ

ga4:
  only_for: events
  told_by: '"user_pseudo_id"|"event_timestamp".*"event_params"'
  columns:
    # A batch shares one time, so only the parameters and items tell its events apart.
    message_id:
      from: []
      join: [stream_id, user_pseudo_id, event_timestamp, event_name, batch_event_index, event_params, items]
    anonymous_id: {from: user_pseudo_id}
    type: {from: event_name, values: {page_view: page, screen_view: screen, "*": track}}
    event: {from: event_name}
    timestamp: {from: event_timestamp}
    screen_name: {from: [event_params.firebase_screen, event_params.firebase_screen_class]}
    page_url: {from: event_params.page_location}
    referrer: {from: event_params.page_referrer}
    platform: {from: platform}
    # GA4 also fills these from the referrer, even for an ad's click. Those are left to the URL and referrer.
    campaign_source:
      from: [collected_traffic_source.manual_source, event_params.source]
      unless: &from_referrer
        collected_traffic_source.manual_medium: [organic, referral, (none)]
        event_params.medium: [organic, referral, (none)]
      values: &not_set {(not set): "", (direct): ""}
      otherwise:
        - value: google
          when: &ad_click
            collected_traffic_source.gclid: "*"
            event_params.gclid: "*"
            event_params.page_location: ["*gclid=*", "*gbraid=*", "*wbraid=*"]
          unless: &tagged {event_params.page_location: "*utm_source=*"}
    campaign_medium:
      from: [collected_traffic_source.manual_medium, event_params.medium]
      unless: *from_referrer
      values: *not_set
      otherwise: [{value: cpc, when: *ad_click, unless: *tagged}]
    campaign_name:
      from: [collected_traffic_source.manual_campaign_name, event_params.campaign]
      unless: *from_referrer
      values: *not_set
      # Later visits repeat the last click's campaign, so it counts only at a click.
      otherwise:
        - {from: session_traffic_source_last_click.google_ads_campaign.campaign_name, when: *ad_click, unless: *tagged}
    campaign_term: {from: [collected_traffic_source.manual_term, event_params.term], unless: *from_referrer}
    campaign_content: {from: [collected_traffic_source.manual_content, event_params.content], unless: *from_referrer}
    order_id: {from: [ecommerce.transaction_id, event_params.transaction_id], values: *not_set}

snowplow:
  only_for: events
  # The last is a row that was taken for a header, and split at the commas of its contexts.
  told_by: '^([^\t\n]*\t){130}[^\t]*(\n|$)|"collector_tstamp"|\\t\{\\"schema\\":\s*\\"iglu:'
  quotes: false
  header: [
    app_id, platform, etl_tstamp, collector_tstamp, dvce_created_tstamp, event, event_id, txn_id, name_tracker,
    v_tracker, v_collector, v_etl, user_id, user_ipaddress, user_fingerprint, domain_userid, domain_sessionidx,
    network_userid, geo_country, geo_region, geo_city, geo_zipcode, geo_latitude, geo_longitude, geo_region_name,
    ip_isp, ip_organization, ip_domain, ip_netspeed, page_url, page_title, page_referrer, page_urlscheme,
    page_urlhost, page_urlport, page_urlpath, page_urlquery, page_urlfragment, refr_urlscheme, refr_urlhost,
    refr_urlport, refr_urlpath, refr_urlquery, refr_urlfragment, refr_medium, refr_source, refr_term, mkt_medium,
    mkt_source, mkt_term, mkt_content, mkt_campaign, contexts, se_category, se_action, se_label, se_property,
    se_value, unstruct_event, tr_orderid, tr_affiliation, tr_total, tr_tax, tr_shipping, tr_city, tr_state,
    tr_country, ti_orderid, ti_sku, ti_name, ti_category, ti_price, ti_quantity, pp_xoffset_min, pp_xoffset_max,
    pp_yoffset_min, pp_yoffset_max, useragent, br_name, br_family, br_version, br_type, br_renderengine, br_lang,
    br_features_pdf, br_features_flash, br_features_java, br_features_director, br_features_quicktime,
    br_features_realplayer, br_features_windowsmedia, br_features_gears, br_features_silverlight, br_cookies,
    br_colordepth, br_viewwidth, br_viewheight, os_name, os_family, os_manufacturer, os_timezone, dvce_type,
    dvce_ismobile, dvce_screenwidth, dvce_screenheight, doc_charset, doc_width, doc_height, tr_currency,
    tr_total_base, tr_tax_base, tr_shipping_base, ti_currency, ti_price_base, base_currency, geo_timezone,
    mkt_clickid, mkt_network, etl_tags, dvce_sent_tstamp, refr_domain_userid, refr_device_tstamp, derived_contexts,
    domain_sessionid, derived_tstamp, event_vendor, event_name, event_format, event_version, event_fingerprint,
    true_tstamp,
  ]
  columns:
    # Two events can share an id; only true copies share the fingerprint too.
    message_id: {from: [], join: [event_id, event_fingerprint]}
    # An app's network_userid can change within a visit, and its session context's userId does not.
    anonymous_id:
      from:
        - domain_userid
        - contexts
        - contexts_com_snowplowanalytics_snowplow_client_session_1
        - contexts_com_snowplowanalytics_snowplow_client_session_1_0_1
        - contexts_com_snowplowanalytics_snowplow_client_session_1_0_2
        - network_userid
      extract:
        contexts:
          '"userId"\s*:\s*"(?P<before>[^"]+)"[^{}]*"sessionIndex"|"sessionIndex"[^{}]*"userId"\s*:\s*"(?P<after>[^"]+)"'
        contexts_com_snowplowanalytics_snowplow_client_session_1: &loaded '"user_?[iI]d"\s*:\s*"(?P<id>[^"]+)"'
        contexts_com_snowplowanalytics_snowplow_client_session_1_0_1: *loaded
        contexts_com_snowplowanalytics_snowplow_client_session_1_0_2: *loaded
    type: {from: [event_name, event], values: {page_view: page, screen_view: screen, "*": track}}
    event: {from: [se_action, event_name, event]}
    timestamp: {from: derived_tstamp}
    original_timestamp: {from: dvce_created_tstamp}
    sent_at: {from: dvce_sent_tstamp}
    received_at: {from: collector_tstamp}
    screen_name: {from: unstruct_event.data.data.name}
    page_url: {from: page_url}
    page_path: {from: page_urlpath}
    referrer: {from: page_referrer}
    user_agent: {from: useragent}
    platform: {from: platform, values: {mob: app, "*": ""}}
    device_category: {from: [dvce_type, platform], values: {computer: desktop, mob: mobile, web: ""}}
    campaign_source: {from: mkt_source}
    campaign_medium: {from: mkt_medium}
    campaign_name: {from: mkt_campaign}
    campaign_term: {from: mkt_term}
    campaign_content: {from: mkt_content}
    order_id: {from: [tr_orderid, ti_orderid]}

amplitude:
  only_for: events
  told_by: '^(?=[\s\S]*"event_type")(?=[\s\S]*"event_time")(?=[\s\S]*"(amplitude_id|\$insert_id)")'
  columns:
    # A client's retry has a new uuid and the same $insert_id. event_id is only a counter.
    message_id: {from: [], join: [device_id, event_type, [$insert_id, uuid]]}
    anonymous_id: {from: device_id}
    type:
      from: event_type
      values: {"[Amplitude] Page Viewed": page, Page View: page, "[Amplitude] Screen Viewed": screen, "*": track}
    event: {from: event_type}
    timestamp: {from: event_time}
    received_at: {from: server_received_time}
    screen_name: {from: "event_properties.[Amplitude] Screen Name"}
    # The names with no prefix are the first browser SDK's.
    page_url:
      from: ["event_properties.[Amplitude] Page Location", "event_properties.[Amplitude] Page URL",
             event_properties.page_location]
    page_path: {from: ["event_properties.[Amplitude] Page Path", event_properties.page_path]}
    referrer: {from: [event_properties.referrer, "event_properties.[Amplitude] Previous Page Location"]}
    platform: {from: platform}
    device_category:
      from: device_family
      values: &devices
        {apple iphone: mobile, iphone: mobile, ipod touch: mobile, ios: mobile, android: mobile, apple ipad: tablet,
         ipad: tablet, ipados: tablet, windows: desktop, mac: desktop, mac os x: desktop, linux: desktop,
         chrome os: desktop, chromium os: desktop, "*": ""}
    campaign_source: {from: event_properties.utm_source}
    campaign_medium: {from: event_properties.utm_medium}
    campaign_name: {from: event_properties.utm_campaign}
    campaign_term: {from: event_properties.utm_term}
    campaign_content: {from: event_properties.utm_content}
    order_id: {from: [event_properties.order_id, event_properties.transaction_id]}

mixpanel:
  only_for: events
  told_by: '^(?=[\s\S]*"properties")[\s\S]*"(mp_processing_time_ms|mp_lib|\$mp_api_timestamp_ms)"'
  columns:
    message_id: {from: [], join: [event, properties.distinct_id, properties.time, properties.$insert_id]}
    anonymous_id: {from: [properties.$device_id, properties.distinct_id]}
    user_id: {from: properties.$user_id}
    type: {from: event, values: {$mp_web_page_view: page, "*": track}}
    # An older project's times are on its own clock; the source's `time_zone` names it.
    timestamp: {from: properties.time, local_epochs: true}
    received_at: {from: properties.mp_processing_time_ms}
    page_url: {from: properties.$current_url}
    page_path: {from: properties.current_url_path}
    referrer: {from: properties.$referrer, values: {$direct: ""}}
    platform:
      from: properties.$os
      unless: &has_url {properties.$current_url: "*"}
      values: &apps {ios: ios, ipados: ios, android: android, "*": ""}
    device_category: {from: [properties.$device, properties.$os], values: *devices}
    # On the web these stick to later visits, and the URL tells better.
    campaign_source: {from: properties.utm_source, unless: *has_url}
    campaign_medium: {from: properties.utm_medium, unless: *has_url}
    campaign_name: {from: properties.utm_campaign, unless: *has_url}
    campaign_term: {from: properties.utm_term, unless: *has_url}
    campaign_content: {from: properties.utm_content, unless: *has_url}
    order_id: {from: [properties.order_id, properties.transaction_id]}

posthog:
  only_for: events
  told_by: '"elements_chain"|^(?=[\s\S]*"uuid")(?=[\s\S]*"distinct_id")(?=[\s\S]*"properties")'
  columns:
    message_id: {from: uuid}
    anonymous_id: {from: [properties.$device_id, properties.$anon_distinct_id, distinct_id]}
    # Apps and servers send no $user_id.
    user_id:
      from: [properties.$user_id, distinct_id]
      when: {properties.$user_id: "*", properties.$is_identified: "true", event: $identify}
    type: {from: event, values: {$pageview: page, $screen: screen, $identify: identify, "*": track}}
    received_at: {from: created_at}
    screen_name: {from: properties.$screen_name}
    page_url: {from: properties.$current_url}
    page_path: {from: properties.$pathname}
    referrer: {from: properties.$referrer, values: {$direct: ""}}
    user_agent: {from: properties.$raw_user_agent}
    platform: {from: properties.$os_name, unless: {properties.$lib: web}, values: *apps}
    device_category: {from: properties.$device_type}
    # On the web these stick for as long as the tab is open.
    campaign_source: {from: properties.utm_source, unless: *has_url}
    campaign_medium: {from: properties.utm_medium, unless: *has_url}
    campaign_name: {from: properties.utm_campaign, unless: *has_url}
    campaign_term: {from: properties.utm_term, unless: *has_url}
    campaign_content: {from: properties.utm_content, unless: *has_url}
    order_id: {from: [properties.order_id, properties.transaction_id]}

# Orders from the REST API or a webhook, also as Fivetran's or Airbyte's table.
shopify:
  only_for: transactions
  told_by: '^(?=[\s\S]*"financial_status")[\s\S]*"(total_price|current_total_price)"'
  within: [_airbyte_data, order, node]
  required: [amount]
  decimal: "."
  columns:
    id: {extract: &last_part {id: &number '(?P<id>[^/]+?)(?:\.0)?$', customer.id: *number}}
    kind: {value: order, from: []}
    # An order's own user_id is the member of staff who took it.
    user_id: {from: customer.id, extract: *last_part}
    status:
      from: [financial_status, displayFinancialStatus]
      values: {voided: cancelled, authorized: pending, partially_paid: pending}
      unless: {test: "true"}
      otherwise: [{value: test, when: {test: "true"}}]
    # The current total is after edits and refunds.
    amount: {from: [current_total_price, total_price]}
    currency: {from: [currency, totalPriceSet.shopMoney.currencyCode, currencyCode]}
    deleted: {from: [_fivetran_deleted, deleted_at]}
  forms:
    # The download has a line for each item, and the order's own cells on the first.
    - told_by: '(?i)^(?!.*"total_?price)(?=.*"financial[ _]?status":).*"(total|lineitem[ _]name)":'
      only_when: {Total: "*", Financial Status: "*", Id: "*"}
      decimal: null
      columns:
        id: {from: [Id, Name]}
        amount: {from: Total}
        refunded: {from: Refunded Amount}
    - told_by: '"displayFinancialStatus"|"gid:(//|\\/\\/)shopify\\?/Order\\?/[\s\S]*"totalPriceSet"'
      # A bulk export has its orders' items on lines of their own.
      leave_out: '"__parentId"'
      columns:
        amount: {from: totalPriceSet.shopMoney.amount}
        refunded: {from: totalRefundedSet.shopMoney.amount}

# Charges and refunds from the API, also as Fivetran's or Airbyte's table.
stripe:
  told_by: '"object"\s*:\s*"(charge|refund)"|^(?=[\s\S]*"(ch|py|re)_\w+")[\s\S]*"(amount_refunded|balance_transaction_id)"'
  within: [data.object, _airbyte_data]
  columns:
    amount:
      # Stripe's own list, which keeps cents for ISK, HUF, TWD and UGX.
      scale: &minor_units
        {"*": 100, bif: 1, clp: 1, djf: 1, gnf: 1, jpy: 1, kmf: 1, krw: 1, mga: 1, pyg: 1, rwf: 1, vnd: 1, vuv: 1,
         xaf: 1, xof: 1, xpf: 1, bhd: 1000, jod: 1000, kwd: 1000, omr: 1000, tnd: 1000}
  only_for:
    transactions:
      columns:
        kind: {value: refund, when: &is_refund {id: [re_*, pyr_*]}, default: order}
        user_id: {from: [customer.id, customer], lenient: true}
        status:
          values: {failed: rejected, partially refunded: partially_refunded, uncaptured: pending}
          unless: {captured: "false", refunded: "true", livemode: "false", Mode: test}
          otherwise:
            - {value: test, when: {livemode: "false", Mode: test}}
            - {value: rejected, when: {status: failed}}
            - {value: refunded, when: {refunded: "true", status: refunded}}
            - {value: pending, when: {captured: "false"}}
        refunded: {from: amount_refunded, scale: *minor_units}
        refund_of: {from: [charge.id, charge], when: *is_refund}
        # A charge's amount_refunded has its refunds in it, so they are not taken off twice.
        is_in_refunded: {type: boolean, value: true, when: *is_refund}
        created_at: {from: [created, Created date (UTC), Created (UTC)]}
      forms:
        - told_by: &webhook '^(?=[\s\S]*"evt_)[\s\S]*"object"\s*:\s*"event"'
          only_when: {object: [charge, refund]}
          columns: {updated_at: {from: $.created}}
        # The dashboard's download has whole units.
        - told_by: &download '^(?=.*"Amount":)(?=.*"(ch|py|pi|re)_\w+")|^(?=.*"Created( date)? \(UTC\)").*"Amount Refunded"'
          columns: {id: {from: [id, PaymentIntent ID]}, amount: {scale: 1}, refunded: {scale: 1}}
    payment_events:
      columns:
        # A charge that is exported again after a change is another event.
        event_id: {join: [[id, PaymentIntent ID], status, captured, amount_refunded]}
        payment_id: {from: [payment_intent.id, payment_intent, id], lenient: true}
        status:
          values: {paid: succeeded, partially refunded: succeeded, canceled: cancelled, processing: pending}
          unless: {captured: "false", refunded: "true"}
          otherwise:
            - {value: failed, when: {status: failed}}
            - {value: cancelled, when: {status: canceled}}
            - {value: refunded, when: {refunded: "true"}, unless: {captured: "false"}}
            - {value: pending, when: {captured: "false"}}
        refunded_so_far: {type: decimal, from: amount_refunded, scale: *minor_units}
        timestamp: {from: [created, Created date (UTC), Created (UTC)]}
      forms:
        - told_by: *webhook
          only_when: {object: [charge, payment_intent]}
          columns: {event_id: {from: $.id}, timestamp: {from: $.created}}
        - told_by: *download
          columns: {amount: {scale: 1}, refunded_so_far: {scale: 1}}

# Rows of the API, also as Airbyte's, Fivetran's or BigQuery's table.
google_ads:
  only_for: ad_spend
  told_by: '"(metrics[._])?cost_?[mM]icros"'
  within: _airbyte_data
  columns:
    date: {from: [segments.date, date]}
    source: {value: google}
    medium: {value: cpc}
    campaign: {from: [campaign.name, campaign.id]}
    amount: {from: [metrics.cost_micros, cost_micros], scale: 1000000}
    currency: {from: [customer.currency_code, currency_code, Currency]}
  forms:
    - told_by: '(?i)^(?!.*"(utm_)?source":)(?=.*"cost":)(?=.*"campaign":).*"(day|impr\.?|campaign[ _](status|type))":'
      # Totals also count campaigns that the report's filter hides, so no sum need prove them.
      leave_out: '":"Total: '
      columns:
        date: {from: [Day, Date]}
        campaign: {from: Campaign}
        amount: {from: Cost, scale: 1, default: 0}

# Insights from the API, also as Airbyte's or Fivetran's table.
meta_ads:
  only_for: ad_spend
  told_by: '^(?=[\s\S]*"spend")[\s\S]*"(date_start|account_currency|adset_name|inline_link_clicks)"'
  within: _airbyte_data
  columns:
    date: {from: [date_start, date], last_day: date_stop}
    source: {value: facebook}
    medium: {value: cpc}
    campaign: {from: [campaign_name, campaign_id]}
    amount: {from: spend}
    currency: {from: [account_currency, currency]}
  forms:
    - told_by: '(?i)"amount[ _]spent[ _(]+[a-z]{3}\)?":'
      unpivot: {spend: '(?i)amount[ _]spent[ _(]+(?P<currency>[a-z]{3})\)?'}
      # The summary row.
      leave_out: '(?i)"campaign[ _]name":""'
      columns:
        date: {from: Day, otherwise: [{from: Reporting starts, last_day: Reporting ends}]}
        amount: {default: 0}

# The European Central Bank's table: a column for each currency, in units for one euro.
ecb:
  only_for: exchange_rates
  told_by: '^(?!.*"EUR":)\{"Date":"[^"]*","USD":'
  unpivot: {rate: '(?P<currency>[A-Z]{3})'}
  columns:
    base: {default: eur}
    per_base: {default: true}

# What Frankfurter, Open Exchange Rates and their like answer: a base, and an object of units for one of it.
rates_api:
  only_for: exchange_rates
  told_by: '^(?=[\s\S]*"base(_code)?"\s*:)[\s\S]*"(conversion_)?rates"\s*:\s*\{'
  unpivot: {rate: '(?:conversion_)?rates\.(?P<currency>[A-Z]{3})'}
  columns:
    date: {from: [date, timestamp, time_last_update_unix]}
    base: {from: [base, base_code]}
    per_base: {default: true}

# With or without its schema, wrapped or flattened by ExtractNewRecordState.
debezium:
  told_by: '^(?=[\s\S]*"(before|after)"\s*:)(?=[\s\S]*"op"\s*:\s*"[cudrtm]")|"__deleted"'
  within: [after, before, payload.after, payload.before]
  # The null after a delete, a heartbeat, a logical decoding message, and a schema change.
  skip: '^\{\s*"schema"\s*:\s*null\s*,\s*"payload"\s*:\s*null\s*\}$|(^|"payload"\s*:\s*)\{\s*"ts_ms"\s*:\s*\d+\s*\}|"op"\s*:\s*"m"[\s\S]*"message"\s*:\s*\{|"databaseName"\s*:[\s\S]*"ddl"\s*:'
  # The transaction topic.
  leave_out: '"status"\s*:\s*"(BEGIN|END)"[^{}]*"(event_count|data_collections)"\s*:|\{\s*"status"\s*:\s*"BEGIN"\s*,\s*"id"\s*:\s*"[^"]*"\s*(,\s*"ts_ms"\s*:\s*\d+\s*)?\}'
  connect_types: true
  decimal: "."
  unchanged: __debezium_unavailable_value
  shape: changes
  version: changed_at
  tombstone: deleted
  position: log_position
  truncate: is_truncate
  add_up: []
  columns:
    log_position:
      # Those of MySQL, Postgres, SQL Server and Oracle.
      join: [$.source.file, $.source.pos, $.source.row, $.source.lsn, $.source.commit_lsn, $.source.change_lsn,
             $.source.event_serial_no, $.source.scn]
      # An incremental snapshot has none. MongoDB counts its changes within each second.
      unless: {$.source.pos: "0"}
      otherwise: [{join: [$.source.ts_ms, $.source.ord], when: {$.source.ord: "*"}, unless: {$.source.ord: "-1"}}]
    is_truncate: {type: boolean, value: true, when: {$.op: t, $.payload.op: t}}
    # A flattened row has only the times that `add.fields` names. With none, all tie, and the topic's order decides.
    changed_at:
      type: timestamp
      from: [$.source.ts_us, $.payload.source.ts_us, $.source.ts_ms, $.payload.source.ts_ms, $.ts_ms, $.payload.ts_ms]
      values: {"0": ""}  # Some snapshots have that as the source's time.
      default: "2000-01-01"
    deleted:
      type: boolean
      from: [$.op, $.payload.op, __deleted, deleted]
      values: {d: "true", c: "", u: "", r: "", t: "", "false": ""}

airbyte:
  told_by: '\b_airbyte_(data|raw_id|ab_id)\b'
  within: _airbyte_data
  unchanged: __debezium_unavailable_value
  shape: changes
  version: changed_at
  tombstone: deleted
  position: log_position
  columns:
    log_position: {join: [_ab_cdc_log_file, _ab_cdc_log_pos, _ab_cdc_lsn]}
    changed_at: {type: timestamp, from: [_ab_cdc_updated_at, $._airbyte_extracted_at, $._airbyte_emitted_at]}
    deleted: {type: boolean, from: [_ab_cdc_deleted_at, deleted]}

# A tap's own messages, or the flat rows that a target wrote.
singer:
  told_by: '"_sdc_\w+"|^(?=[\s\S]*"type"\s*:\s*"(RECORD|SCHEMA)")(?=[\s\S]*"stream")|^\{\s*"type"\s*:\s*"STATE"\s*,\s*"value"'
  within: record
  same_in_file: $.stream
  skip: '"type"\s*:\s*"(SCHEMA|STATE|ACTIVATE_VERSION)"'
  shape: changes
  version: changed_at
  tombstone: deleted
  position: table_version
  truncate: is_truncate
  columns:
    # ACTIVATE_VERSION removes the records of earlier versions of the table.
    table_version:
      join: [$.version]
      when: {$.type: [RECORD, ACTIVATE_VERSION]}
      otherwise: [{join: [_sdc_table_version]}]
    is_truncate: {type: boolean, value: true, when: {$.type: ACTIVATE_VERSION}}
    # A bare `updated_at` would keep that spelling from a column that reads `updatedAt`.
    changed_at:
      type: timestamp
      from: [_sdc_extracted_at, $.time_extracted, _sdc_batched_at, _sdc_deleted_at, $.record.updated_at, $.updated_at]
      unless: {$.type: ACTIVATE_VERSION}
    deleted: {type: boolean, from: [_sdc_deleted_at, deleted]}

# AWS DMS's files in S3. Only its changes have the cell Op, in front, and a delete repeats the row's old times.
dms:
  told_by: '^\{\s*"Op"\s*:\s*"[IUD]"|^Op,|^[IUD],\d'
  optional_first: Op
  shape: changes
  version: null
  tombstone: deleted
  position: log_position
  full_load: is_full_load
  add_up: []
  columns:
    log_position: {join: [[AR_H_CHANGE_SEQ, transact_seq]]}
    is_full_load:
      type: boolean
      value: true
      unless: {Op: "*"}
      otherwise: [{value: true, when: {$path: "*/LOAD0*"}}]
    deleted: {type: boolean, from: [Op, deleted], values: {D: "true", I: "", U: ""}}

fivetran:
  told_by: '\b_fivetran_(synced|deleted|active)\b'
  shape: changes
  version: changed_at
  tombstone: deleted
  columns:
    changed_at: {type: timestamp, from: [_fivetran_start, _fivetran_synced]}
    # In history mode, a record is deleted when its latest version is no longer active.
    deleted:
      type: boolean
      value: true
      when: {_fivetran_deleted: ["true", t, "1"], _fivetran_active: ["false", f, "0"]}
      otherwise: [{from: deleted}]

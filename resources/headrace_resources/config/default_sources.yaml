# The built-in sources. A project's `sources` section is merged over these, column by column.
events:
  description: Clickstream events in Segment's format.
  shape: log
  key: message_id
  hash_without: [sent_at, received_at]
  required:
    - [timestamp, original_timestamp, received_at]
  person: user_id
  visitor: [anonymous_id, previous_id]
  columns:
    message_id: {from: messageId}
    anonymous_id: {from: anonymousId}
    user_id: {from: userId}
    previous_id: {from: previousId, lenient: true}
    type: {lowercase: true}
    event: text
    timestamp: timestamp
    original_timestamp: {type: timestamp, from: originalTimestamp}
    sent_at: {type: timestamp, from: sentAt}
    received_at: {type: timestamp, from: receivedAt}
    screen_name: {from: name, lenient: true}
    page_url: {from: [context.page.url, properties.url], lenient: true}
    page_path: {from: [context.page.path, properties.path], lenient: true}
    referrer: {from: [context.page.referrer, properties.referrer], lenient: true}
    user_agent: {from: context.userAgent, lenient: true}
    platform: {from: context.device.type, lenient: true, lowercase: true}
    device_category: {from: device.category, lenient: true, lowercase: true}
    campaign_source: {from: context.campaign.source, lenient: true}
    campaign_medium: {from: context.campaign.medium, lenient: true}
    campaign_name: {from: context.campaign.name, lenient: true}
    campaign_term: {from: context.campaign.term, lenient: true}
    campaign_content: {from: context.campaign.content, lenient: true}
    order_id: {from: properties.order_id, lenient: true}
    context_active: {type: boolean, from: context.active, lenient: true}

transactions:
  description: Orders, offers, inquiries, bids and consignments, one row for each change.
  shape: changes
  key: id
  version: updated_at
  tombstone: deleted
  person: user_id
  columns:
    id: text
    kind: {lowercase: true}
    user_id: text
    status: {lowercase: true}
    amount: decimal
    # Some exports have a `refunded` that is true or false.
    refunded: {type: decimal, lenient: true}
    refund_of: {type: text, lenient: true}
    currency: text
    created_at: timestamp
    updated_at: timestamp
    deleted: boolean

payment_events:
  description: What the payment provider reported about each payment.
  shape: log
  key: event_id
  required: [payment_id, timestamp]
  columns:
    event_id: text
    payment_id: text
    status: {lowercase: true}
    amount: decimal
    currency: text
    app_name: text
    timestamp: timestamp

users:
  description: The Mongo collection of users.
  shape: changes
  key: id
  version: updated_at
  tombstone: deleted
  person: id
  columns:
    id: {from: _id}
    email: text
    status: {lowercase: true}
    created_at: {type: timestamp, from: createdAt}
    updated_at: {type: timestamp, from: updatedAt}
    deleted: boolean

profiles:
  description: The Mongo collection of profiles.
  shape: changes
  key: id
  version: updated_at
  tombstone: deleted
  person: user_id
  columns:
    id: {from: _id}
    user_id: {from: userId}
    name: text
    language: text
    updated_at: {type: timestamp, from: updatedAt}
    deleted: boolean

wallets:
  description: The Mongo collection of wallets.
  shape: changes
  key: id
  version: updated_at
  tombstone: deleted
  person: user_id
  columns:
    id: {from: _id}
    user_id: {from: userId}
    balance: decimal
    updated_at: {type: timestamp, from: updatedAt}
    deleted: boolean

referrals:
  description: The Mongo collection of referrals.
  shape: changes
  key: id
  version: updated_at
  tombstone: deleted
  person: [referrer_id, referee_id]
  columns:
    id: {from: _id}
    referrer_id: {from: referrerId}
    referee_id: {from: refereeId}
    updated_at: {type: timestamp, from: updatedAt}
    deleted: boolean

exchange_rates:
  description: Units of `base` for one unit of a currency, from a date on. With `per_base`, the other way round.
  shape: changes
  per_country: false
  key: [date, currency, base]
  required: [rate]
  columns:
    date: date
    currency: {lowercase: true}
    rate: decimal
    # With none, it is the reporting currency.
    base: {lowercase: true, default: (not set)}
    per_base: boolean

ad_spend:
  description: What a campaign cost on a date.
  shape: changes
  key: [date, source, medium, campaign]
  required: [amount]
  add_up: [amount]
  columns:
    date: date
    source: {lowercase: true, default: (not set)}
    medium: {lowercase: true, default: (not set)}
    campaign: {lowercase: true, default: (not set)}
    amount: decimal
    currency: text

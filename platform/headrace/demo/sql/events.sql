-- Segment events. A device that goes offline sends the second half of its visit days later,
-- and one that misses the acknowledgement sends the visit again.
with batches as (
    select *, unnest([
        { 'first_step': 0, 'end_step': cut, 'delay': 0, 'retry': 0 },
        { 'first_step': cut, 'end_step': steps, 'delay': one_of(visit, 'offline', [2, 3, 5]), 'retry': 0 },
        { 'first_step': 0, 'end_step': repeated_steps, 'delay': below(visit, 'resent', 2), 'retry': 1 }
    ], recursive := true)
    from (
        select
            *,
            if(chance(visit, 'late') < 0.055, steps // 2, steps) as cut,
            if(chance(visit, 'repeats') < 0.01, cut, 0) as repeated_steps
        from visits
    )
),

steps as (
    select
        *,
        hex_id(device, 'device', 32)::uuid as anonymous_id,
        if(logs_in, user_id_of(visitor), null) as user_id,
        1 + below(visit, 'login step', 2) as login_step,
        'https://' || country || '.shop.example' as site,
        unnest(range(first_step, end_step)) as step
    from batches
    where is_due(day + delay) and first_step < end_step
),

actions as (
    select
        *,
        mix(visit, step) as event,
        case
            when step = 0 then one_of(event, 'action', ['/', '/', '/category/', '/product/', '/product/'])
            when logs_in and step = login_step then if(visitor = visit, 'Signed Up', 'Signed In')
            when step >= browsing_steps then [
                'Product Added', '/cart', 'Checkout Started', '/checkout',
                if(kind = 'order', 'Order Completed', 'Request Submitted')
            ][1 + step - browsing_steps]
            else one_of(event, 'action', [
                '/product/', '/product/', '/product/', '/product/', '/product/', '/category/', '/category/',
                '/search', '/', '/help', 'Products Searched', 'Product Added'
            ])
        end as action,
        starts_with(action, '/') as is_page,
        case
            when step >= browsing_steps + 2 then '/checkout'
            when action in ('/product/', 'Product Added') then '/product/' || (1000 + around(event, 'item', 900))
            when action = '/category/'
                then action || one_of(event, 'shelf', ['bags', 'watches', 'shoes', 'cameras', 'books'])
            when action = 'Products Searched' then '/search'
            when is_page then action
            else '/account'
        end as path,
        step = 0 and utm_source is not null as is_tagged,
        started_at + to_milliseconds(step * pace_ms + below(event, 'pause', 9000)) as happened_at,
        happened_at + to_days(delay::integer) + to_milliseconds(200 + 30000 * retry) as sent_at
    from steps
)

select country, sent_at, to_json({
    'messageId': hex_id(event, 'message', 32)::uuid,
    'anonymousId': anonymous_id,
    'userId': if(step >= login_step, user_id, null),
    'type': if(is_page, 'page', 'track'),
    'event': if(is_page, null, action),
    'timestamp': iso(happened_at + interval 80 millisecond),
    'originalTimestamp': iso(happened_at),
    'sentAt': iso(sent_at),
    'receivedAt': iso(sent_at + interval 80 millisecond),
    'context': {
        'page': {
            'url': site || path || if(is_tagged, concat(
                '?utm_source=', utm_source, '&utm_medium=', utm_medium, '&utm_campaign=', utm_campaign
            ), ''),
            'path': path,
            'referrer': if(step = 0, coalesce(referrer, ''), site || '/')
        },
        'campaign': if(is_tagged, { 'source': utm_source, 'medium': utm_medium, 'name': utm_campaign }, null),
        'userAgent': if(
            is_crawler(visitor), one_of(visitor, 'agent', crawlers()), one_of(device, 'agent', browsers())
        )
    },
    'properties': if(converts and step = steps - 1, { 'order_id': transaction_id_of(visit) }, null)
})::varchar as line
from actions

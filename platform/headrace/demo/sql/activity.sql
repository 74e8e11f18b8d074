-- The visits, sales and members of every day that can have a row in this delivery.

create table slots as
with days as (
    select distinct due - delay as day
    from range(getvariable('first_due'), getvariable('last_due') + 1) as dues (due),
        unnest(delays()) as delayed (delay)
    where due - delay between 0 and getvariable('open_days') - 1
)

select day, slot_key(day, slot) as key
from days, range(getvariable('visits_per_day')) as numbered (slot);

-- So that picking by weight is a join on equality.
create table country_shares as select unnest(range(low, high)) as percentile, * from countries;
create table origin_shares as select unnest(range(low, high)) as percentile, * from origins;

create table visits as
with identified as (
    select
        day,
        key as visit,
        -- A returning visitor is the owner of a recent slot, and low slots are the regulars.
        case when chance(key, 'returns') < 0.4 then slot_key(
            greatest(0, day - around(key, 'days away', 6)),
            floor(pow(chance(key, 'who'), 2) * getvariable('visits_per_day'))
        ) else key end as visitor
    from slots
)

select
    day, visit, visitor, country, currency, price_factor, referrer, utm_source, utm_medium, utm_campaign,
    moment_on(day, visit, utc_offset_hours) as started_at,
    15000 + below(visit, 'pace', 75000) as pace_ms,
    is_member(visitor) and chance(visit, 'converts') < conversion as converts,
    is_member(visitor) and (converts or visitor = visit or chance(visit, 'logs in') < 0.6) as logs_in,
    -- The funnel's leak: in Indonesia, far more visitors give up at the checkout.
    not converts and chance(visit, 'gives up') < if(country = 'id', 0.09, 0.01) as gives_up,
    -- Members have a second device, on which they always sign in.
    if(logs_in and visitor != visit and chance(visit, 'device') < 0.3, mix(visitor, 'second'), visitor) as device,
    1 + 2 * converts::integer + least(40, around(visit, 'length', 5.2)) as browsing_steps,
    browsing_steps + 5 * converts::integer + 4 * gives_up::integer as steps,
    one_of(visit, 'kind', ['order', 'order', 'order', 'order', 'offer', 'inquiry', 'bid', 'consignment']) as kind
from identified
inner join country_shares on country_shares.percentile = below(visitor, 'country', 100)
inner join origin_shares on origin_shares.percentile = below(visit, 'origin', 100);

create macro transaction_id_of(visit) as 'T' || hex_id(visit, 'transaction', 14);

create table sales as
select
    day, visit, visitor, country, currency, kind,
    ((8 + around(visit, 'price', 70) + 0.9) * price_factor)::decimal(18, 2) as amount,
    started_at + to_milliseconds((steps - 1) * pace_ms) as created_at,
    one_of(visit, 'closes', case kind
        when 'order' then [0, 0, 0, 1, 2]
        when 'consignment' then [45, 95]
        else [1, 3, 9, 45]
    end) as days_open,
    created_at + to_days(days_open::integer) + to_seconds(60 + below(visit, 'closing', 900)) as closed_at,
    chance(visit, 'outcome') < if(kind = 'order', 0.9, 0.6) as is_bought
from visits
where converts;

-- One row for each version of a member's documents: as made, and for some as changed days later.
create table members as
with joined as (
    select
        day, key as visitor, country, language, price_factor,
        moment_on(day, key, utc_offset_hours) as created_at,
        unnest(if(chance(key, 'changes') < 0.15, [0, one_of(key, 'change', [1, 3, 9, 45])], [0])) as age_days
    from slots
    inner join country_shares on percentile = below(key, 'country', 100)
    where is_member(key)
)

select *, created_at + to_days(age_days::integer) as updated_at
from joined
where is_due(day + age_days);

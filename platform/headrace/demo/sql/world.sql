-- What never changes. Chance comes from hashing a row's key, so no day depends on another.

create macro mix(key, label) as hash(xor(key, hash(label)));
create macro chance(key, label) as (mix(key, label) >> 11) / 9007199254740992;
create macro below(key, label, size) as (mix(key, label) % size::ubigint)::bigint;
create macro one_of(key, label, choices) as choices[1 + below(key, label, len(choices))];
-- Mostly small, with a long tail.
create macro around(key, label, mean) as floor(-ln(1 - chance(key, label)) * mean)::bigint;
create macro slot_key(day, slot) as mix(mix(hash(getvariable('seed')), day::bigint), slot::bigint + 1000000);

create macro hex_id(key, label, size) as left(md5(key::varchar || label), size);
create macro user_id_of(visitor) as hex_id(visitor, 'user', 24);
create macro iso(moment) as strftime(moment, '%Y-%m-%dT%H:%M:%S.%gZ');
create macro mongo_id(id) as { '$oid': id };
create macro mongo_date(moment) as { '$date': iso(moment) };
create macro is_due(day) as day between getvariable('first_due') and getvariable('last_due');

-- Every number of days by which any row trails its visit.
create macro delays() as [0, 1, 2, 3, 5, 9, 45, 95];

-- Each takes the visitors whose percentile is in [low, high).
create table countries as
from (values
    ('id', 0, 22, 7, 'IDR', 12000, 'id', 0.000061),
    ('sg', 22, 36, 8, 'SGD', 1, 'en', 0.74),
    ('my', 36, 49, 8, 'MYR', 3, 'ms', 0.22),
    ('ph', 49, 61, 8, 'PHP', 43, 'en', 0.017),
    ('th', 61, 71, 7, 'THB', 25, 'th', 0.029),
    ('vn', 71, 80, 7, 'VND', 19000, 'vi', 0.000039),
    ('tw', 80, 87, 8, 'TWD', 24, 'zh', 0.031),
    ('au', 87, 94, 10, 'AUD', 1, 'en', 0.65),
    ('kr', 94, 100, 9, 'KRW', 1000, 'ko', 0.00072)
) as given (country, low, high, utc_offset_hours, currency, price_factor, language, dollars);

-- How visits arrive, and how often a member who arrives so starts a transaction.
create table origins as
from (values
    (0, 27, null, null, null, null, 0.22),
    (27, 52, 'https://www.google.com/', null, null, null, 0.16),
    (52, 55, 'https://www.bing.com/', null, null, null, 0.16),
    (55, 69, 'https://www.google.com/', 'google', 'cpc', 'brand', 0.30),
    (69, 77, 'https://l.facebook.com/', 'facebook', 'cpc', 'new_arrivals', 0.10),
    (77, 85, 'https://www.instagram.com/', null, null, null, 0.06),
    (85, 93, null, 'newsletter', 'email', 'weekly_picks', 0.45),
    (93, 97, 'https://blog.example/best-finds', null, null, null, 0.18),
    (97, 100, null, 'adnetwork', 'display', 'retargeting', 0.04)
) as given (low, high, referrer, utm_source, utm_medium, utm_campaign, conversion);

create macro browsers() as [
    'Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1',
    'Mozilla/5.0 (iPhone; CPU iPhone OS 17_7 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1',
    'Mozilla/5.0 (Linux; Android 15; SM-S921B) AppleWebKit/537.36 Chrome/139.0.0.0 Mobile Safari/537.36',
    'Mozilla/5.0 (Linux; Android 14; CPH2579) AppleWebKit/537.36 Chrome/138.0.0.0 Mobile Safari/537.36',
    'Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/139.0.0.0 Mobile Safari/537.36',
    'Mozilla/5.0 (iPad; CPU OS 18_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1',
    'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/139.0.0.0 Safari/537.36',
    'Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:142.0) Gecko/20100101 Firefox/142.0',
    'Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/18.5 Safari/605.1.15'
];
create macro crawlers() as [
    'Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)',
    'Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)',
    'Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)'
];

create macro is_crawler(visitor) as chance(visitor, 'role') < 0.04;
create macro is_member(visitor) as chance(visitor, 'role') >= 0.8;
create macro moment_on(day, key, utc_offset_hours) as
    getvariable('first_day')::timestamp + to_days(day::integer) - to_hours(utc_offset_hours)
    + to_milliseconds(below(key, 'minute', 3600000) + 3600000 * one_of(
        key, 'hour', [0, 2, 6, 7, 8, 9, 10, 11, 12, 12, 13, 14, 15, 16, 17, 18, 19, 20, 20, 21, 21, 22, 22, 23]
    ));

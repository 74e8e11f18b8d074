-- How values are read when they are not in their plainest form. What does not fit gives null.

-- A member to put in front of a row's own, if the cell is text that holds a JSON object.
create macro opened_cell(document, name, place) as list_transform(
    [json_extract_string(document, place)],
    lambda held: case when held like '{%' and json_valid(held) then to_json(name) || ':' || held || ',' end
)[1];

-- DuckDB reads 40.10 as a double, but keeps "40.10" as written. The added 0 ends the last match.
create macro with_numbers_quoted(document) as regexp_replace(
    document || '0', '((?:"(?:[^"\\]|\\.)*"|[^"\d-]|-[a-zA-Z])*)(-?\d[\d.eE+-]*)', '\1"\2"', 'g'
)[:-4];

-- A cell is a value's text and its form: 'text', 'number' (never ambiguous) or 'nested'.
create macro cell(held, form) as case when held <> '' then { 'text': held, 'form': form } end;

create macro mongo_cell(wrapper) as list_transform(
    [json_extract_string(wrapper, [
        '/$date/$numberLong', '/$date', '/$timestamp/t',
        '/$numberLong', '/$numberInt', '/$numberDouble', '/$numberDecimal',
        '/$binary/subType', '/$type', '/$binary/base64', '/$binary',
        '/$oid', '/$uuid', '/$symbol', '/$id/$oid', '/$id', '/$undefined'
    ])],
    lambda part: case
        when regexp_full_match(coalesce(part[1], part[2]), '-?\d+(\.0+)?') then cell(coalesce(
            strftime(try(epoch_ms(coalesce(part[1], part[2])::bigint)), '%Y-%m-%dT%H:%M:%S.%gZ'), wrapper
        ), 'text')
        when coalesce(part[3], part[4], part[5], part[6], part[7]) is not null
            then cell(coalesce(part[3], part[4], part[5], part[6], part[7]), 'number')
        when coalesce(part[8], part[9]) in ('4', '04')
            then cell(coalesce(try(from_base64(list_any_value(part[10:11]))::uuid::varchar), wrapper), 'text')
        when coalesce(part[2], list_any_value(part[10:16])) is not null
            then cell(coalesce(part[2], list_any_value(part[10:16])), 'text')
        when part[17] is null then cell(wrapper, 'nested')
    end
)[1];

create macro json_cell(held, kind) as case
    when held = 'NaN' and kind <> 'VARCHAR' then null
    when held like '{"$%' and json_valid(held) then mongo_cell(held)
    when kind = 'VARCHAR' then cell(regexp_replace(held, '^[\s\p{Z}]+|[\s\p{Z}]+$', '', 'g'), 'text')
    else cell(held, if(kind in ('OBJECT', 'ARRAY'), 'nested', 'number'))
end;

create macro tidy(held) as translate(
    trim(regexp_replace(held, '[\s\p{Z}]+', ' ', 'g')), '０１２３４５６７８９．，：－−’', '0123456789.,:--'''
);

-- What exports write for no value in a column that is not text.
create macro means_missing(held) as
lower(tidy(held)) in ('', 'null', 'none', 'nil', 'nan', 'nat', 'na', 'n/a', '#n/a', '\n', '-', '–', '—');

create macro as_boolean(held) as case
    when lower(tidy(held)) in ('true', 't', 'yes', 'y', 'on', '1', '1.0') then true
    when lower(tidy(held)) in ('false', 'f', 'no', 'n', 'off', '0', '0.0') then false
end;

create macro as_integer(held) as case
    when try_cast(held as decimal(38, 9)) % 1 = 0 then try_cast(try_cast(held as decimal(38, 9)) as bigint)
end;

create macro as_float(held) as case when isfinite(try_cast(held as double)) then held::double end;

create macro as_json(held) as case
    when regexp_matches(held::varchar, '^"[{[]') and json_valid(held ->> '$') then json(held ->> '$')::varchar
    when held::varchar not in ('null', '""') then held::varchar
end;

-- Digits as they read with `mark` before the fraction and `separator` between groups.
create macro digits_with(digits, mark, separator) as case
    when regexp_full_match(
        digits,
        '(\d+|[1-9]\d{0,2}([ ''' || separator || ']\d{2,3})*[ ''' || separator || ']\d{3})'
        || '([' || mark || ']\d*)?([eE][+-]?\d+)?|[' || mark || ']\d+'
    ) then replace(translate(digits, ' ''' || separator, ''), mark, '.')
end;

-- [with a decimal point, with a decimal comma]
create macro number_readings(given) as case
    when given.form = 'number' then [given.text, given.text]
    when given.form = 'text' then list_transform(
        [regexp_extract(
            regexp_replace(
                tidy(given.text),
                ' ?(?:[A-Z]{0,3}\p{Sc}|^Rp\.?|^RM|^[A-Z]{3} | [A-Z]{3}$) ?', ''
            ),
            '^(?:\+?([\d.,].*\d|\d\.?)|-([\d.,].*)|([\d.,].*)-|\((.*)\))$',
            ['plus', 'before', 'after', 'within']
        )],
        lambda part: list_transform(
            [
                digits_with(concat(part.plus, part.before, part.after, part.within), '.', ','),
                digits_with(concat(part.plus, part.before, part.after, part.within), ',', '.')
            ],
            lambda digits: if(part.plus = '', '-', '') || digits
        )
    )[1]
end;

-- [day first, month first], from a date whose parts have single spaces between them.
create macro day_readings(written) as case
    when regexp_full_match(written, '\d\d? \d\d? \d{4}')
        then [try_strptime(written, '%d %m %Y'), try_strptime(written, '%m %d %Y')]
    when regexp_full_match(written, '\d\d? \d\d? \d\d')
        then [try_strptime(written, '%d %m %y'), try_strptime(written, '%m %d %y')]
    else list_transform([case
        when regexp_full_match(written, '\d{8}') then try_strptime(written, '%Y%m%d')
        when regexp_matches(written, '^\d{4} ')
            then try_strptime(written, ['%Y %m %d', '%Y %b %d', '%Y %B %d'])
        when regexp_matches(written, ' \d{4}$')
            then try_strptime(written, ['%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y'])
        else try_strptime(written, ['%d %b %y', '%d %B %y', '%b %d %y', '%B %d %y'])
    end], lambda found: [found, found])[1]
end;

create macro time_of_day(part) as case
    when part.hour = '' then interval 0 second
    when part.hour::int > if(part.half = '', 24, 12) or part.minute > '59' or part.second > '60' then null
    else to_microseconds(
        if(part.half = '', part.hour::int, part.hour::int % 12 + if(part.half = 'p', 12, 0)) * 3600000000
        + part.minute::int * 60000000::bigint + ('0' || part.second || rpad(part.fraction, 6, '0'))::bigint
    )
end;

-- With no `zone` the time stays as written, which is what a date column wants.
create macro in_utc(written, part, zone) as case
    when zone is null then written
    when part.sign <> '' then written - to_minutes(
        (part.sign || '1')::int * (part.zone_hours::int * 60 + ('0' || part.zone_minutes)::int)
    )
    when part.utc <> '' or zone = 'UTC' then written
    else timezone('UTC', timezone(zone, written))
end;

create macro from_epoch(number) as
try(make_timestamp((number * if(abs(number) < 100000000000, 1000000, 1000))::bigint));

create macro from_serial(days, zone) as in_utc(
    timestamp '1899-12-30' + to_seconds(round(days * 86400)),
    { 'sign': '', 'utc': '', 'zone_hours': '0', 'zone_minutes': '' },
    zone
);

create macro spelled_time_readings(written, zone) as list_transform(
    [regexp_extract(
        regexp_replace(written, '^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)', '\1 \2:\3:\4'),
        '^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(.*?)'
        || '(?:(?:t|,? |,? at )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?'
        || ' ?(z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?)?(?: utc| ?\(.*\)|\[.*\])?)?$',
        ['day', 'hour', 'minute', 'second', 'fraction', 'half', 'utc', 'sign', 'zone_hours', 'zone_minutes']
    )],
    lambda part: list_transform(
        day_readings(trim(regexp_replace(
            regexp_replace(replace(part.day, 'sept ', 'sep '), '(\d)(?:st|nd|rd|th)\b', '\1'),
            '[-/., 年月日년월일]+', ' ', 'g'
        ))),
        lambda midnight: in_utc(midnight + time_of_day(part), part, zone)
    )
)[1];

-- [day first, month first]
create macro time_readings(given, zone) as list_transform(
    case
        -- DuckDB would take words such as 'epoch' for times.
        when given.form = 'nested' or not regexp_matches(tidy(given.text), '\d') then null
        -- A spreadsheet's count of days, which as seconds would be a time on 1 January 1970.
        when given.form = 'text' and regexp_full_match(given.text, '[1-7]\d{4}([.,]\d+)?')
            then list_transform([1, 2], lambda _: from_serial(replace(given.text, ',', '.')::double, zone))
        -- Digits that spell a date, as 20260504 does, are not a time in 1970.
        when given.form = 'number' or (
            regexp_full_match(given.text, ' *-?\d+(\.\d+)? *')
            and not regexp_full_match(given.text, '(19|20)\d\d[01]\d[0-3]\d(\d{6})?')
        ) then list_transform([1, 2], lambda _: from_epoch(try_cast(given.text as decimal(30, 6))))
        else spelled_time_readings(lower(tidy(given.text)), zone)
    end,
    lambda found: case when year(found) between 1 and 9999 then found end
);

create macro is_ambiguous(readings) as readings[1] <> readings[2];

create macro only_reading(readings) as case
    when is_ambiguous(readings) then null else coalesce(readings[1], readings[2])
end;

-- An aggregate: for each style, whether some value can only be read that way.
create macro sole_readings(readings) as [
    bool_or(readings[1] is not null and readings[2] is null),
    bool_or(readings[2] is not null and readings[1] is null)
];

create macro shown(held) as '''' || if(length(held) > 80, left(held, 80) || '...', held) || '''';

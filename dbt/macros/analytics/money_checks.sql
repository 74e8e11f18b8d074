{# Lists the currencies and days whose amounts could not be converted. #}
{% test missing_rates(model) %}
select unconverted_currency as currency,
    min(unconverted_day) as first_day,
    max(unconverted_day) as last_day,
    count(distinct unconverted_day) as days,
    count(*) as amounts
from {{ model }}
where unconverted_currency is not null
group by 1
{% endtest %}


{# Lists the rates in use that are far from their currency's usual worth, or from the rate of a few days before. #}
{% test doubtful_rates(model) %}
with used as (
    select
        upper(foreign_currency) as currency,
        day,
        cast(rate as {{ built_in.sql_type('float') }}) as rate,
        lag(day) over (partition by foreign_currency order by day) as day_before,
        lag(cast(rate as {{ built_in.sql_type('float') }})) over (partition by foreign_currency order by day) as rate_before,
        case foreign_currency
            when '' then 1.0
            {%- for currency, rate in built_in.analytics().rough_rates.items() %}
            when '{{ currency }}' then {{ '%e' | format(rate) }}
            {%- endfor %}
        end as usual_rate
    from {{ model }}
),

judged as (
    select
        *,
        case
            when rate > usual_rate * 5 or rate * 5 < usual_rate
                then 'is implausible; if the file has units for one of its base, set columns.per_base.default: true'
            when {{ built_in.days_between('day_before', 'day') }} <= 7 and (rate > rate_before * 1.25 or rate * 1.25 < rate_before)
                then 'jumps by more than a quarter'
        end as problem
    from used
)

select currency, problem, min(day) as first_day, max(day) as last_day
from judged
where problem is not null
group by 1, 2
{% endtest %}


{# Lists the campaigns that have spend and never a session. Most often their links are tagged with other names. #}
{% test spend_meets_sessions(model) %}
select country, campaign_source, campaign_medium, campaign_name, sum(spend) as spend
from {{ model }} as campaigns
group by 1, 2, 3, 4
having sum(campaigns.sessions) = 0 and {{ built_in.count_where('coalesce(campaigns.spend, 1) != 0') }} > 0
{% endtest %}

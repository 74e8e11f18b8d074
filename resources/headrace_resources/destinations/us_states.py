"""The two-letter codes of the US states and territories, by their names in lower-case letters only."""

_PAIRS = """
    alabama:al alaska:ak arizona:az arkansas:ar california:ca colorado:co connecticut:ct delaware:de
    florida:fl georgia:ga hawaii:hi idaho:id illinois:il indiana:in iowa:ia kansas:ks kentucky:ky
    louisiana:la maine:me maryland:md massachusetts:ma michigan:mi minnesota:mn mississippi:ms
    missouri:mo montana:mt nebraska:ne nevada:nv newhampshire:nh newjersey:nj newmexico:nm newyork:ny
    northcarolina:nc northdakota:nd ohio:oh oklahoma:ok oregon:or pennsylvania:pa rhodeisland:ri
    southcarolina:sc southdakota:sd tennessee:tn texas:tx utah:ut vermont:vt virginia:va washington:wa
    westvirginia:wv wisconsin:wi wyoming:wy districtofcolumbia:dc washingtondc:dc americansamoa:as
    guam:gu northernmarianaislands:mp puertorico:pr virginislands:vi usvirginislands:vi
"""
US_STATES = dict(pair.split(":") for pair in _PAIRS.split())

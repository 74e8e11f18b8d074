import pytest

from headrace_assets.extract.feeds import feeds
from headrace_resources.errors import UsageError

MONGODB = {"uri": "${MONGO_URI}", "database": "shop_{country}", "collection": "c"}
SHARED = MONGODB | {"database": "shop"}
COLUMNS = {"columns": {"n": "integer"}}


@pytest.mark.parametrize(
    ("source", "countries"),
    [
        ({"mongodb": MONGODB}, ["sg", "au"]),
        ({"mongodb": MONGODB | {"countries": "au"}}, ["au"]),
        ({"mongodb": SHARED, "country": "sg"}, ["sg"]),
        ({"mongodb": SHARED, "per_country": False}, ["all"]),
        ({"mongodb": MONGODB, "enabled": False}, []),
    ],
)
def test_each_country_is_a_feed_and_needs_no_variable_to_load(sandbox, source, countries):
    sandbox.configure(sources={"items": COLUMNS | source})
    assert [feed.country for feed in feeds(sandbox.project.config)] == countries


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"mongodb": MONGODB | {"uri": "mongodb://me:hunter2@host/"}}, "it holds a password"),
        ({"mongodb": "mongodb://me:hunter2@host/"}, "expected uri, database and collection"),
        ({"mongodb": SHARED}, "every country would get the same records"),
        ({"mongodb": MONGODB | {"countries": ["xx"]}}, "'xx' is not in countries"),
        ({"mongodb": SHARED, "country_field": "c"}, "names no country"),
        ({"mongodb": MONGODB, "key": "n"}, "names only the _id"),
    ],
)
def test_what_could_not_mirror_a_collection_is_refused(sandbox, source, words):
    sandbox.configure(sources={"items": COLUMNS | source})
    with pytest.raises(UsageError, match=words) as refusal:
        _ = sandbox.project
    assert "hunter2" not in str(refusal.value)

import pytest

from headrace.scaffold import create_project
from headrace_assets.models.generated import generated_files
from headrace_resources.errors import UsageError
from headrace_resources.project import Project
from support.documents import code_blocks


def loaded(folder, text, environment=None):
    (folder / "headrace.yaml").write_text(text)
    return Project.find(folder, environment)


def test_the_starter_file_states_the_defaults(tmp_path):
    written = create_project(tmp_path / "new").config
    assert written == loaded(tmp_path, "").config
    assert (len(written.sources), len(written.countries)) == (9, 9)


def test_init_does_not_overwrite_a_project(tmp_path):
    loaded(tmp_path, "# mine")
    with pytest.raises(UsageError, match="exists already"):
        create_project(tmp_path)
    assert (tmp_path / "headrace.yaml").read_text() == "# mine"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sesions: {}", "unknown key 'sesions'; did you mean 'sessions'"),
        ("countries: {sg: Asia/Singapure}", r"countries\.sg: .* such as Asia/Singapore"),
        ("countries: {'s g': UTC}", "countries.s g: .*lower-case letters"),
        ("sessions: {gap_minutes: soon}", r"sessions\.gap_minutes: .*number.*'soon'"),
        ("sessions: {activities: {event: [A]}}", "column 'event_count' already"),
        ("sessions: {pass_through: [plan]}", "declare it under sources.events.columns"),
        ("sources: {events: {columns: {timestamp: text}}}", r"timestamp\.type: the models need timestamp"),
        ("sources: {users: {key: email}}", r"users\.key: .*from: your_field"),
        ("sources: {stock: {columns: {sku: text}, key: skus}}", r"sources\.stock: .*did you mean 'sku'"),
        ("sources: {stock: {columns: {sku: money}}}", r"stock\.columns\.sku\.type: .*'decimal'"),
        ("sources: {stock: {shape: changes, columns: {sku: text}}}", "needs a key"),
        ("sources: {events: {pattern: 'logs/{day}/**'}}", "set country or country_field"),
        ("transactions: {closed: [Paid]}", "'paid' is in both"),
        ("warehouse: {type: oracle}", "warehouse: type must be duckdb or bigquery"),
        ("environments: {production: {}}", "did you mean 'prod'"),
        ("environments: {prod: {sessions: {}}}", "cannot differ by environment"),
        ("lake: ${NOT_SET_ANYWHERE}", "'NOT_SET_ANYWHERE', which is not set"),
        ("countries:\n  sg: UTC\n  sg: UTC", "line 3, column 3: 'sg' appears twice"),
        ("countries:\n\tsg: UTC", "line 2, column 1"),
        ("- sg", "expected lines of 'key: value'"),
    ],
)
def test_a_mistake_names_its_key_and_fix(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        loaded(tmp_path, text)


def test_norway_is_a_country_and_not_false(tmp_path):
    assert loaded(tmp_path, "countries: {no: Europe/Oslo}").config.countries == {"no": "Europe/Oslo"}


def test_a_default_source_is_remapped_field_by_field_or_turned_off(tmp_path):
    text = "sources: {wallets: false, events: {columns: {timestamp: {from: derived}}}}"
    config = loaded(tmp_path, text).config
    columns = config.sources["events"].columns
    assert (columns["timestamp"].type, columns["timestamp"].fields) == ("timestamp", ["derived"])
    assert columns["user_id"].fields == ["userId"]
    assert "wallets" not in config.active_sources


def test_a_new_country_adds_no_sql_file(tmp_path):
    one = generated_files(loaded(tmp_path, "countries: {sg: UTC}").config)
    two = generated_files(loaded(tmp_path, "countries: {sg: UTC, nz: Pacific/Auckland}").config)
    assert one.keys() == two.keys()
    assert "events_nz" in two["models/staging/_generated.yml"]


def test_environments_keep_apart(tmp_path, monkeypatch):
    text = "environments: {prod: {landing: inbox}}"
    dev, prod = loaded(tmp_path, text), loaded(tmp_path, text, "prod")
    assert (dev.config.landing, prod.config.landing) == ("landing", "inbox")
    assert dev.ledger.url != prod.ledger.url
    assert dev.lake.url != prod.lake.url
    assert dev.warehouse.url != prod.warehouse.url
    monkeypatch.setenv("HEADRACE_ENV", "production")
    with pytest.raises(UsageError, match="HEADRACE_ENV is 'production'"):
        Project.find(tmp_path)


def test_two_environments_cannot_share_a_ledger(tmp_path):
    assert loaded(tmp_path, "ledger: one.sqlite").ledger
    with pytest.raises(UsageError, match="belongs to dev"):
        assert loaded(tmp_path, "ledger: one.sqlite", "prod").ledger


def test_the_project_is_found_from_a_folder_below(tmp_path, monkeypatch):
    project = create_project(tmp_path)
    monkeypatch.chdir(tmp_path / "dbt" / "models")
    assert Project.find().root == project.root


@pytest.mark.parametrize("text", code_blocks("docs/configuration.md", "yaml"))
def test_the_manuals_examples_load(tmp_path, text):
    assert loaded(tmp_path, text).config.active_sources

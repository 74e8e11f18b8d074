"""What an error says to whom."""

import errno
from unittest.mock import Mock

import duckdb
import pytest

from headrace import cli
from headrace_resources.errors import HeadraceError, as_headrace_error, in_full

ADDRESS = "ann@example.com"


def test_a_warehouses_message_is_kept_apart_however_it_quotes(sandbox):
    with pytest.raises(HeadraceError) as caught:
        sandbox.project.warehouse.query(f"select cast('{ADDRESS}' as timestamp)")
    assert str(caught.value) == "DuckDB raised ConversionException"
    assert f'"{ADDRESS}"' in in_full(caught.value)


def test_an_engines_error_that_nothing_caught_is_kept_apart_and_a_bug_is_left_alone():
    with pytest.raises(duckdb.Error) as caught:
        duckdb.sql(f"select cast('{ADDRESS}' as timestamp)").fetchall()
    known = as_headrace_error(caught.value)
    assert ADDRESS not in str(known) and ADDRESS in known.values
    assert as_headrace_error(KeyError("raw")) is None


def test_a_chained_system_error_leaves_its_traceback_in_a_log(monkeypatch, tmp_path, capsys):
    def faulty_command():
        try:
            raise OSError(errno.EBADF, "Bad file descriptor")
        except OSError as error:
            raise ValueError(ADDRESS) from error

    monkeypatch.setattr(cli, "app", faulty_command)
    monkeypatch.setattr(cli, "gc", Mock())
    monkeypatch.setattr(cli, "show_notices", Mock())
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(SystemExit):
        cli.main()

    [log] = tmp_path.glob("headrace-error-*.log")
    said = capsys.readouterr().err
    assert "Error: [Errno 9] Bad file descriptor" in said and str(log) in said
    assert "ValueError, raised at" in log.read_text() and "in faulty_command" in log.read_text()
    assert ADDRESS not in log.read_text()

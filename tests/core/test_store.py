"""A study's database, once something else has altered it."""

import sqlite3
from contextlib import closing

import pytest

import hpo
from hpo.store import DATABASE, writing_store


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("DROP TABLE points", "'points' is missing"),
        ("ALTER TABLE jobs DROP COLUMN draw", "'jobs' is not as hpo writes it"),
        ("ALTER TABLE attempts ADD COLUMN remark", "'attempts' is not as hpo writes it"),
    ],
)
def test_altered_tables_are_named_and_the_disk_is_not_blamed(tmp_path, statement, complaint):
    with writing_store(tmp_path, {}):
        pass
    with closing(sqlite3.connect(tmp_path / DATABASE, isolation_level=None)) as connection:
        connection.execute(statement)
    with pytest.raises(hpo.InputError, match=complaint):
        hpo.load_study(tmp_path)
    with pytest.raises(hpo.InputError, match=complaint), writing_store(tmp_path, {}):
        pass

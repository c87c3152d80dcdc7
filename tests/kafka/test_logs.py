import json
import logging

import pytest

from vitalmend.agent.logs import start_logging


@pytest.fixture(autouse=True)
def restore_logging():
    handlers, level = logging.root.handlers[:], logging.root.level
    yield
    logging.root.handlers, logging.root.level = handlers, level


def test_each_entry_is_one_json_object_with_its_fields(capsys):
    start_logging("info", "auto")
    logging.getLogger("agent.worker").info("two\nlines", extra={"partitions": [0, 2]})
    entry = json.loads(capsys.readouterr().err)
    assert (entry["level"], entry["message"], entry["partitions"]) == ("info", "two\nlines", [0, 2])


def test_libraries_never_log_records_and_complain_once(capsys):
    start_logging("debug", "text")
    library = logging.getLogger("aiokafka.producer.producer")
    library.debug("Sending (key=ann value=112)")
    for _ in range(5):
        library.error("Unable to connect")
        logging.getLogger("agent.worker").error("input was lost")
    logged = capsys.readouterr().err
    assert [logged.count(text) for text in ("key=ann", "Unable", "was lost")] == [0, 1, 5]

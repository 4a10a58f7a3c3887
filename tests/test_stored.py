"""What users have stored in each released format still opens. The files in `stored` are never rewritten."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from streamsel import StreamSelector
from streamsel.service.partition_jobs import PartitionJobs

STORED = Path(__file__).with_name("stored")
ROWS = np.arange(120)


def selection(jobs):
    outputs = jobs.flush().outputs
    assert [value for kind, _, value in outputs if kind == "errors"] == []
    job = json.loads([value for kind, _, value in outputs if kind == "selected"][-1])
    return job["seen"], job["closed"], {pick["name"] for pick in job["selected"]}


@pytest.mark.parametrize("rule", ["joint", "pairwise"])
def test_a_selector_of_format_1_goes_on(rule):
    selector = StreamSelector.load(STORED / f"selector-1-{rule}.bin")
    assert (selector.seen, set(selector.selected)) == (3, {"a", ("b", 1)})
    assert list(selector.label_weights) == ["high a", "high b", "c"]
    assert selector.add("again", ROWS * 37 % 101 / 10).member == "a"
    assert selector.add("c", ROWS % 7 < 3).kept


def test_messages_of_version_1_make_a_job():
    jobs = PartitionJobs({}, {})
    for offset, line in enumerate((STORED / "messages-1.jsonl").read_bytes().splitlines()):
        jobs.handle(b"job", line, offset)
    assert selection(jobs) == (4, True, {"a", "b", "c"})


def test_a_state_topic_of_format_1_goes_on_in_the_middle_of_a_message():
    jobs = PartitionJobs(msgspec.msgpack.decode((STORED / "state-1.msgpack").read_bytes()), {})
    assert jobs.offset == 5
    jobs.handle(b"job", (STORED / "last-part-1.msgpack").read_bytes(), 5)
    assert selection(jobs) == (4, False, {"a", "b", "c"})

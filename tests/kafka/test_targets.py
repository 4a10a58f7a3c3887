"""A job with numeric targets decides as the library does, with what returns from the reserve."""

import json

import pytest
from instances import Service
from samples import comeback

from streamsel import StreamSelector
from streamsel.connectors import Cluster, JobClient


@pytest.mark.parametrize("restart", [False, True])
def test_a_retraction_brings_back_a_runner_up(kafka, prefix, restart):
    targets, features = comeback()
    selector = StreamSelector(targets)
    expected = [*selector.add_many(features), selector.remove("area")]
    assert expected[-1].returned == ("rooms",)
    with Service(kafka, prefix, partitions=1) as service, JobClient(Cluster(kafka, prefix=prefix), "houses") as job:
        job.open(targets, decisions="all")
        job.add_many(features)
        job.flush()
        service.wait_seen({"houses": len(features)})
        if restart:  # The reserve then comes from the state topic.
            service.stop(service.instances[0])
            service.start()
        job.retract("area")
        job.close()
        selection = service.wait_closed("houses")
        service.outputs.read_to_end()
    told = [{name: decision[name] for name in expected[0]._fields} for decision in service.outputs.decisions["houses"]]
    assert told == json.loads(json.dumps([decision.to_dict() for decision in expected]))
    assert {pick["name"]: pick["score"] for pick in selection["selected"]} == selector.scores
    assert {label["name"] for label in selection["view"]["labels"]} == set(targets)

import json
import logging
import os
import subprocess
import traceback

import pytest
from instances import PATIENCE, command

from streamsel.connectors import BrokerError, Cluster, JobClient, iter_kafka_columns
from streamsel.connectors.kafka.topics import ensure_topics

ARFF = "@relation r\n@attribute x numeric\n@attribute y {0,1}\n@data\n" + "3,1\n4,0\n" * 30


@pytest.mark.parametrize("kind", ["tls", "sasl"])
def test_replay_serve_and_status(broker, prefix, tmp_path, kind):
    address, settings = getattr(broker, kind)
    where, environment = ["--kafka", address, "--prefix", prefix], dict(os.environ)
    if kind == "tls":
        (tmp_path / "kafka.toml").write_text("".join(f"{name} = '{value}'\n" for name, value in settings.items()))
        where += ["--kafka-config", tmp_path / "kafka.toml"]
    else:
        environment |= {f"STREAMSEL_KAFKA_{name.upper()}": value for name, value in settings.items()}
    shared = {"env": environment, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    client = JobClient(address, "a", config=settings, prefix=prefix)
    ensure_topics(client.cluster, 1)
    with subprocess.Popen(command("serve", *where), **shared) as service:
        try:
            replay = subprocess.run(command("replay", "-", "--job", "a", *where), input=ARFF, **shared)
            assert replay.returncode == 0, replay.stdout
            client.wait(PATIENCE)
            status = subprocess.run(command("status", "--json", *where), **shared)
        finally:
            service.terminate()
        said = service.communicate(timeout=PATIENCE)[0] + replay.stdout + status.stdout
    assert [pick["name"] for pick in json.loads(status.stdout)["a"]["selected"]] == ["x"]
    assert broker.sasl.settings["sasl_plain_password"] not in said


def test_no_secret_in_a_debug_log(broker, prefix, caplog):
    caplog.set_level(logging.DEBUG)
    # The commands cut kafka-python's log off from the root.
    logging.getLogger("kafka").addHandler(caplog.handler)
    cluster = Cluster(broker.sasl.address, config=broker.sasl.settings, prefix=prefix)
    wrong = Cluster(broker.sasl.address, config=broker.sasl.settings | {"sasl_plain_password": "hunter2"})
    try:
        ensure_topics(cluster, 1)
        with JobClient(cluster, "a") as job:
            job.open([0, 1])
        assert len(list(iter_kafka_columns(cluster, "a", group="g"))) == 1
        with pytest.raises(BrokerError, match="refused the login") as caught:
            wrong.consumer()
    finally:
        logging.getLogger("kafka").removeHandler(caplog.handler)
    assert any(record.name.startswith("kafka.") and record.levelno == logging.DEBUG for record in caplog.records)
    said = caplog.text + repr(job) + repr(wrong) + "".join(traceback.format_exception(caught.value))
    assert broker.sasl.settings["sasl_plain_password"] not in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"security_protocol": "SSL"}, "TLS with Kafka .* failed.*CERTIFICATE_VERIFY_FAILED"),
        ({"security_protocol": "SSL", "ssl_cafile": "absent.pem"}, "TLS with Kafka .* failed.*No such file"),
        ({"bootstrap_timeout_ms": 500}, "does it speak PLAINTEXT"),
    ],
)
def test_a_tls_failure_is_one_plain_line(broker, settings, cause):
    with pytest.raises(BrokerError, match=cause):
        Cluster(broker.tls.address, config=settings).admin()

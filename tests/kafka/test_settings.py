import os

import pytest

from streamsel.connectors import Cluster
from streamsel.connectors.kafka.settings import read_settings


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("STREAMSEL_KAFKA")]:
        monkeypatch.delenv(name)


def test_the_address_has_three_sources_and_no_default(monkeypatch):
    with pytest.raises(ValueError, match="no Kafka broker is named"):
        Cluster()
    monkeypatch.setenv("STREAMSEL_KAFKA", "c:3")
    config = {"bootstrap_servers": ["b:2", "[::1]:2"]}
    found = Cluster("a:1", config=config), Cluster(config=config), Cluster()
    assert [cluster.address for cluster in found] == ["a:1", "b:2,[::1]:2", "c:3"]


def test_the_environment_is_typed_and_overrides_the_file(monkeypatch, tmp_path):
    (tmp_path / "k.toml").write_bytes(b'\xef\xbb\xbflinger_ms = 1\r\n\r\nclient_id = "mine"')
    given = {"LINGER_MS": "7", "SSL_CHECK_HOSTNAME": "false", "SASL_PLAIN_PASSWORD": "0123", "API_VERSION": "2.3"}
    for name, value in (given | {"CONFIG": str(tmp_path / "k.toml")}).items():
        monkeypatch.setenv(f"STREAMSEL_KAFKA_{name}", value)
    assert read_settings(None) == {
        "linger_ms": 7,
        "client_id": "mine",
        "ssl_check_hostname": False,
        "sasl_plain_password": "0123",
        "api_version": (2, 3),
    }


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("sasl.plain.password", "hunter2", "did you mean sasl_plain_password"),
        ("linger_ms", "hunter2", "linger_ms must be a whole number"),
        ("security_protocol", "hunter2", "one of PLAINTEXT"),
        ("sasl_mechanism", "hunter2", "one of .*SCRAM-SHA-512"),
        ("enable_auto_commit", True, "must stay False"),
        ("isolation_level", "read_uncommitted", "must stay"),
        ("acks", 1, "must stay"),
        ("transactional_id", "x", "cannot be set"),
        ("bootstrap_servers", "me:hunter2@host:1", "HOST:PORT"),
    ],
)
def test_refusals_name_the_setting_and_not_its_value(name, value, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        Cluster(config={name: value})
    assert "hunter2" not in str(caught.value)


def test_choices_may_be_typed_in_lower_case():
    typed = {"security_protocol": "sasl_ssl", "sasl_mechanism": "scram-sha-256"}
    assert read_settings(typed) == {"security_protocol": "SASL_SSL", "sasl_mechanism": "SCRAM-SHA-256"}


def test_a_broken_file_is_not_quoted(tmp_path):
    (tmp_path / "k.toml").write_text("sasl_plain_password = hunter2\n")
    with pytest.raises(ValueError, match=r"is not TOML \(at line 1") as caught:
        Cluster("a:1", config=tmp_path / "k.toml")
    assert caught.value.__context__ is None


def test_scrub():
    cluster = Cluster("a:1", config={"ssl_password": "hun\\ter2", "proxy_url": "socks5://me:s%40lt@a:2"})
    assert cluster.scrub(f"{'hun' + chr(92) + 'ter2'!r} s@lt s%40lt") == "'***' *** ***"
    assert repr(cluster) == "Cluster('a:1', prefix='streamsel')"

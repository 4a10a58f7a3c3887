import sys
import time

import pytest

from streamsel.cli import live
from streamsel.cli.planted import DRIVERS, plant


@pytest.mark.parametrize("seed", range(3))
def test_every_driver_is_found(cli, seed):
    truth = cli("demo", "--json", "--seed", seed).json["truth"]
    assert truth["found"] == list(DRIVERS)
    assert truth["noise_kept"] + truth["duplicates_kept"] <= 1


def test_the_comparison_is_computed():
    truth = plant(0).compare(["voltage_copy", "voltage_noisy", "noise_0001"])
    assert (truth["found"], truth["duplicates_kept"], truth["noise_kept"]) == (["voltage"], 1, 1)
    assert len(truth["missed"]) == len(DRIVERS) - 1


def test_off_a_terminal_it_neither_pauses_nor_draws(cli, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("paused"))
    out = cli("demo").out
    assert "8 of 8 drivers found" in out
    assert "\x1b" not in out


def test_on_a_terminal_features_stream_in(cli, monkeypatch):
    ending = cli("demo").out.splitlines()[-4:]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(live, "SECONDS", 0)
    out = cli("demo").out
    assert out.count("Arriving") > 20
    assert out.splitlines()[-4:] == ending

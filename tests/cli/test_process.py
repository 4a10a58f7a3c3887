"""What holds for the command as a whole: start-up, mistakes, signals, pipes and disks."""

import os
import signal
import subprocess
import sys

import numba
import pytest

from streamsel.cli import methods, progress
from streamsel.cli.compiler import compile_notice
from streamsel.cli.exits import run_guarded

needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")


def process(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, "-m", "streamsel", *map(str, words)], **options)


def imported_by(*words):
    code = "import sys, streamsel.cli as c; assert not c.main(sys.argv[1:]); print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", code, *map(str, words)], text=True)
    return set(out.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"numba", "numpy", "rich", "river", "scipy"}


def test_select_on_a_dense_file_imports_only_what_it_needs(weather):
    unwanted = {"pandas", "rich", "river", "scipy.linalg", "scipy.sparse", "scipy.special"}
    assert not imported_by("select", weather, "--json") & unwanted


def test_version_and_help(cli):
    assert cli("--version").out.startswith("streamsel 0.")
    assert "evaluate" in cli().out
    assert all("--json" in cli(command, "--help").out for command in ("demo", "select", "evaluate"))


@pytest.mark.parametrize(
    "line",
    [
        "choose",
        "select",
        "select a.arff b.arff",
        "select a.arff -k 0",
        "select a.arff --alpha nan",
        "select a.arff --method none",
        "evaluate a.arff -k 5 many",
        "evaluate a.arff --folds 1",
        "demo --seed -1",
    ],
)
def test_a_mistake_is_one_line(cli, line):
    ran = cli(*line.split())
    assert ran.status == 2
    assert "--help" in ran.error


def test_a_missing_file_is_named_harmlessly(cli, tmp_path):
    assert r"no\x1b[2J.arff" in cli("select", tmp_path / "no\x1b[2J.arff").error


def test_standard_input_and_an_ascii_terminal(make_arff):
    with make_arff(names=["温度", "rain", "copy", "noise"]).open() as file:
        ran = process("select", "-", stdin=file, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert ran.returncode == 0
    assert r"\u6e29\u5ea6" in ran.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_file(cli, weather, tmp_path, monkeypatch, number):
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("this process ignores the signal")
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    monkeypatch.setitem(methods.METHODS, "omsfs", lambda *_: signal.raise_signal(number))
    ran = cli("select", weather, "--decisions", tmp_path / "log", "--output", tmp_path / "out")
    assert (ran.status, ran.error) == (128 + number, "streamsel: interrupted")
    assert os.listdir(tmp_path) == [weather.name]


def test_a_bug_is_not_hidden():
    with pytest.raises(ZeroDivisionError):
        run_guarded(lambda: 1 / 0)


def test_a_closed_pipe_is_silent(weather):
    reader, writer = os.pipe()
    os.close(reader)
    ran = process("select", weather, stdout=writer)
    os.close(writer)
    assert ran.returncode == 141
    assert all("compiling" in line for line in ran.stderr.splitlines())


@needs_full_device
def test_a_full_disk_under_standard_output(weather):
    with open("/dev/full", "w") as full:
        ran = process("select", weather, stdout=full)
    assert ran.returncode == 1
    assert ran.stderr.endswith("streamsel: error: No space left on device\n")


@needs_full_device
@pytest.mark.parametrize(("full", "other"), [("--output", "--decisions"), ("--decisions", "--output")])
def test_a_full_disk_under_one_output_leaves_neither(cli, weather, tmp_path, full, other):
    assert "No space left" in cli("select", weather, full, "/dev/full", other, tmp_path / "other").error
    assert os.listdir(tmp_path) == [weather.name]


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double = numba.njit(lambda x: 2 * x)
    for notices in 1, 0:
        with compile_notice():
            double(1), double(1.0)
        assert capsys.readouterr().err.count("compiling") == notices


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_gets_a_bar_on_a_terminal(cli, weather, monkeypatch, terminal):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    ran = cli("evaluate", weather, "--json", "--folds", 2)
    assert ran.json
    assert ("Evaluating" in ran.err) == terminal

"""`streamsel replay` through `streamsel serve` gives exactly what `streamsel select` gives."""

import json
import subprocess
import uuid

import numpy as np
import pytest
from instances import PATIENCE, Service, command


@pytest.fixture(scope="module")
def service(kafka):
    with Service(kafka, f"test-{uuid.uuid4().hex[:12]}", partitions=2) as running:
        yield running
        running.stop(running.instances[0])


def run(*words):
    done = subprocess.run(command(*words), capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def replay_and_compare(service, path, job, options, replay_options=()):
    run("replay", path, "--kafka", service.address, "--prefix", service.prefix, "--job", job, *options, *replay_options)
    expected, found = json.loads(run("select", path, "--json", *options)), service.wait_closed(job)
    assert found["seen"] == expected["features"]
    picks = [(pick["name"], pick["score"]) for pick in expected["selected"]]
    assert [(pick["name"], pick["score"]) for pick in found["selected"]] == picks
    return {name for name, _ in picks}


def write_mixed(path, labels):
    """Write labels, then nominal and numeric features, with values missing from all of them."""
    rng, rows = np.random.default_rng(0), 900
    colour, size, gap = rng.integers(4, size=rows), rng.normal(size=rows), rng.random(rows) < 0.3
    flags = [colour % 3 == 0, size > 0.3, gap]
    columns = {f"label{at} {{0,1}}": (flag * 1).astype(str) for at, flag in enumerate(flags)}
    if labels == 1:
        columns = {"class {a,b,c,d}": np.array(list("abcd"))[np.sum(flags, axis=0)]}
    columns |= {
        "colour {red,green,blue,grey,unused}": np.array(["red", "green", "blue", "grey"])[colour],
        "size numeric": size.round(3).astype(str),
        "gaps numeric": np.where(gap, "?", rng.normal(size=rows).round(3).astype(str)),
    }
    for number in range(10):
        columns[f"noise{number} numeric"] = rng.normal(size=rows).round(3).astype(str)
        columns[f"kind{number} {{x,y,z}}"] = rng.choice(list("xyz"), rows)
    cells = np.column_stack(list(columns.values()))
    cells[rng.random(cells.shape) < 0.03] = "?"
    lines = [f"@relation 'mixed: -C {labels}'", *(f"@attribute {name}" for name in columns), "@data"]
    path.write_text("\n".join([*lines, *map(",".join, cells), ""]))


def test_business_wide(shared, service):
    assert len(replay_and_compare(service, shared / "data" / "business-wide.arff.xz", "wide", ["-k", 50])) == 50


@pytest.mark.parametrize(("labels", "batch"), [(3, 1), (1, 7)])
def test_nominal_and_missing_values(service, tmp_path, labels, batch):
    write_mixed(tmp_path / "mixed.arff", labels)
    kept = replay_and_compare(service, tmp_path / "mixed.arff", f"mixed-{labels}", [], ["--batch", batch])
    assert kept >= {"colour", "size", "gaps"}

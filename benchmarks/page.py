"""What an open page costs the service."""

import re
import threading
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np

from benchmarks.common import heading, row
from benchmarks.service import backlog_times, pausable_service, stream
from tests.broker import temporary_broker

# Enough columns that a turn spans several of the page's requests.
COLUMNS, TURNS = 300_000, 4


def look(url, job, done):
    """Ask as the page does. A browser here would take the service's cores, which a viewer's does not."""
    while not done.wait(1):
        for path in ("api/jobs", f"api/job?name={job}", f"api/health?name={job}"):
            with suppress(HTTPError):  # A service that was just woken has not heard from its broker yet.
                build_opener(ProxyHandler({})).open(url + path, timeout=30).read()


def main():
    heading("An open page", "columns a second, unwatched", "watched", "ratio")
    X, Y = stream(100, COLUMNS)
    seconds = np.empty((TURNS, 2))
    with temporary_broker() as broker, pausable_service(broker.address, "page", ["--http", 0]) as service:
        url = re.search(r"http://\S+", "".join(service.instances[0].lines))[0]
        for turn, watched in np.ndindex(seconds.shape):
            done, job = threading.Event(), f"job-{turn}-{watched}"
            if watched:
                threading.Thread(target=look, args=(url, job, done)).start()
            seconds[turn, watched] = backlog_times(service, job, X, Y, 1)[1]
            done.set()
    alone, watched = COLUMNS / np.median(seconds, axis=0)
    row(f"{alone:,.0f}", f"{watched:,.0f}", f"{watched / alone:.2f}")

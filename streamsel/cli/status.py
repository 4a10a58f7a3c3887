"""Show each job's present selection, as the service last wrote it."""

from argparse import ArgumentParser, Namespace
from typing import Any

from streamsel.cli import options
from streamsel.cli.kafka_options import add_kafka, cluster_of
from streamsel.cli.methods import Selection
from streamsel.cli.output import print_selection
from streamsel.cli.text import counted, say, to_json


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--job", metavar="NAME", help="show only this job, with the reason for each pick")
    options.add_json(parser)
    add_kafka(parser)


def run(args: Namespace) -> None:
    from streamsel.connectors.kafka.results import read_selections

    cluster = cluster_of(args)
    jobs = read_selections(cluster, args.job)
    if args.job is not None and not jobs:
        raise ValueError(f"there is no job {args.job!r} in {cluster.topic('selected')}; is streamsel serve running?")
    if args.json:
        print(to_json({name: {k: v for k, v in job.items() if k != "view"} for name, job in jobs.items()}, indent=2))
    elif args.job is not None:
        _print_job(args.job, jobs[args.job])
    elif jobs:
        _print_jobs(jobs)
    else:
        say(f"No jobs in {cluster.topic('selected')}. A job shows here once streamsel serve has opened it.")


def _print_jobs(jobs: dict[str, dict[str, Any]]) -> None:
    from streamsel.cli.tables import cell, figures, print_table, words

    rows = []
    for name, job in jobs.items():
        names = [str(pick["name"]) for pick in job["selected"]]
        rows.append((cell(name, "bold"), _state(job), f"{job['seen']:,}", f"{len(names):,}", ", ".join(names)))
    print_table([words("job"), words("state"), figures("seen"), figures("kept"), words("selected")], rows)
    say(f"{counted(len(jobs), 'job')}. --job NAME gives the reasons.")


def _print_job(name: str, job: dict[str, Any]) -> None:
    from streamsel.core.decisions import Pick

    say(f"Job {name} is {_state(job)}.")
    if left_out := job.get("rows_left_out"):
        say(f"Left out {counted(left_out, 'row')} with a missing label.")
    picks = [
        Pick(pick["name"], pick["score"] or 0, pick.get("relevance"), pick.get("labels", ()), pick.get("reason", ""))
        for pick in job["selected"]
    ]
    outcomes = {outcome: count for outcome, count in job.get("counts", {}).items() if count}
    subject = (job.get("view") or {}).get("subject", "labels")
    selection = Selection(picks, 0, job.get("shortfall"), job.get("explained"), outcomes, subject=subject)
    print_selection(selection, job["seen"])


def _state(job: dict[str, Any]) -> str:
    return "closed" if job["closed"] else "open"

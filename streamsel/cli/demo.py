"""Watch features stream in and the useful ones stay, on generated data."""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from streamsel.cli import options
from streamsel.cli.compiler import compile_notice
from streamsel.cli.methods import Selection
from streamsel.cli.picks import print_selection, selection_document
from streamsel.cli.text import counted, listed, say, to_json

if TYPE_CHECKING:
    from streamsel.cli.planted import Planted

FEATURES_A_FRAME = 23


def configure(parser: ArgumentParser) -> None:
    options.add_seed(parser, of="the data")
    options.add_json(parser)


def run(args: Namespace) -> None:
    from streamsel.cli.planted import CAUSES, DRIVERS, NOISE_COLUMNS, plant

    data = plant(args.seed)
    rows, features = data.X.shape
    if not args.json:
        say(f"{rows:,} machines, {len(CAUSES)} kinds of fault, and {features:,} features arriving in turn.")
        say(f"{len(DRIVERS)} drive the faults: {', '.join(dict.fromkeys(DRIVERS.values()))}.")
        say(f"Each has an exact copy and a noisy one. The other {NOISE_COLUMNS:,} are noise.")
    with compile_notice():
        selection = _stream(data, animate=sys.stdout.isatty() and not args.json)
    truth = data.compare([pick.name for pick in selection.picks])
    if args.json:
        print(to_json(selection_document(selection, (rows, features), list(CAUSES), truth=truth), indent=2))
    else:
        print_selection(selection, features)
        _print_truth(truth)
        say("Next, on a file of your own: streamsel select FILE.arff")


def _stream(data: "Planted", animate: bool) -> Selection:
    from streamsel import StreamSelector

    selector = StreamSelector(data.labels)
    if not animate:
        selector.add_many(data.X, data.names)
        return Selection.of(selector)

    from streamsel.cli.live import watching

    with watching(selector, len(data.names)) as show:
        for start in range(0, len(data.names), FEATURES_A_FRAME):
            batch = slice(start, start + FEATURES_A_FRAME)
            show(list(selector.add_many(data.X[:, batch], data.names[batch])))
    return Selection.of(selector)


def _print_truth(truth: dict[str, Any]) -> None:
    found = f"{len(truth['found'])} of {len(truth['drivers'])} drivers found"
    duplicates = counted(truth["duplicates_kept"], "duplicate")
    noise = counted(truth["noise_kept"], "noise column")
    say()
    say(f"Against the truth: {found}; {duplicates} and {noise} kept.")
    if truth["missed"]:
        say(f"Missed: {listed(truth['missed'])}.")

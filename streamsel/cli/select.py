"""Select the useful features of an ARFF file, with the reason for each."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, BinaryIO

from streamsel.cli import options
from streamsel.cli.compiler import compile_notice
from streamsel.cli.exits import UsageError
from streamsel.cli.methods import DEFAULT_METHOD, METHODS, Selection, Task, check_settings
from streamsel.cli.paths import check_outputs
from streamsel.cli.picks import print_selection, selection_document
from streamsel.cli.progress import progress_bar
from streamsel.cli.reading import describe, input_paths, read_input
from streamsel.cli.text import notice, say, to_json
from streamsel.files import atomic_write

if TYPE_CHECKING:
    from streamsel import Decision
    from streamsel.connectors import ArffData


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD, help="(default: %(default)s)")
    parser.add_argument(
        "-k",
        type=options.feature_count,
        metavar="N",
        help="keep at most N (default: as many as earn a place)",
    )
    options.add_json(parser)
    parser.add_argument("--output", metavar="PATH", help="write the selected features and the labels as ARFF")
    parser.add_argument("--decisions", metavar="PATH", help="write the decision on each feature as JSON lines")
    options.add_seed(parser, of="a row sample")
    options.add_tuning(parser)


def run(args: Namespace) -> None:
    check_settings(args)
    if args.decisions and args.method != "omsfs":
        raise UsageError("--decisions needs --method omsfs; the other methods rank all features at once")
    check_outputs({"--output": args.output, "--decisions": args.decisions}, input_paths(args))
    with compile_notice():
        data = read_input(args)
        # The decisions take their place last, so that a failure leaves neither file.
        with atomic_write(args.decisions) if args.decisions else nullcontext() as log:
            selection = _select(data, args, log)
            if args.output:
                from streamsel.connectors import write_arff

                write_arff(args.output, data, [str(pick.name) for pick in selection.picks])
    _print(data, selection, args)
    for line in selection.notices:
        notice(line)
    for path in filter(None, [args.output, args.decisions]):
        notice(f"wrote {path}")


def _select(data: "ArffData", args: Namespace, log: BinaryIO | None) -> Selection:
    def watch(seen: int, decisions: Iterable["Decision"]) -> None:
        if log:
            log.writelines(f"{to_json(decision.to_dict())}\n".encode() for decision in decisions)
            log.flush()
        report(seen, len(data.feature_names))

    with progress_bar("Selecting") as report:
        task = Task(data.X, data.labels(), data.feature_names, data.categorical, args.k, watch)
        return METHODS[args.method](task, args)


def _print(data: "ArffData", selection: Selection, args: Namespace) -> None:
    summary = describe(data, selection.rows_left_out)
    if args.json:
        for line in filter(None, [*summary, selection.shortfall]):
            notice(line)
        asked = {"label_source": data.label_source, "method": args.method, "k": args.k}
        print(to_json(selection_document(selection, data.X.shape, data.label_names, **asked), indent=2))
    else:
        for line in summary:
            say(line)
        print_selection(selection, len(data.feature_names))

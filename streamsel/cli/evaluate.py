"""Judge selections of a table by cross-validated ML-kNN."""

import math
import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any, NamedTuple

from streamsel.cli import options
from streamsel.cli.compiler import compile_notice
from streamsel.cli.methods import Task, check_settings, select_by
from streamsel.cli.page import add_report, write_report
from streamsel.cli.paths import check_outputs
from streamsel.cli.progress import progress_bar
from streamsel.cli.reading import describe, input_paths, read_input
from streamsel.cli.text import notice, say, to_json
from streamsel.methods import DEFAULT_METHOD, METHODS

if TYPE_CHECKING:
    from streamsel.evaluation import Evaluation, Select

TITLES = {
    "average_precision": "average\nprecision",
    "micro_f1": "micro\nF1",
    "coverage": "coverage",
    "hamming_loss": "Hamming\nloss",
    "ranking_loss": "ranking\nloss",
    "one_error": "one\nerror",
}


class Result(NamedTuple):
    """One line of the comparison."""

    method: str
    k: int | None
    evaluation: Evaluation


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument(
        "--method",
        choices=[*METHODS, "all", "none"],
        default=DEFAULT_METHOD,
        help="none uses all features; all is none and every method (default: %(default)s)",
    )
    parser.add_argument(
        "-k",
        action=options.Several,
        nargs="+",
        const=options.feature_count,
        metavar="N",
        help="the sizes to try (default: the method's own)",
    )
    parser.add_argument("--folds", type=options.whole(2), default=10, metavar="N", help="(default: %(default)s)")
    options.add_seed(parser, of="the shuffle before the folds, and of a row sample")
    options.add_json(parser)
    add_report(parser)
    options.add_tuning(parser)


def run(args: Namespace) -> None:
    check_settings(args)
    check_outputs({"--report": args.report}, input_paths(args))
    with compile_notice():
        from streamsel.data.targets import as_targets

        data = read_input(args)
        labels = as_targets(data.labels())
        X = data.X if labels.kept is None else data.X[labels.kept]
        results = _compare(X, labels.Y, data.categorical, args)
    if args.report:
        from streamsel.views.page import evaluation_report

        write_report(args.report, evaluation_report(os.path.basename(args.file), list(map(_document, results))))
        notice(f"wrote {args.report}")
    summary = describe(data, labels.rows - X.shape[0])
    tell = notice if args.json else say
    for line in summary:
        tell(line)
    if args.json:
        print(to_json([_document(result) for result in results], indent=2))
    else:
        _print_table(results)
        say(f"ML-kNN over {args.folds} folds: the mean, with the standard deviation below it.")
        say("Higher is better for average precision and micro F1, lower for the rest.")
    for method, k, evaluation in results:
        if k and (short := sum(size < k for size in evaluation.sizes)):
            tell(f"{method} found fewer than {k:,} features in {short} of {args.folds} folds.")


def _compare(X: Any, Y: Any, categorical: Any, args: Namespace) -> list[Result]:
    from streamsel.data.table import as_table
    from streamsel.evaluation import cross_validate

    def selection_by(method: str, k: int | None) -> Select | None:
        def select(X_train: Any, Y_train: Any) -> list[Any]:
            task = Task(as_table(X_train, None, categorical), Y_train, range(X.shape[1]), k)
            selection = select_by(method, task, args)
            for line in selection.notices:
                notices.setdefault(method, line)
            return [pick.name for pick in selection.picks]

        return None if method == "none" else select

    def advance(done: int, folds: int) -> None:
        report(len(results) * folds + done, len(runs) * folds)

    methods = ["none", *METHODS] if args.method == "all" else [args.method]
    # A plot needs several sizes, and all features to compare with.
    methods = list(dict.fromkeys(["none", *methods])) if args.report else methods
    plotted = [size for size in (1, 2, 5, 10, 20, 50, 100) if size <= X.shape[1]] if args.report else []
    sizes: list[int | None] = list(dict.fromkeys(args.k or plotted or [None]))
    runs = [(method, k) for method in methods for k in ([None] if method == "none" else sizes)]
    results: list[Result] = []
    notices: dict[str, str] = {}
    with progress_bar("Evaluating") as report:
        for method, k in runs:
            select = selection_by(method, k)
            evaluation = cross_validate(
                X, Y, select, categorical=categorical, folds=args.folds, seed=args.seed, progress=advance
            )
            results.append(Result(method, k, evaluation))
    for method, line in notices.items():
        notice(f"{method}: {line}")
    return results


def _document(result: Result) -> dict[str, Any]:
    method, k, evaluation = result
    return {
        "method": method,
        "k": k,
        **evaluation.mean._asdict(),
        "deviation": evaluation.deviation._asdict(),
        "folds": len(evaluation.sizes),
        "sizes": evaluation.sizes,
    }


def _print_table(results: list[Result]) -> None:
    from streamsel.cli.tables import cell, figures, print_table, words

    def shown(metrics: Any, sign: str = "") -> list[str]:
        values = (getattr(metrics, name) for name in TITLES)
        return ["-" if math.isnan(value) else f"{sign}{value:.3f}" for value in values]

    rows: list[list[object]] = []
    for method, k, evaluation in results:
        kept = f"{sum(evaluation.sizes) / len(evaluation.sizes):,.1f}".removesuffix(".0")
        rows.append([method, k or "-", kept, *shown(evaluation.mean)])
        rows.append(["", "", "", *(cell(text, "dim") for text in shown(evaluation.deviation, "±"))])
    print_table([words("method"), *map(figures, ["k", "kept", *TITLES.values()])], rows)

"""`tune`, `build` and `compile`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

import tilewright
from tilewright.compiler.errors import InputError
from tilewright.orchestrator.cli import results
from tilewright.orchestrator.cli.results import Db
from tilewright.orchestrator.omissions import raise_if_incomplete

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(results.app, name="results")

_TARGET_HELP = "cpu (this host, the default), cpu:<LLVM cpu name>, cuda or cuda:sm_90."

Input = Annotated[
    Path, typer.Argument(metavar="INPUT", help="A campaign file (.toml), or one .mlir file.")
]
Targets = Annotated[
    list[str] | None, typer.Option("--target", metavar="T", help=f"{_TARGET_HELP} Repeatable.")
]
Threads = Annotated[
    str | None,
    typer.Option(metavar="N", help="Threads for each kernel; 1,4 sweeps. Default: all cores."),
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster, or local (the default).")
]
ConstantArgs = Annotated[
    str | None, typer.Option(metavar="1,2", help="Positions of the weights, counted from 0.")
]
TemplatePath = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="Templates to use beside the built-in ones. Repeatable."),
]
Numerics = Annotated[
    str | None,
    typer.Option(
        metavar="default|strict|tf32",
        help="strict keeps the order of every sum; tf32 lets a GPU use TensorFloat-32.",
    ),
]
F64 = Annotated[
    str | None,
    typer.Option(metavar="keep|narrow", help="narrow computes in f32 what was widened to f64."),
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The library's folder. Default: build/<name>.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tilewright {tilewright.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tune tensor kernels for CPUs and GPUs, and build them into a library."""


@app.command()
def tune(
    file: Input,
    target: Targets = None,
    trials: Annotated[
        int | None,
        typer.Option(metavar="N", help="Variants that each kernel should have in all."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="90s", help="A limit on this run as a whole.")
    ] = None,
    threads: Threads = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Seeds the search and the test data.")
    ] = None,
    sampler: Annotated[
        str | None, typer.Option(metavar="S", help="model (the default), tpe, random or grid.")
    ] = None,
    constant_args: ConstantArgs = None,
    template_path: TemplatePath = None,
    numerics: Numerics = None,
    f64: F64 = None,
    db: Db = None,
    out: Out = None,
    cluster: Cluster = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list the kernels, their spaces and the devices.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Search for each kernel's fastest variant, then build. Run again, it resumes."""
    started = monotonic()
    from tilewright.orchestrator.cli.reports import print_dry_run, print_tuned
    from tilewright.orchestrator.config import read_campaign

    campaign = read_campaign(
        file,
        target=target,
        trials=trials,
        time=time,
        threads=threads,
        seed=seed,
        sampler=sampler,
        constant_args=constant_args,
        template_path=template_path,
        numerics=numerics,
        f64=f64,
        db=db,
        out=out,
        cluster=cluster,
    )
    if dry_run:
        from tilewright.orchestrator.building import preview_campaign

        report = preview_campaign(campaign)
    else:
        from tilewright.orchestrator.tuning import tune_campaign

        try:
            report = tune_campaign(campaign, started)
        except KeyboardInterrupt:
            print("Interrupted. Finished trials are kept: run again to resume.", file=sys.stderr)
            raise
    if as_json:
        print(json.dumps(report, indent=2, allow_nan=False))
    else:
        (print_dry_run if dry_run else print_tuned)(report)
    raise_if_incomplete(report)


@app.command()
def build(
    file: Input,
    target: Targets = None,
    threads: Threads = None,
    constant_args: ConstantArgs = None,
    template_path: TemplatePath = None,
    numerics: Numerics = None,
    f64: F64 = None,
    db: Db = None,
    out: Out = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Build from each kernel's best known variant, or its default. Measures nothing."""
    from tilewright.orchestrator.building import build_campaign
    from tilewright.orchestrator.config import read_campaign

    campaign = read_campaign(
        file,
        target=target,
        threads=threads,
        constant_args=constant_args,
        template_path=template_path,
        numerics=numerics,
        f64=f64,
        db=db,
        out=out,
        cluster=cluster,
    )
    built = build_campaign(campaign)
    report = {"campaign": campaign.name, "output": str(campaign.output), **asdict(built)}
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        work = f"Kernels compiled: {built.compiled}. Libraries linked: {built.linked}."
        print(work, file=sys.stderr)
        print(f"Built {campaign.output} (tuned kernels: {built.tuned} of {built.kernels})")
    raise_if_incomplete(report)


@app.command("compile")
def compile_file(
    file: Annotated[Path, typer.Argument(metavar="FILE.mlir", help="- reads standard input.")],
    target: Annotated[
        str, typer.Option(metavar="T", help=_TARGET_HELP, show_default=False)
    ] = "cpu",
    threads: Annotated[
        int | None, typer.Option(metavar="N", help="Threads for each kernel. Default: all cores.")
    ] = None,
    passes: Annotated[
        str | None, typer.Option(metavar="a,b{option=value}", help="Run just these passes.")
    ] = None,
    emit: Annotated[
        str | None,
        typer.Option(
            metavar="STAGE",
            help="kernels, schedule, loops, llvm, cuda or asm. Default: llvm, or cuda for a GPU.",
        ),
    ] = None,
    template_path: TemplatePath = None,
) -> None:
    """Run the compiler alone: text in, text on standard output."""
    from tilewright.compiler.driver import STAGES, compile_text
    from tilewright.compiler.frontend.size_checks import refusing_deep_expressions
    from tilewright.compiler.targets import resolve_target
    from tilewright.orchestrator.config import read_mlir, template_folders

    if passes is not None and emit is not None:
        raise InputError("--passes runs just those passes, so leave out either it or --emit")
    resolved = resolve_target(target, threads)
    stage = (emit or ("cuda" if resolved.kind == "cuda" else "llvm")).lower()
    if not any(stage in stages for stages in STAGES.values()):
        known = ", ".join(STAGES[resolved.kind])
        raise InputError(f"--emit {emit} is not a stage: use one of {known}")
    name, path = ("<stdin>", Path("/dev/stdin")) if str(file) == "-" else (str(file), file)
    with refusing_deep_expressions(name):
        text = compile_text(
            read_mlir(path),
            name,
            resolved,
            passes=passes,
            emit=stage,
            template_path=template_folders(template_path or ()),
            remark=lambda message: print(f"remark: {message}", file=sys.stderr),
        )
    print(text.removesuffix("\n"))

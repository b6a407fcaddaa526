"""The commands that run and read studies."""

import logging
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hpo.cli.options import Changes, Folder, Listen, read_changes, read_seeds
from hpo.cli.output import AsJson, print_json
from hpo.errors import InputError

app = typer.Typer()
log = logging.getLogger("hpo")

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")]


class ExportFormat(StrEnum):
    toml = "toml"
    csv = "csv"
    hpbandster = "hpbandster"


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("hpo-demo"),
    as_json: AsJson = False,
) -> None:
    """Do the whole job on a synthetic corpus: study, report, export, retrain, predict."""
    from hpo.cli.demo import run_demo

    outcome = run_demo(folder, say=log.info if as_json else partial(print, flush=True))
    if as_json:
        print_json(outcome)


@app.command()
def prepare(study_file: StudyPath, changes: Changes = None, as_json: AsJson = False) -> None:
    """Build the corpus store and the word vectors ahead of `run`."""
    from hpo import text_study
    from hpo.workers.cache import inputs_folder

    prepared = text_study.prepare(study_file, read_changes(changes))
    folders = [str(inputs_folder() / name) for name in prepared.objective.recipe.inputs]
    print_json({"folders": folders}) if as_json else print("Prepared", *folders, sep="\n  ")


@app.command()
def run(
    study_file: StudyPath,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the study is kept.")
    ] = None,
    changes: Changes = None,
    listen: Listen = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only forecast the hours, memory and disk.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a study, or resume or extend the one in DIR."""
    from hpo import text_study
    from hpo.cli.progress import showing_progress
    from hpo.cli.summaries import describe_forecast, describe_status
    from hpo.forecasting import forecast

    if dry_run:
        beside = next(each for each in (out or Path("study")).absolute().parents if each.is_dir())
        found = forecast(study_file, beside, read_changes(changes, listen))
        print_json(asdict(found)) if as_json else print(describe_forecast(found))
        return
    if out is None:
        raise InputError("A study needs a folder to be kept in. Add --out DIR.")
    with showing_progress() as watch:
        study = text_study.run(study_file, out, read_changes(changes, listen), watch=watch)
    print_json(study.status()) if as_json else print(describe_status(study))
    log.info(f"\nNext: hpo report {out}, and hpo export {out} --out best.toml")


@app.command()
def status(folder: Folder, as_json: AsJson = False) -> None:
    """Show a study's state, best config, workers and failures."""
    from hpo.cli.summaries import describe_status
    from hpo.study import load_study

    study = load_study(folder)
    print_json(study.status()) if as_json else print(describe_status(study))


@app.command()
def export(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Such as best.toml.")],
    top: Annotated[int, typer.Option(min=1, help="Also write FILE-2.toml and so on.")] = 1,
    kind: Annotated[
        ExportFormat | None,
        typer.Option(
            "--format",
            help="csv has every result; hpbandster writes a folder of logs. [default: by FILE]",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the best config, ready for `retrain`."""
    from hpo.exporting import export_configs, export_results
    from hpo.exporting_logs import export_logs
    from hpo.study import load_study

    study = load_study(folder)
    as_table = kind == ExportFormat.csv if kind else out.suffix.lower() == ".csv"
    if kind == ExportFormat.hpbandster:
        written = export_logs(study, out)
    else:
        written = export_results(study, out) if as_table else export_configs(study, out, top)
    files = [str(each) for each in written]
    print_json({"files": files}) if as_json else print("Wrote", *files)


@app.command()
def retrain(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG.toml...")],
    out: Annotated[
        Path, typer.Option(metavar="MODEL", help="The model's folder; several go under it.")
    ],
    seeds: Annotated[
        str | None, typer.Option(metavar="0,1,2", help="Train each config with each of these.")
    ] = None,
    ensemble: Annotated[
        bool, typer.Option("--ensemble", help="Make MODEL one model of all that are trained.")
    ] = False,
    changes: Changes = None,
    listen: Listen = None,
    as_json: AsJson = False,
) -> None:
    """Train on all the training data, save the model, and score it on data.test."""
    from hpo.cli.progress import showing_progress
    from hpo.retraining import retrain_all

    numbers = read_seeds(seeds)
    with showing_progress() as watch:
        scores = retrain_all(
            configs,
            out,
            seeds=numbers,
            changes=read_changes(changes, listen),
            watch=watch,
            ensemble=ensemble,
        )
    if as_json:
        print_json(
            {"models": [{"folder": str(each), "test": test} for each, test in scores.items()]}
        )
    else:
        print("Saved", *scores)


@app.command()
def worker(
    join_file: Annotated[Path, typer.Argument(help="What `hpo run --listen` wrote.")],
    workers: Annotated[
        int | None, typer.Option(min=1, help="[default: one to three a GPU, or else by the cores]")
    ] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="[default: all that it may use]")] = None,
    wait: Annotated[
        float, typer.Option(min=0, metavar="MINUTES", help="How long the master may be away.")
    ] = 60,
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Reach the master here, as by a tunnel.")
    ] = None,
) -> None:
    """Add this machine's devices to a running study."""
    from hpo.workers.devices import plan_devices
    from hpo.workers.remote import Membership

    Membership(join_file, plan_devices(workers, cores=cores), wait * 60, address).run()

"""Commands that need no servers."""

import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

from cutis.cli.options import Classifier, DateOrder, Jobs, Metadata, Paths, describe, note_unmatched, progress_bar
from cutis.errors import CutisError


def analyze(
    paths: Paths,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for results.csv and masks/.")],
    method: Annotated[
        str,
        typer.Option(
            help="default, hybrid, deeplabv3plus, resunet, ensemble, hk-ls, otsu, kmeans, level-set, "
            "or a model from cutis train."
        ),
    ] = "default",
    masks: Annotated[Path | None, typer.Option(help="Measure the masks in this folder instead of segmenting.")] = None,
    metadata: Metadata = None,
    date_order: DateOrder = None,
    classify: Annotated[
        bool, typer.Option("--classify", help="Add the research classifier's probabilities. Non-commercial use only.")
    ] = False,
    classifier: Classifier = None,
    jobs: Jobs = None,
) -> None:
    """Outline and measure images on this machine, with no servers."""
    from cutis.batch.folder import analyze_paths

    started = time.monotonic()
    with progress_bar("Analysing") as progress:
        summary = analyze_paths(
            paths,
            out,
            method=method,
            masks=masks,
            metadata=metadata,
            date_order=date_order,
            classify=classify,
            classifier=classifier,
            jobs=jobs,
            progress=progress,
        )
    note_unmatched(summary.unmatched_rows)
    typer.echo(f"{describe(summary.statuses)} It took {time.monotonic() - started:.1f} s; see {out / 'results.csv'}")
    if classify or classifier:
        typer.echo("The p_ columns are for research and non-commercial use. They are not a diagnosis.")


def demo(
    out: Annotated[Path, typer.Option(file_okay=False, help="A new or empty folder.")] = Path("cutis-demo"),
) -> None:
    """Draw a small study of synthetic lesions to try Cutis on."""
    from cutis.demo import write_study

    if any(out.glob("*")):
        raise CutisError(f"{out} is not empty. Choose another --out.")
    sheet = write_study(out)
    batch = f"{shlex.quote(str(out / 'images'))} --metadata {shlex.quote(str(sheet))}"
    typer.echo(f"Drew two visits of six synthetic lesions in {out}. Upload them in the portal, or try one of:")
    typer.echo(
        f"  cutis analyze {batch} --out {shlex.quote(str(out / 'results'))}\n  cutis upload {batch} --study Demo"
    )


def stats(
    by: Annotated[str, typer.Option(help="The column that names each image's group, such as diagnosis.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for report.html and statistics.json.")],
    results: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False, help="A results.csv.")] = None,
    study: Annotated[str | None, typer.Option(help="A stored study, in place of a file.")] = None,
    feature: Annotated[list[str] | None, typer.Option(help="A feature to test; repeat it for more.")] = None,
    all_images: Annotated[bool, typer.Option("--all-images", help="Count every image of a lesion.")] = False,
) -> None:
    """Test whether measurements differ between groups."""
    from cutis.cli.remote import connect
    from cutis.evaluation.cohort_report import report_html
    from cutis.evaluation.cohorts import compare_groups
    from cutis.evaluation.results_file import find_column, read_results

    if results and not study:
        content = results.read_bytes()
    elif study and not results:
        client = connect()
        content = b"".join(client.export("results.csv", study_id=client.find_study(study).id))
    else:
        raise CutisError("Give either a results file or --study.")
    columns, rows = read_results(content)
    cohorts = compare_groups(rows, find_column(columns, by), feature or (), all_images)
    out.mkdir(parents=True, exist_ok=True)
    (out / "statistics.json").write_text(cohorts.report.model_dump_json(indent=1), encoding="utf-8")
    (out / "report.html").write_text(report_html(cohorts), encoding="utf-8")
    typer.echo(f"{'feature':28} {'H':>9} {'p':>9} {'eta²':>7} {'epsilon²':>8}")
    for one in cohorts.report.features:
        figures = f"{one.kruskal_h:9.2f} {one.kruskal_p:9.2g} {one.eta_squared:7.4f} {one.epsilon_squared:8.4f}"
        typer.echo(f"{one.feature:28} {figures}")
    typer.echo(
        "\n".join([*cohorts.report.notes, f"{cohorts.report.images:,} images compared; see {out / 'report.html'}"])
    )

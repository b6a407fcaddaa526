"""The commands that use a trained model, or word vectors."""

import logging
from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpo.cli.output import AsJson, print_json
from hpo.cli.sources import (
    Data,
    Encoding,
    IdColumn,
    LabelColumns,
    TextColumns,
    choose_source,
    naming_options,
)
from hpo.errors import InputError
from hpo.files import check_page_path
from hpo.models.model_folder import read_description

if TYPE_CHECKING:
    from hpo.models.corpus.documents import Document, Documents

app = typer.Typer()
log = logging.getLogger("hpo")


@app.command()
@naming_options()
def evaluate(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="[MODEL] DATA...", help="A model folder, then labelled documents."),
    ],
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Score these predictions, and give no MODEL."),
    ] = None,
    text: TextColumns = None,
    label: LabelColumns = None,
    id_column: IdColumn = None,
    encoding: Encoding = None,
    level: Annotated[
        str | None, typer.Option(help="With --predictions: where to cut patent codes, or exact.")
    ] = None,
    label_separator: Annotated[
        str | None, typer.Option(help="With --predictions: labels are paths, with this between.")
    ] = None,
    confusion: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="Show this level's confusion matrix.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw it all on a page.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, or anyone's predictions, on labelled documents."""
    from hpo.cli import pages
    from hpo.cli.evaluation_output import format_evaluation
    from hpo.models.evaluation import evaluate_model
    from hpo.prediction_files import evaluate_predictions

    if html:
        check_page_path(html)
    columns = {"text": text, "label": label, "id": id_column, "encoding": encoding}
    if predictions:
        source = choose_source(paths, {}, **columns, level=level, label_separator=label_separator)
        evaluation = evaluate_predictions(predictions, source)
    else:
        if level or label_separator:
            raise InputError(
                "--level and --label-separator go with --predictions. A model knows its own "
                "labels, and is scored at every level of them."
            )
        if len(paths) < 2:
            raise InputError("Give a model folder and then the data, or --predictions FILE DATA.")
        model = Path(paths[0])
        source = choose_source(paths[1:], read_description(model).get("columns", {}), **columns)
        from hpo.models.classifier import Classifier

        evaluation = evaluate_model(Classifier.load(model), source)
    figures = evaluation.to_dict(confusion)
    if html:
        judged, data = (predictions, paths) if predictions else (Path(paths[0]), paths[1:])
        pages.write_evaluation(html, evaluation, judged, data)
    if as_json:
        print_json(figures)
    else:
        print(format_evaluation(figures, with_confusion=confusion is not None))


@app.command()
@naming_options()
def predict(
    model: Annotated[Path, typer.Argument(help="The folder that `hpo retrain` wrote.")],
    data: Data,
    top: Annotated[int, typer.Option(min=1, help="How many labels for each document.")] = 3,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the words that led to the first label.")
    ] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw the explanations on a page.")
    ] = None,
    text: TextColumns = None,
    id_column: IdColumn = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Label documents: a row of CSV, or a line of JSON, for each row of the data."""
    from hpo.cli import pages
    from hpo.cli.prediction_output import Answers, print_csv, print_json_lines
    from hpo.models.corpus.documents import Documents

    if html:
        check_page_path(html)
    trained = read_description(model).get("columns", {})
    source = choose_source(data, trained, text=text, id=id_column, encoding=encoding)
    documents = Documents(source, labelled=False)
    from hpo.models.classifier import Classifier

    classifier = Classifier.load(model)
    to_print, to_read = tee(_counting_empty(documents))
    texts = (document.text for document in to_read)
    answers: Answers
    if is_explained := explain or html is not None:
        answers = explained = zip(to_print, classifier.stream_explanations(texts, top), strict=True)
        if html:
            answers = pages.writing_explanations(html, explained, model, classifier.titles)
    else:
        answers = zip(to_print, classifier.stream(texts, top), strict=True)
    if as_json:
        print_json_lines(answers)
    else:
        print_csv(answers, min(top, len(classifier.labels)), explained=is_explained)


@app.command()
@naming_options()
def embed(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="VECTORS", help="A new file, such as my.vec.")],
    method: Annotated[str, typer.Option(help="fasttext or word2vec.")] = "fasttext",
    size: Annotated[int, typer.Option(help="How many numbers a vector has.")] = 100,
    text: TextColumns = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Train word vectors on documents, which need no labels."""
    from hpo.embedding import export_vectors

    words = export_vectors(choose_source(data, {}, text=text, encoding=encoding), out, method, size)
    if as_json:
        print_json({"vectors": str(out), "words": words, "size": size, "method": method})
    else:
        print(f"Wrote {words:,} vectors to {out}. Name it in a study file as model.embeddings.")


def _counting_empty(documents: "Documents") -> "Iterator[Document]":
    empty = 0
    for document in documents:
        empty += not document.sections
        yield document
    if empty:
        log.warning(f"Rows with no text: {empty:,}. Their labels are blind guesses.")

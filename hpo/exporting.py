"""Writing a study's best configs, or all its results."""

import zlib
from pathlib import Path
from typing import Any

import tomlkit

from hpo.analysis.subset_check import peak
from hpo.errors import InputError
from hpo.files import replacing, write_csv
from hpo.search.winner import Best
from hpo.study import Study
from hpo.study_file import FORMAT_VERSION, map_paths

_HEADING = "Exported by hpo:"
_SEAL = b"\n# Edit this file freely. hpo will then not export over it, since this will not match: "


def export_configs(study: Study, out: Path, top: int = 1) -> list[Path]:
    """The best goes to `out`, and the next ones beside it as NAME-2.toml and so on."""
    if "study_file" not in study.notes:
        raise InputError(
            f"{study.folder} tuned an objective of your own, which cannot be retrained. "
            "`hpo status --json` has its best config, and --format csv writes every result."
        )
    ranking = study.ranking(top)
    paths = [out, *(out.with_stem(f"{out.stem}-{place + 1}") for place in range(1, len(ranking)))]
    for path in paths:
        _refuse_other_file(path, first_words=f"# {_HEADING}")
        if path.is_file() and (text := path.read_bytes()) != _sealed(text.rpartition(_SEAL)[0]):
            raise InputError(f"{path} has been edited since it was exported. Give another --out.")
    for path, best in zip(paths, ranking, strict=True):
        with replacing(path) as draft:
            draft.write_bytes(_sealed(_config_text(study, best, path).encode()))
    return paths


def export_results(study: Study, out: Path) -> list[Path]:
    from hpo.study_tables import results_frame

    _refuse_other_file(out, first_words="trial,budget,score,")
    frame = results_frame(study, every_purpose=True)
    with replacing(out) as draft:
        write_csv(frame, draft)
    return [out]


def _refuse_other_file(path: Path, first_words: str) -> None:
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if file.read(len(first_words)) != first_words.encode():
                raise InputError(f"{path} exists, and is no earlier export. Give another --out.")


def _sealed(text: bytes) -> bytes:
    return text and b"%s%s%08x\n" % (text, _SEAL, zlib.crc32(text))


def _config_text(study: Study, best: Best, path: Path) -> str:
    file, parameters = study.notes["study_file"], dict(best.config)
    vectors = {name: parameters.pop(name) for name in best.config if name.startswith("embedding")}
    search, checked = file["search"], study.check and study.check.trials.get(best.trial)
    tables: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "data": {
            key: value[0] if isinstance(value, list) and len(value) == 1 else value
            for key, value in file["data"].items()
        },
        "model": {"name": file["model"]["name"], **vectors},
        "parameters": parameters,
        "training": {
            "epochs": peak(checked.full) if checked else best.budget,
            "horizon": search["max_epochs"],
            "seed": search["seed"],
        },
    }
    home = path.absolute().parent
    map_paths(
        tables,
        lambda each: str(Path(each).relative_to(home)) if Path(each).is_relative_to(home) else each,
    )
    comment = (
        f"# {_HEADING} trial {best.trial}, {study.notes['metric']} {best.score:.4f} ({best.basis})."
    )
    if checked:
        comment += "\n# Its epochs are where it peaked on the full data, in `hpo check`."
    return f"{comment}\n{tomlkit.dumps(tables)}"

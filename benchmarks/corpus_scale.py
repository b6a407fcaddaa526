"""Builds corpus stores at the papers' scale, beside Keras' TextVectorization.

    python -m benchmarks.corpus_scale DATA WORK [--keras PYTHON]

The corpora are synthetic: real patents of DATA with their phrases shuffled, and some invented words
so that the vocabulary keeps growing. They are kept in WORK (5 GB), ten files each.
"""

import argparse
import gzip
import json
import os
import random
import shutil
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count, islice, product
from pathlib import Path
from typing import Any

FILES = 10
SIZES = {"abstracts": 2_000_000, "fulltext": 100_000}
KERAS_FILES = {
    "abstracts": FILES,
    "fulltext": 1,
}  # it holds its texts in memory, several times over
FULLTEXT_CLASSES = 1382
INVENTED_WORDS = 500_000
SECTIONS = ("title", "abstract", "description", "claims")

Row = dict[str, Any]

STUDY = """
[data]
train = {train}
level = "subclass"
[parameters]
filters = 100
sequence_length = 300
[search]
subset_fraction = {fraction}
max_epochs = 1
total_epochs = 1
finalists = 0
[workers]
local = 1
"""


def shuffled_patents(data: Path, kind: str) -> Iterator[str]:
    """As JSON, put together from parts that are escaped already, which is five times as quick."""
    rng = random.Random(0)
    invented = ["".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(INVENTED_WORDS)]
    codes = product("ABCDEFGH", range(1, 19), "BCDFGHJKLM")
    classes = [f"{a}{b:02}{c}" for a, b, c in islice(codes, FULLTEXT_CLASSES)]
    with gzip.open(data / "patents" / kind / "train.jsonl.gz") as lines:
        patents = list(map(json.loads, lines))
    for patent in patents:
        patent["labels"] = json.dumps(list(dict.fromkeys(code[:4] for code in patent["labels"])))
        patent["title"] = json.dumps(patent["title"], ensure_ascii=False)
        for name in patent.keys() & set(SECTIONS[1:]):
            words = json.dumps(patent[name], ensure_ascii=False)[1:-1].split()
            size = max(10, len(words) // 40)
            patent[name] = [" ".join(words[at : at + size]) for at in range(0, len(words), size)]

    def shuffle(phrases: list[str]) -> str:
        return f'"{" ".join(sorted(phrases, key=lambda _: rng.random()))} {rng.choice(invented)}"'

    for number in count():
        real = rng.choice(patents)
        if kind == "abstracts":  # as USPTO-2M has them
            yield (
                f'{{"Subclass_labels": {real["labels"]}, "Abstract": {shuffle(real["abstract"])}, '
                f'"Title": {real["title"]}, "No": "US{number:08}"}}'
            )
        else:
            texts = ", ".join(f'"{name}": {shuffle(real[name])}' for name in SECTIONS[1:])
            label = classes[number % len(classes)]
            yield f'{{"title": {real["title"]}, {texts}, "labels": ["{label}"]}}'


def make_corpus(data: Path, work: Path, kind: str, size: int) -> list[str]:
    folder = work / f"{kind}-{size}"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=work))
        patents = shuffled_patents(data, kind)
        for part in range(FILES):
            with (draft / f"{part}.json").open("w", encoding="utf-8") as file:
                file.write(f"[\n{next(patents)}")
                file.writelines(f",\n{row}" for row in islice(patents, size // FILES - 1))
                file.write("\n]")
        draft.rename(folder)
        time.sleep(2)  # files this new would be hashed, in case they change again
    return sorted(map(str, folder.iterdir()))


def measured(work: Callable[[], int]) -> Row:
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    words = work()
    return {
        "words": words,
        "wall_s": time.perf_counter() - wall_s,
        "cpu_s": time.process_time() - cpu_s,
        "peak_mb": peak_mb(),
    }


def peak_mb() -> float:
    """Unlike `ru_maxrss`, this is not inherited from the parent."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def run_hpo(files: list[str]) -> Row:
    """From the files to a complete store."""
    from hpo.models.corpus.building import build_corpus
    from hpo.models.corpus.numbering import WordNumbers, encode
    from hpo.models.corpus.source import Source
    from hpo.workers.cache import inputs_folder

    WordNumbers().number(encode([["Loading a library is timed for neither side."]]))
    source = Source(tuple(files), "subclass")
    return measured(lambda: len(build_corpus(source, None, inputs_folder()).texts.tokens))


def run_keras(files: list[str]) -> Row:
    """From texts that are in memory already to word ids that are thrown away."""
    import keras
    import tensorflow as tf

    keras.utils.disable_interactive_logging()
    started = time.perf_counter()
    texts = [
        "\n".join(text for name, text in row.items() if name.lower() in SECTIONS)
        for file in files
        for row in json.loads(Path(file).read_bytes())
    ]
    reading_s = time.perf_counter() - started
    batch = max(1, 2_000_000 * len(texts) // sum(map(len, texts)))
    batches = tf.data.Dataset.from_tensor_slices(texts).batch(batch)
    keras.layers.TextVectorization().adapt(["Loading a library is timed for neither side."])

    def vectorise() -> int:
        layer = keras.layers.TextVectorization(ragged=True)  # ragged is quicker than padded
        layer.adapt(batches.prefetch(tf.data.AUTOTUNE))
        ids = batches.map(layer, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
        return sum(int(tf.size(each.flat_values)) for each in ids)

    return measured(vectorise) | {"reading_s": reading_s}


def in_own_process(python: str, side: str, files: list[str], cache: Path) -> Row:
    code = f"from {__spec__.name} import *; print(json.dumps(run_{side}({files!r})))"
    quiet = {"HPO_CACHE": str(cache), "TF_CPP_MIN_LOG_LEVEL": "3"}
    answer = subprocess.check_output([python, "-c", code], env=os.environ | quiet)
    return dict(json.loads(answer.splitlines()[-1]))


def second_study_s(files: list[str], size: int, cache: Path) -> float:
    """A whole `hpo run` of one epoch on 500 documents, which bounds the wait for its first step."""
    study = cache / "study.toml"
    study.write_text(STUDY.format(train=json.dumps(files), fraction=min(0.5, 500 / size)))
    command = [sys.executable, "-m", "hpo", "run", str(study), "--out"]
    environment = os.environ | {"HPO_CACHE": str(cache)}
    for name in ("first", "second"):  # the first may have kernels to compile
        started = time.perf_counter()
        subprocess.run([*command, cache / name], env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def show(name: str, run: Row) -> None:
    print(
        f"  {name:26}{run['words'] / 1e6:7.1f}M words {run['wall_s']:7.1f} s "
        f"{run['cpu_s']:7.1f} CPU s {run['peak_mb']:7.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--keras", metavar="PYTHON", help="One that has keras and tensorflow.")
    parser.add_argument("--share", type=float, default=1, help="Of the full size.")
    parser.add_argument("--only", choices=SIZES)
    options = parser.parse_args()
    work = options.work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    for kind in [options.only] if options.only else SIZES:
        size = round(SIZES[kind] * options.share)
        files, cache = make_corpus(options.data, work, kind, size), work / "cache"
        print(kind)
        ours = {}
        for tenths in (1, FILES):
            shutil.rmtree(cache, ignore_errors=True)
            ours[tenths] = in_own_process(sys.executable, "hpo", files[:tenths], cache)
            show(f"hpo, {size * tenths // FILES:,} texts", ours[tenths])
        growth = ours[FILES]["wall_s"] / ours[1]["wall_s"]
        print(f"  Ten times the data takes {growth:.1f} times as long.")
        print(f"  A second study is over in {second_study_s(files, size, cache):.1f} s.")
        shutil.rmtree(cache)
        if options.keras:
            tenths = KERAS_FILES[kind]
            theirs = in_own_process(options.keras, "keras", files[:tenths], cache)
            show(f"Keras, {size * tenths // FILES:,} texts", theirs)
            wall, cpu = (theirs[clock] / ours[tenths][clock] for clock in ("wall_s", "cpu_s"))
            whole = (theirs["wall_s"] + theirs["reading_s"]) / ours[tenths]["wall_s"]
            print(
                f"  hpo is {wall:.1f} times as fast ({cpu:.1f} by CPU seconds), "
                f"and {whole:.1f} times if Keras' side reads the files too."
            )


if __name__ == "__main__":
    main()

"""Parquet files."""

from collections.abc import Iterator
from itertools import chain

from hpo.errors import InputError
from hpo.models.corpus.columns import column_key
from hpo.models.corpus.formats.rows import Request, Table
from hpo.models.corpus.unpacking import DataFile

BATCH_ROWS = 256  # a row may be a whole patent


def read_parquet(file: DataFile, request: Request) -> Iterator[Table]:
    import pyarrow  # slow to import, and most files do without it
    import pyarrow.parquet

    with file.seekable() as stream:
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            file.allowance.spend(sum(max(0, group.total_byte_size) for group in groups))
            names = tuple(table.schema_arrow.names)
            used = [name for name in names if column_key(name) in request.wanted]
            batches = table.iter_batches(BATCH_ROWS, columns=used or names[:1])
            rows = enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
            yield from Table(file.name, "Parquet", "row", names).filled(rows)
        except InputError:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"{file.name} is not a readable Parquet file ({error}). Export or copy it again."
            ) from error

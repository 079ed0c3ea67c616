"""Read a file, by the format that its name gives."""

import codecs
import io
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.utils import infer_compression

from groundlens_ops.config import SourceSettings
from groundlens_ops.errors import InputError
from groundlens_ops.io.files.csv_and_xlsx import read_delimited, read_workbook
from groundlens_ops.io.files.json_lines import read_json_lines
from groundlens_ops.io.files.limits import check_parquet
from groundlens_ops.io.files.streams import ARROW_CODECS, DamagedFileError, open_unpacked
from groundlens_ops.io.storage import Place
from groundlens_ops.schema.columns import ColumnRequest
from groundlens_ops.schema.source import SAMPLE_ROWS, Source, rows_per_batch

_KINDS = {
    ".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".tsv": "tsv", ".txt": "tsv",
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".xlsx": "xlsx",
}  # fmt: skip


@dataclass(frozen=True)
class Format:
    """`codec` is the compression if Arrow handles it; `ending` is all the suffixes involved."""

    kind: str
    codec: str | None
    ending: str

    @classmethod
    def of(cls, place: Place) -> "Format":
        name = PurePosixPath(place.name.lower())
        packed = name.suffix in ARROW_CODECS or infer_compression(name.name)
        inner = PurePosixPath(name.stem).suffix if packed else name.suffix
        if inner not in _KINDS:
            raise InputError(
                f"Cannot tell the format of {place} from its name. It must end in .parquet, "
                ".csv, .tsv, .jsonl or .xlsx; text may add .gz, .bz2, .zst, .xz or .zip."
            )
        ending = inner + name.suffix if packed else inner
        return cls(_KINDS[inner], ARROW_CODECS.get(name.suffix), ending)


@contextmanager
def open_file(place: Place, wanted: ColumnRequest, settings: SourceSettings) -> Iterator[Source]:
    if not place.exists():
        raise InputError(f"There is no file {place}.")
    with ExitStack() as stack:
        with _naming(place, settings):
            source = _open(place, wanted, settings, stack)

        def batches() -> Iterator[pa.Table]:
            with _naming(place, settings):
                yield from source.batches

        yield Source(source.schema, batches(), source.origins)


@contextmanager
def open_text(place: Place, encoding: str = "utf-8") -> Iterator[IO[str]]:
    try:
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise InputError(f"The `encoding` setting {encoding!r} is not a known one.") from None
    with open_unpacked(place) as stream:
        yield io.TextIOWrapper(stream, encoding, newline="")


def _open(
    place: Place, wanted: ColumnRequest, settings: SourceSettings, stack: ExitStack
) -> Source:
    if place.fs.isdir(place.path):
        return _read_parquet_folder(place, wanted)
    kind = Format.of(place).kind
    if kind == "jsonl":
        return read_json_lines(lambda: open_text(place, settings.encoding), wanted)
    if kind in {"csv", "tsv"}:
        return read_delimited(stack.enter_context(open_text(place, settings.encoding)), wanted)
    file = stack.enter_context(place.fs.open(place.path, "rb"))
    if kind == "xlsx":
        return read_workbook(file.read(), wanted, settings.sheet)
    parquet = open_parquet(file)
    columns = wanted.resolve(parquet.schema_arrow.names)
    check_parquet(parquet.metadata, columns.values())
    return Source.renaming(parquet.schema_arrow, _batches(parquet, columns.values()), columns)


def _batches(parquet: pq.ParquetFile, columns: Collection[str]) -> Iterator[pa.RecordBatch]:
    names = [name for name in parquet.schema_arrow.names if name in columns]
    for sample in islice(parquet.iter_batches(SAMPLE_ROWS, columns=names), 1):
        yield from parquet.iter_batches(rows_per_batch(sample), columns=names)


def open_parquet(file: IO[bytes]) -> pq.ParquetFile:
    """Buffered, so that memory does not grow with the size of a row group."""
    return pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)


def _read_parquet_folder(place: Place, wanted: ColumnRequest) -> Source:
    """Every file below the folder, with `name=value` folders as columns."""
    import pyarrow.dataset as ds

    options = {"filesystem": place.fs, "format": "parquet", "partitioning": "hive"}
    found = ds.dataset(place.path, **options)
    if not found.files:
        raise InputError("The folder holds no Parquet files.")
    # A column that was added later is missing from the first file, which Arrow would go by.
    parts = list(found.get_fragments())
    schemas = [found.schema, *(part.physical_schema for part in parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    columns = wanted.resolve(schema.names)
    for part in parts:
        check_parquet(part.metadata, columns.values())
    whole, names = ds.dataset(place.path, schema, **options), sorted(set(columns.values()))
    size = rows_per_batch(whole.head(SAMPLE_ROWS, columns=names, batch_size=SAMPLE_ROWS))
    batches = (
        batch
        for part in whole.get_fragments()
        for batch in part.to_batches(schema, names, batch_size=size, batch_readahead=1)
    )
    return Source.renaming(schema, batches, columns)


@contextmanager
def _naming(place: Place, settings: SourceSettings) -> Iterator[None]:
    """Say which file a failure is about."""
    try:
        yield
    except DamagedFileError:
        raise
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except UnicodeError:
        raise InputError(
            f"{place} is not {settings.encoding} text. Name its encoding in the `encoding` "
            "setting or with --encoding: Excel on Windows writes cp1252 or utf-16."
        ) from None
    except (pa.ArrowException, OSError) as error:
        # Arrow reports damage as a plain OSError. Storage gives a number or a subclass.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        raise DamagedFileError.of(place, error) from error

"""Makes training files with `datasets` and pandas, and compares curated files with them."""

import base64
import json
import math
import sys
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import ClassLabel, Dataset, Features, Image, LargeList, List, Value

TOY = Path(__file__).parents[2] / "toy/benchmark"
ROWS = [row for row in json.loads((TOY / "toy-eval.json").read_text()) if row["box_type"] == "bbox"][:24]

# Each is None in some rows too.
PLAIN: dict[str, tuple[object, Callable[[int], object]]] = {
    "kind": (ClassLabel(names=["icon", "text"]), lambda n: n % 2),
    "long": (Value("int64"), lambda n: (-1) ** n * (2**62 + n)),
    "unsigned": (Value("uint64"), lambda n: 2**64 - 1 - n),
    "word": (Value("uint32"), lambda n: 2**32 - 1 - n),
    "byte": (Value("int8"), lambda n: -n),
    "half": (Value("float16"), lambda n: n / 4),
    "single": (Value("float32"), lambda n: n / 3),
    "double": (Value("float64"), lambda n: [1.0, -0.0, 1e300, float("inf")][n % 4]),
    "flag": (Value("bool"), lambda n: n % 3 == 0),
    "nothing": (Value("null"), lambda n: None),
    "never": (Value("string"), lambda n: None),
    "large": (Value("large_string"), lambda n: f'按钮 {n} "😀"\n\0'),
    "blob": (Value("binary"), lambda n: bytes([255, 0, n])),
    "day": (Value("date32"), lambda n: date(1960 + n, 2, 3)),
    "clock": (Value("time64[us]"), lambda n: time(1, 2, 3, n)),
    "span": (Value("duration[us]"), lambda n: timedelta(microseconds=n)),
    "corner": (List(Value("float32"), length=2), lambda n: [n, 0.1]),
    "grid": (List(LargeList(Value("int32"))), lambda n: [[n, None], [], None][: n % 4]),
    "turns": (
        List({"role": Value("string"), "tags": List(Value("string"))}),
        lambda n: [{"role": "a", "tags": []}] * (n % 3),
    ),
    "extra": (
        {"inner": {"n": Value("int16")}, "note": Value("string")},
        lambda n: {"inner": {"n": n} if n % 2 else None, "note": None},
    ),
}
# JavaScript has no value for these.
EXACT: dict[str, tuple[object, Callable[[int], object]]] = {
    "seen": (Value("timestamp[us]"), lambda n: datetime(1969, 12, 31, 23, 59, 59, 999_001 + n)),
    "zoned": (Value("timestamp[ns, tz=UTC]"), lambda n: pd.Timestamp(1_700_000_000_123_456_789 + n, tz=UTC)),
    "price": (Value("decimal128(30, 4)"), lambda n: Decimal("-12345678901234567890.0001") + n),
}


def image_of(row: dict, named: bool = True) -> dict:
    return {"bytes": (TOY / "images" / row["image_path"]).read_bytes(), "path": row["image_path"] if named else None}


def dataset_of(columns: dict, image_column: str = "image") -> Dataset:
    is_list = image_column == "images"
    features = {"id": Value("string"), "instruction": Value("string"), "bbox_xyxy": List(Value("int64"))}
    cells = {name: [row[name] for row in ROWS] for name in features}
    features[image_column] = List(Image()) if is_list else Image()
    cells[image_column] = [[image_of(row, named=False)] if is_list else image_of(row) for row in ROWS]
    for name, (feature, make) in columns.items():
        features[name] = feature
        # pyarrow cannot read a missing list of fixed length from parquet.
        cells[name] = [None if n % 5 == 4 and name != "corner" else make(n) for n in range(len(ROWS))]
    return Dataset(pa.table(cells, schema=Features(features).arrow_schema))


def make(folder: Path) -> None:
    everything = dataset_of(PLAIN | EXACT)
    everything.to_parquet(folder / "features.parquet", batch_size=7)
    everything.save_to_disk(folder / "saved-exact", num_shards=2)
    dataset_of(PLAIN, "images").save_to_disk(folder / "saved", num_shards=3)
    (folder / "shards").mkdir()
    for index in range(3):
        shard = dataset_of(PLAIN, "images").shard(3, index, contiguous=True)
        shard.to_parquet(folder / f"shards/train-0000{index}-of-00003.parquet")

    # Small pages of the second version, and the times of Spark.
    table = everything.data.table
    table = table.append_column(
        "scores", pa.array([[(n, 0.5)] for n in range(len(ROWS))], pa.map_(pa.int32(), pa.float64()))
    )
    options = {"data_page_size": 64, "write_batch_size": 2, "use_deprecated_int96_timestamps": True}
    pq.write_table(table, folder / "pages.parquet", data_page_version="2.0", compression="zstd", **options)

    frame = (
        pd.DataFrame(ROWS).drop(columns="image_size").assign(image_path=lambda rows: f"{TOY}/images/" + rows.image_path)
    )
    frame["kind"] = pd.Categorical(["b", "a"] * (len(ROWS) // 2), categories=["b", "a"], ordered=True)
    frame["count"] = pd.array([None, 2**60 + 1] * (len(ROWS) // 2), dtype="Int64")
    frame.set_axis(pd.Index([n * n for n in range(len(ROWS))])).to_parquet(folder / "pandas.parquet")
    frame.set_index("id").to_parquet(folder / "pandas-named.parquet")
    lines = [{**row, "image_path": f"{TOY}/images/{row['image_path']}"} for row in ROWS]
    for n, line in enumerate(lines):
        line |= {"long": 2**62 + n, "share": n / 2 if n > 9 else n, "extra": {"tags": ["a"] * (n % 3), "none": None}}
    (folder / "lines.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def load(path: Path) -> Dataset:
    if (path / "state.json").exists():
        return datasets.load_from_disk(path)
    files = sorted(map(str, path.iterdir())) if path.is_dir() else str(path)
    return datasets.load_dataset("json" if path.suffix == ".jsonl" else "parquet", data_files=files, split="train")


def compare(source: Path, output: Path, kept: list[int]) -> None:
    if source.name == "pages.parquet":  # `datasets` has no map
        assert pq.read_table(output).equals(pq.read_table(source).take(kept), check_metadata=True)
        return
    expected, curated = load(source).select(kept), load(output)
    assert curated.features == expected.features, (curated.features, expected.features)
    for ours, theirs in zip(
        curated.with_format("arrow")[:].to_pylist(), expected.with_format("arrow")[:].to_pylist(), strict=True
    ):
        assert repr(ours) == repr(theirs), [
            (ours[key], theirs[key]) for key in ours if repr(ours[key]) != repr(theirs[key])
        ]
    assert curated.to_list() == expected.to_list() and curated[0] == expected[0]  # with the images decoded
    if source.name.startswith("pandas"):
        pd.testing.assert_frame_equal(pd.read_parquet(output), pd.read_parquet(source).iloc[kept])


def as_json(value: object) -> object:
    """What docs/reference/curate.md says that a value becomes in JSON lines."""
    if isinstance(value, dict):
        return {key: as_json(cell) for key, cell in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1)
    return float(value) if isinstance(value, Decimal) else value


def compare_lines(source: Path, output: Path, kept: list[int]) -> None:
    expected = load(source).select(kept).with_format("arrow")[:].to_pylist()
    for line, row in zip(output.read_text().removesuffix("\n").split("\n"), expected, strict=True):
        assert repr(json.loads(line)) == repr(as_json(row)), (line[-900:], repr(as_json(row))[-900:])
        assert json.loads(line, parse_float=Decimal).get("price") == row.get("price")


def main(command: str, *arguments: str) -> None:
    datasets.disable_progress_bars()
    if command == "make":
        make(Path(arguments[0]))
        return
    for source, output, kept in json.loads(arguments[0]):
        print(output, flush=True)
        (compare_lines if output.endswith(".jsonl") else compare)(Path(source), Path(output), kept)


if __name__ == "__main__":
    main(*sys.argv[1:])

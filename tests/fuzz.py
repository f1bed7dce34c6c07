"""Coverage-guided fuzzing of the readers written here. Usage: fuzz.py READER [libFuzzer options]

A reader may return, or raise BeliefboxError. Anything else is a finding, and belongs in
tests/pipeline/readers/test_fuzz_findings.py. `make fuzz` runs every reader.
"""

import gzip
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures" / "version-1"


def read_idx(path, content):
    from beliefbox_pipeline.datasets.public import read_idx

    path.write_bytes(gzip.compress(content[1:], 0) if content[:1] == b"z" else content)
    read_idx(path, 3)


def read_params(path, content):
    from beliefbox_pipeline.workspace.params_file import read_params

    path.write_bytes(content)
    read_params(path)


def read_model(path, content):
    from beliefbox import load_model

    path.write_bytes(content)
    load_model(path)


def read_header(path, content):
    """A model's header with a right checksum, which plain mutation would never get past."""
    from beliefbox.trained.model_file import load_model, pack, unpack

    try:
        header = dict(json.loads(content))
    except (ValueError, TypeError, RecursionError):
        return
    path.write_bytes(pack(unpack(FIXTURES / "model.safetensors")[0], header))
    load_model(path)


def read_table(path, content):
    from beliefbox.inputs.schema import Schema
    from beliefbox_pipeline.readers.layout import names_number_columns
    from beliefbox_pipeline.readers.reading import open_table

    path.write_bytes(content)
    file = open_table(path, lambda *rows: names_number_columns(*rows) is not False)
    table = file.read_all()
    Schema.infer(table).read(table, file.reader)


READERS = {
    "idx": read_idx,
    "params": read_params,
    "model": read_model,
    "header": read_header,
    "table": read_table,
}


def examples():
    from beliefbox.trained.model_file import unpack

    model = FIXTURES / "model.safetensors"
    return {
        "idx": b"z\0\0\x08\x03" + b"\0\0\0\x02" * 3 + bytes(8),
        "params": b"selected: [a]\nexperiments:\n a: {data: {source: digits}, layers: [2],\n"
        b"  pretrain: {}, methods: {bl: {mu: 1e-3}}, sweep: {ranges: {mu: {low: 0, high: 1}}}}\n",
        "model": model.read_bytes(),
        "header": json.dumps(unpack(model)[1]).encode(),
        "table": b'Title\na;b;c\n1,5;"x";-2e3\n1.000,5;y;NA\n',
    }


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["beliefbox", "beliefbox_pipeline", "ruamel"]):
        import beliefbox.trained.model_file  # noqa: F401
        import beliefbox_pipeline.datasets.public
        import beliefbox_pipeline.readers.reading  # noqa: F401
        from beliefbox.core.errors import BeliefboxError

    name, scratch = sys.argv[1], Path(tempfile.mkdtemp(prefix="beliefbox-fuzz-"))
    (scratch / "corpus").mkdir()
    (scratch / "corpus" / "example").write_bytes(examples()[name])

    def one_input(content):
        with suppress(BeliefboxError):
            READERS[name](scratch / "input", content)

    options = [f"-artifact_prefix={scratch}/", "-seed=1", *sys.argv[2:], str(scratch / "corpus")]
    atheris.Setup([sys.argv[0], *options], one_input)
    atheris.Fuzz()

"""Inputs on which the fuzzer made a reader crash, cut down."""

import pytest

from beliefbox.core.errors import BeliefboxError
from fuzz import READERS


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        ("table", b"title\n;;a\nx,y;z\n", "row 3: has 2 cells"),
    ],
)
def test_a_finding_gets_a_message(tmp_path, reader, content, message):
    with pytest.raises(BeliefboxError, match=message):
        READERS[reader](tmp_path / "input", content)

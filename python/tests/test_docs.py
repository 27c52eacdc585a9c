"""The examples in the docstrings and in the manual."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile

import outcore

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["", *(name for name in outcore.__all__ if not name.endswith(("Error", "__")))])
def test_a_docstrings_example_runs(name):
    text = getattr(outcore, name, outcore).__doc__
    example = doctest.DocTestParser().get_doctest(text, {"np": np, "outcore": outcore}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/recipes.md"])
def test_a_pages_examples_run(page, weather, rng):
    if page != "docs/recipes.md":
        weather.to_zarr("maps.zarr", encoding={"t2m": {"chunks": (1, 6, 8)}}, zarr_format=2)
        tifffile.imwrite("cells.tif", rng.integers(0, 4000, (5, 30, 40), "uint16"))
        np.save("x.npy", rng.random((50, 7)))
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert examples
    exec(compile("\n".join(examples), page, "exec"), {})

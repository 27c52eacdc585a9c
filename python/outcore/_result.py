"""What every call returns."""

import html
import json
from pathlib import Path
from typing import Any

from ._errors import InputError


class Result:
    """The keys of the command's JSON are its attributes, and it prints as the command's summary.

    >>> result = outcore.rechunk(np.ones((4, 6)), "ones.zarr", chunks=[4, 2])
    >>> result.status, result.metrics["passes"], result.open().chunks
    ('optimal', 1, (4, 2))
    """

    __module__ = "outcore"

    output: Path | str | None
    """The array or dataset that a run has written: a path, or a URL as a string."""

    def __init__(self, as_json: str, summary: str, report: str, output: str | None, storage: Any = None) -> None:
        self._json = as_json
        self._fields: dict[str, Any] = json.loads(as_json)
        self._summary = summary
        self._report = report
        self._storage = storage or {}
        self.output = Path(output) if output and output.startswith("/") else output

    def __getattr__(self, key: str) -> Any:
        fields = vars(self).get("_fields", {})
        if key not in fields:
            raise AttributeError(f"this result has no `{key}`; it has {', '.join(fields)}", name=key, obj=self)
        return fields[key]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        return self._summary.rstrip()

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles out of the notebook.
        frame = 'sandbox title="outcore report" style="width: 100%; height: 36em; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self._report)}"></iframe>'

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return dict(json.loads(self._json))

    def to_html(self) -> str:
        """The report, as one page."""
        return self._report

    def open(self) -> Any:
        """Opens the output lazily: a group with xarray, an array or an OME image with Zarr, a `.npy` file mapped."""
        if self.output is None:
            raise InputError("nothing was run, so there is no output to open")
        if isinstance(self.output, Path) and self.output.is_file():
            import numpy as np

            return np.load(self.output, mmap_mode="r")

        import zarr

        from ._stores import fsspec_options

        options = fsspec_options(self.output, self._storage) if isinstance(self.output, str) else None
        node = zarr.open(self.output, mode="r", storage_options=options)
        if isinstance(node, zarr.Array) or {"ome", "multiscales"} & set(node.attrs):
            return node

        import xarray

        return xarray.open_zarr(self.output, chunks=None, storage_options=options)

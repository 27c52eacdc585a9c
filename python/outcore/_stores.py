"""Between zarr-python's stores and the engine's paths and URLs."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from ._fields import replace_arrays
from ._inputs import is_instance

# A problem's `storage` field.
Storage: TypeAlias = dict[str, str]

_ANONYMOUS = {"credentials": "anonymous"}
_S3_KEYS = {"key": "AWS_ACCESS_KEY_ID", "secret": "AWS_SECRET_ACCESS_KEY", "token": "AWS_SESSION_TOKEN"}


def with_locations(problem: Mapping[str, Any], job: str | None) -> dict[str, Any]:
    """Puts a path or a URL in place of each Zarr array or group that the engine can read by itself.

    A problem has one `storage`, so a store's settings must be those, or else change the meaning of no other URL.
    """
    storage = problem.get("storage")
    is_open = storage is None and not _has_url([problem, job])

    def locate(_key: str, value: Any) -> Any:
        nonlocal storage, is_open
        if not is_instance(value, "zarr", "Array") and not is_instance(value, "zarr", "Group"):
            return value
        top, settings = _reach(value.store)
        # A web server cannot list a group's members.
        if top is None or (top.startswith(("http:", "https:")) and is_instance(value, "zarr", "Group")):
            return value
        if settings is not None:
            if is_open:
                storage, is_open = settings, False
            if settings != (storage or {}):
                return value
        return f"{top.rstrip('/')}/{value.path}".rstrip("/")

    located = replace_arrays(problem, locate)
    return located | {"storage": storage} if storage else located


def fsspec_options(url: str, storage: Mapping[str, Any]) -> dict[str, Any]:
    """For opening what the engine has written. With no keys for S3, requests go unsigned, as the engine's do."""
    credentials, endpoint = storage.get("credentials", "environment"), storage.get("endpoint")
    if url.startswith(("s3:", "s3a:")):
        has_keys = credentials == "environment" and (_has_s3_keys() or "AWS_WEB_IDENTITY_TOKEN_FILE" in os.environ)
        options = {"anon": not has_keys and credentials != "instance", "endpoint_url": endpoint}
        return options | {"client_kwargs": {"region_name": storage.get("region")}}
    if url.startswith(("gs:", "gcs:")):
        token = {"environment": "google_default", "anonymous": "anon", "instance": "cloud"}[credentials]
        return {"token": token, "endpoint_url": endpoint}
    return {"anon": credentials == "anonymous"}


def _has_url(value: Any) -> bool:
    if isinstance(value, Mapping) and not hasattr(value, "attrs"):
        return _has_url(list(value.values()))
    return any(map(_has_url, value)) if isinstance(value, list | tuple) else isinstance(value, str) and "://" in value


def _has_s3_keys() -> bool:
    return bool(os.environ.get("AWS_ACCESS_KEY_ID"))


def _reach(store: Any) -> tuple[str | None, Storage | None]:
    """A store's top and, for a bucket, its settings. There is no top if it has a setting that the engine lacks."""
    if is_instance(store, "zarr.storage", "LocalStore"):
        return str(store.root), None
    if is_instance(store, "zarr.storage", "DirectoryStore"):
        return store.path, None
    if is_instance(store, "zarr.storage", "FsspecStore"):
        return _reach_fsspec(store.fs, store.path)
    if is_instance(store, "zarr.storage", "ObjectStore") and is_instance(store.store, "obstore.store", "S3Store"):
        return _reach_obstore(store.store)
    return None, None


def _reach_fsspec(system: Any, path: str) -> tuple[str | None, Storage | None]:
    options = {key: value for key, value in system.storage_options.items() if value and key != "asynchronous"}
    if is_instance(system, "fsspec.implementations.http", "HTTPFileSystem") and not options and "?" not in path:
        return path, None
    if is_instance(system, "gcsfs", "GCSFileSystem") and options == {"token": "anon"}:
        return f"gs://{path}", _ANONYMOUS
    if not is_instance(system, "s3fs", "S3FileSystem"):
        return None, None
    options |= options.pop("client_kwargs", {})
    endpoint, region = options.pop("endpoint_url", None), options.pop("region_name", None)
    is_anonymous = options.pop("anon", False)
    if any(key not in _S3_KEYS or value != os.environ.get(_S3_KEYS[key]) for key, value in options.items() if value):
        return None, None
    return _in_s3(path, endpoint, region, is_anonymous)


def _reach_obstore(store: Any) -> tuple[str | None, Storage | None]:
    config = dict(store.config)
    path = f"{config.pop('bucket')}/{store.prefix or ''}"
    endpoint, region = config.pop("endpoint", None), config.pop("region", None)
    is_anonymous = config.pop("skip_signature", None) == "true"
    if config or store.credential_provider:
        return None, None
    return _in_s3(path, endpoint, region, is_anonymous)


def _in_s3(path: str, endpoint: Any, region: Any, is_anonymous: bool) -> tuple[str | None, Storage | None]:
    # With no keys in the environment, the store has found some elsewhere, such as in a profile.
    if not is_anonymous and not _has_s3_keys():
        return None, None
    settings = {key: value for key, value in {"endpoint": endpoint, "region": region}.items() if value}
    return f"s3://{path}", settings | _ANONYMOUS if is_anonymous and _has_s3_keys() else settings

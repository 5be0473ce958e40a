"""Objects in an S3 bucket. Keys, region and endpoint come from AWS's own variables and files."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from sctop_core.errors import NotFoundError, UnavailableError
from sctop_service.objects.folder import disk_errors
from sctop_service.objects.store import BLOCK_SIZE, StoredObject

_CONFIG = Config(
    signature_version="s3v4",
    connect_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=50,
)


class BucketStore:
    def __init__(self, address: str) -> None:
        self._bucket, _, prefix = address.removeprefix("s3://").rstrip("/").partition("/")
        self._prefix = prefix and f"{prefix}/"
        self._client = boto3.Session().client("s3", config=_CONFIG)

    def put(self, key: str, source: Path) -> None:
        with _bucket_errors(key):
            self._client.upload_file(str(source), **self._locate(key))

    def read(self, key: str) -> Iterator[bytes]:
        with _bucket_errors(key):
            return _blocks(key, self._client.get_object(**self._locate(key))["Body"])

    def read_range(self, key: str, start: int, stop: int) -> bytes:
        with _bucket_errors(key):
            body = self._client.get_object(**self._locate(key), Range=f"bytes={start}-{stop - 1}")["Body"]
        return b"".join(_blocks(key, body))

    def local_path(self, key: str, scratch: Path) -> Path:
        target = scratch / key
        with _bucket_errors(key):
            target.parent.mkdir(parents=True, exist_ok=True)
            self._client.download_file(Filename=str(target), **self._locate(key))
        return target

    def stat(self, key: str) -> StoredObject:
        with _bucket_errors(key):
            head = self._client.head_object(**self._locate(key))
        return StoredObject(key, head["ContentLength"], head["LastModified"])

    def list(self, folder: str) -> Iterator[StoredObject]:
        paginator = self._client.get_paginator("list_objects_v2")
        with _bucket_errors(folder):
            for page in paginator.paginate(Bucket=self._bucket, Prefix=f"{self._prefix}{folder}/"):
                for entry in page.get("Contents", []):
                    yield StoredObject(entry["Key"].removeprefix(self._prefix), entry["Size"], entry["LastModified"])

    def delete(self, key: str) -> None:
        with _bucket_errors(key):
            self._client.delete_object(**self._locate(key))

    def url(self, key: str) -> str:
        return f"s3://{self._bucket}/{self._prefix}{key}"

    def create(self) -> None:
        region = self._client.meta.region_name
        # S3 refuses to be told its default region, and must be told any other.
        place = (
            {}
            if region in {"us-east-1", "aws-global"}
            else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        )
        try:
            self.check()
        except UnavailableError:
            with _bucket_errors(self._bucket):
                self._client.create_bucket(Bucket=self._bucket, **place)

    def check(self) -> None:
        with _bucket_errors(self._prefix):
            self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def _locate(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}


def _blocks(key: str, body: Any) -> Iterator[bytes]:
    with _bucket_errors(key), closing(body):
        yield from body.iter_chunks(BLOCK_SIZE)


@contextmanager
def _bucket_errors(key: str) -> Iterator[None]:
    try:
        with disk_errors():
            yield
    except ClientError as error:
        code = error.response["Error"].get("Code")
        if code in {"404", "NoSuchKey"}:
            raise NotFoundError(f"The object store has no {key}.") from error
        raise UnavailableError(f"The object store refused a request ({code}). Check its bucket and keys.") from error
    except (BotoCoreError, Boto3Error) as error:
        raise UnavailableError(
            f"The object store cannot be reached or is full ({type(error).__name__}). Try again shortly."
        ) from error

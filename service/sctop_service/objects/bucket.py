"""Objects in an S3 bucket. Keys, region and endpoint come from AWS's own variables and files."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error, S3UploadFailedError
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

from sctop_core.errors import NotFoundError, SctopError, StoreError, UnavailableError
from sctop_service.objects.folder import disk_errors
from sctop_service.objects.store import BLOCK_SIZE, StoredObject

_CONFIG = Config(
    signature_version="s3v4",
    connect_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=50,
    # Google Cloud Storage and older Ceph refuse the CRC32 that boto3 would add. Digests are checked by the registry.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_PASSING = {"RequestTimeout", "ExpiredToken", "OperationAborted", "408", "429"}  # though their status is under 500


class BucketStore:
    def __init__(self, address: str) -> None:
        self._bucket, _, prefix = address.removeprefix("s3://").rstrip("/").partition("/")
        self._prefix = prefix and f"{prefix}/"
        try:
            # boto3 itself reads only AWS_DEFAULT_REGION, where AWS's other tools prefer AWS_REGION.
            self._client = boto3.Session(region_name=os.environ.get("AWS_REGION") or None).client("s3", config=_CONFIG)
        except (BotoCoreError, ValueError) as error:
            raise StoreError(f"The AWS settings cannot be used: {str(error).rstrip('.')}. Correct them.") from None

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
        with _bucket_errors(self._bucket):
            try:
                self._list_one()
            except self._client.exceptions.NoSuchBucket:
                self._client.create_bucket(Bucket=self._bucket, **place)

    def check(self) -> None:
        with _bucket_errors(self._prefix):
            self._list_one()

    def _list_one(self) -> None:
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
    except (ClientError, BotoCoreError, Boto3Error) as error:
        cause = error.__context__ if isinstance(error, S3UploadFailedError) else error
        raise _translated(cause, key) from error


def _translated(error: BaseException | None, key: str) -> SctopError:
    if isinstance(error, NoCredentialsError):
        return StoreError("There are no keys for S3. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give a role.")
    if isinstance(error, ParamValidationError):
        return StoreError("The bucket's name is not one that S3 allows. Check the s3:// address.")
    if not isinstance(error, ClientError):
        return UnavailableError(
            f"The object store cannot be reached or is full ({type(error).__name__}). Try again shortly."
        )
    code, status = error.response["Error"].get("Code"), error.response["ResponseMetadata"]["HTTPStatusCode"]
    if code in {"404", "NoSuchKey"}:
        return NotFoundError(f"The object store has no {key}.")
    if code == "NoSuchBucket":
        return StoreError("There is no such bucket (NoSuchBucket). Check its name, or run `sctop admin setup`.")
    if status >= 500 or {code, str(status)} & _PASSING:
        return UnavailableError(f"The object store is failing or full ({code}). Try again shortly.")
    return StoreError(
        f"The object store refused {error.operation_name} ({code}). An admin has to check the registry's keys, its "
        "region, and that its policy allows it to list, get, put and delete under this prefix."
    )

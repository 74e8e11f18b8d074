"""A store under an S3 prefix. Objects pass through temporary files, never whole through memory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from headrace_resources import aws
from headrace_resources.errors import HeadraceError, UsageError
from headrace_resources.stores import Entry
from headrace_resources.stores.scratch import scratch_file

_NOT_FOUND = ("404", "NoSuchKey")
# S3 takes 10,000 parts, each of at least 5 MiB but for the last.
_PART_BYTES = 32 * 2**20


def _entry(path: str, size: int, etag: str, modified: datetime) -> Entry:
    # Whole seconds, because a listing can be more precise than the header that `stat` reads.
    seconds = int(modified.timestamp())
    return Entry(path, size, f"{size}:{etag}:{seconds}", seconds)


class S3Store:
    def __init__(self, url: str) -> None:
        self.bucket, _, folder = url.removeprefix("s3://").rstrip("/").partition("/")
        if not self.bucket:
            raise UsageError(f"{url} names no bucket; give s3://bucket/prefix")
        self.prefix = f"{folder}/" if folder else ""
        self.url = url.rstrip("/")
        self._s3 = aws.client("s3")

    def list(self, prefix: str = "", after: str = "") -> Iterator[Entry]:
        start = {"StartAfter": self.prefix + after} if after else {}
        pages = self._s3.get_paginator("list_objects_v2")
        with aws.explained(self.url):
            for page in pages.paginate(Bucket=self.bucket, Prefix=self.prefix + prefix, **start):
                for found in page.get("Contents", []):
                    if not found["Key"].endswith("/"):  # The console's stand-in for a folder.
                        path = found["Key"].removeprefix(self.prefix)
                        yield _entry(path, found["Size"], found["ETag"], found["LastModified"])

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        with aws.explained(f"{self.url}/{path}"):
            try:
                yield
            except ClientError as error:
                if aws.error_code(error) == "InvalidObjectState":
                    raise HeadraceError(f"{self.url}/{path} is archived; restore it in S3 first") from None
                if aws.error_code(error) not in _NOT_FOUND:
                    raise
                # HEAD answers the same for a missing bucket, which must not pass for a deleted file.
                self._s3.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix + path, MaxKeys=1)
                raise FileNotFoundError(f"{self.url}/{path}") from None

    def stat(self, path: str) -> Entry | None:
        try:
            with self._reading(path):
                found = self._s3.head_object(Bucket=self.bucket, Key=self.prefix + path)
        except FileNotFoundError:
            return None
        return _entry(path, found["ContentLength"], found["ETag"], found["LastModified"])

    @contextmanager
    def local_copy(self, path: str) -> Iterator[Path]:
        with scratch_file(path) as file:
            with self._reading(path):
                self._s3.download_file(self.bucket, self.prefix + path, str(file))
            yield file

    def _upload_parts(self, file: Path, upload: dict[str, str]) -> Iterator[dict[str, Any]]:
        with file.open("rb") as content:
            for number, _ in enumerate(range(0, file.stat().st_size or 1, _PART_BYTES), 1):
                part = self._s3.upload_part(
                    **upload, PartNumber=number, Body=content.read(_PART_BYTES), ChecksumAlgorithm="CRC32"
                )
                yield {"PartNumber": number} | {
                    key: part[key] for key in part.keys() & {"ETag", "ChecksumCRC32"}
                }

    @contextmanager
    def writing(self, path: str) -> Iterator[Path]:
        """Always in parts, since only such an upload can be seen, and aborted, before it has any content."""
        upload, url = {"Bucket": self.bucket, "Key": self.prefix + path}, f"{self.url}/{path}"
        with aws.explained(url):
            upload["UploadId"] = self._s3.create_multipart_upload(**upload, ChecksumAlgorithm="CRC32")[
                "UploadId"
            ]
        try:
            with scratch_file(path) as file:
                yield file
                with aws.explained(url):
                    parts = list(self._upload_parts(file, upload))
                    self._s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
        except BaseException:
            with suppress(ClientError, BotoCoreError):  # The first error is the one to tell.
                self._s3.abort_multipart_upload(**upload)
            raise

    def abandon_writes(self) -> None:
        pages = self._s3.get_paginator("list_multipart_uploads")
        with aws.explained(self.url):
            for page in pages.paginate(Bucket=self.bucket, Prefix=self.prefix):
                for upload in page.get("Uploads", []):
                    with suppress(self._s3.exceptions.NoSuchUpload):  # It has just finished.
                        self._s3.abort_multipart_upload(
                            Bucket=self.bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                        )

    def delete(self, path: str) -> None:
        with aws.explained(f"{self.url}/{path}"):
            self._s3.delete_object(Bucket=self.bucket, Key=self.prefix + path)

"""Say why MLflow, its database or its bucket failed, and what to do about it."""

import re

from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from churn_core.errors import DechurnError, told
from churn_core.runtime.masking import without_secrets

STORE_ERRORS = (MlflowException, SQLAlchemyError)
_BUCKET_LIBRARIES = ("boto", "s3transfer", "google", "azure")
# MLflow gathers the errors of a folder's files, and keeps only their text.
_BUCKET_TEXT = re.compile(
    r"An error occurred \(\w+\) when calling .*|Could not connect to the endpoint URL.*|Failed to list artifacts in (?:s3|gs|wasbs)://.*"
)


def status_of(error: Exception) -> int | None:
    """Return the HTTP status behind an error, or None.

    A server's authentication layer answers in plain text, so MLflow gives that status only inside its message.
    """
    if type(error).__module__.startswith("requests"):  # from the server's artifacts
        return getattr(getattr(error, "response", None), "status_code", None)
    if not isinstance(error, MlflowException):
        return None
    quoted = re.search(r"failed with error code (\d{3})", error.message)
    return int(quoted[1]) if quoted else error.get_http_status_code()


def bucket_failure(error: Exception) -> DechurnError | None:
    if isinstance(error, ModuleNotFoundError) and str(error.name).startswith(_BUCKET_LIBRARIES):
        return DechurnError(
            f"The artifacts are in a bucket, and MLflow lacks its library for it: {error}.",
            "Install it: boto3 for S3, google-cloud-storage for Google Cloud, or azure-storage-blob for Azure.",
        )
    quoted = _BUCKET_TEXT.search(error.message) if isinstance(error, MlflowException) else None
    if not quoted and not type(error).__module__.startswith(_BUCKET_LIBRARIES):
        return None
    return DechurnError(
        f"The bucket that holds the artifacts failed: {quoted[0][:300] if quoted else told(error)}.",
        "Check its name, its address (MLFLOW_S3_ENDPOINT_URL) and your credentials, then run again.",
    )


def is_outage(error: Exception) -> bool:
    """Return whether the error means that files could not be reached, rather than that they are lost or unusable."""
    lost = re.search(r"An error occurred \((404|NoSuchKey)\)", str(error))
    return bool(bucket_failure(error) and not lost) or status_of(error) in (401, 403)


def is_store_failure(error: Exception) -> bool:
    """Return whether an error comes from MLflow, its database or its bucket."""
    return isinstance(error, STORE_ERRORS) or bool(status_of(error) or bucket_failure(error))


def explained(uri: str, error: Exception) -> DechurnError | None:
    """Turn a failure of the store into an error with a remedy. Return None for any other error."""
    if (failure := bucket_failure(error)) or not is_store_failure(error):
        return failure
    remedies = {
        401: "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN.",
        403: "Ask for EDIT on the model's experiment and on its registered model. dechurn prune needs MANAGE.",
    }
    first_line = without_secrets(str(error)).strip().partition("\n")[0]
    remedy = remedies.get(status_of(error) or 0, "Check that it is reachable and has disk space, then run again.")
    return DechurnError(f"MLflow at {uri} failed: {first_line[:300]}", remedy)

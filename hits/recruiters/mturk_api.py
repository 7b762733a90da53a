"""A client for Mechanical Turk's requester API.

It uses boto3 with retries disabled, because boto3's retries could repeat a payment.
"""

import functools
from collections.abc import Iterator
from typing import Any

from geobaseline.hits.recruiters.protocol import PlatformError, RateLimitError, RequestRejectedError
from geobaseline.hits.recruiters.retry import retry_request

PAGE_SIZE = 100
MAX_ERROR_LENGTH = 400


class MTurkApi:
    """The requester API at `endpoint_url`, or at boto3's default endpoint if that is empty."""

    def __init__(self, endpoint_url: str) -> None:
        self._endpoint_url = endpoint_url or None

    @functools.cached_property
    def _client(self) -> Any:
        import boto3  # Slow to import, and not needed to build a worker's completion.
        from botocore.config import Config

        config = Config(retries={"total_max_attempts": 1}, connect_timeout=5, read_timeout=15)
        return boto3.Session().client(
            "mturk", "us-east-1", endpoint_url=self._endpoint_url, config=config
        )

    def call_with_retries(self, operation: str, **parameters: object) -> Any:
        """Call the boto3 method `operation` with `parameters`, and retry it where that is safe."""
        request = functools.partial(self.call_once, operation, **parameters)
        return retry_request(request, idempotent=operation.startswith(("get_", "list_")))

    def paginate(self, operation: str, result_key: str, **parameters: object) -> Iterator[Any]:
        """Yield the records under `result_key` in every page of `operation` with `parameters`."""
        while True:
            response = self.call_with_retries(operation, MaxResults=PAGE_SIZE, **parameters)
            yield from response.get(result_key, [])
            if not response.get("NextToken"):
                return
            parameters["NextToken"] = response["NextToken"]

    def call_once(self, operation: str, **parameters: object) -> Any:
        """Call the boto3 method `operation` with `parameters`, and return the response.

        Raises:
            RateLimitError: If the request was throttled.
            RequestRejectedError: If the request was invalid, or there are no credentials.
            PlatformError: If the outcome is unknown.
        """
        from botocore import exceptions

        try:
            return getattr(self._client, operation)(**parameters)
        except exceptions.ClientError as error:
            detail = error.response["Error"].get("Message") or error
            error_message = f"MTurk responded to {operation}: {detail}"[:MAX_ERROR_LENGTH]
            status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
            if error.response["Error"].get("Code") == "ThrottlingException" or status == 429:
                raise RateLimitError(error_message) from None
            if 400 <= status < 500 and status != 408:
                raise RequestRejectedError(error_message) from None
            raise PlatformError(error_message) from None
        except exceptions.NoCredentialsError:
            raise RequestRejectedError(
                "boto3 found no keys for MTurk. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "or AWS_PROFILE."
            ) from None
        except exceptions.BotoCoreError as error:  # Its text can quote a header with a secret key.
            raise PlatformError(
                f"MTurk did not respond to {operation} ({type(error).__name__}). Amazon closed the "
                "service on 2026-09-30; pay.mturk_endpoint can name a compatible one."
            ) from None

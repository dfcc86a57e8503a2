"""The Hub client's errors, as advice."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from huggingface_hub import errors
from huggingface_hub.utils import httpx

from tert_zoo.zoo.address import Address

_LOG_IN = "run `hf auth login`, or set HF_TOKEN"


def is_passing(error: BaseException) -> str | None:
    """The reason, if the Hub could not answer for now. Any refusal is final, and no cached copy overrides it."""
    error = _real_cause(error)
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        return f"the Hub answered {status}" if status in (408, 429) or status >= 500 else None
    if isinstance(error, httpx.TransportError) and not isinstance(error, httpx.LocalProtocolError):
        return f"the Hub is out of reach ({type(error).__name__})"
    return None


def not_cached(address: Address, reason: str) -> NoReturn:
    raise FileNotFoundError(f"{address} is not in the cache, and {reason}; load it once online")


def _real_cause(error: BaseException) -> BaseException:
    """The client reports any failed download as a file that is missing from its cache."""
    return error.__cause__ or error if isinstance(error, errors.LocalEntryNotFoundError) else error


@contextmanager
def explained(address: Address) -> Iterator[None]:
    """No message repeats a header or a malformed request, either of which may hold the token."""
    try:
        try:
            yield
        except errors.LocalEntryNotFoundError as error:
            raise _real_cause(error) from None
    except errors.LocalTokenNotFoundError:
        raise PermissionError(f"publishing to {address.repo} needs a token that can write: {_LOG_IN}") from None
    except errors.RevisionNotFoundError:
        raise FileNotFoundError(f"{address.repo} has no branch, tag or commit {address.revision!r}") from None
    except errors.GatedRepoError:
        raise PermissionError(f"{address.repo} is gated; ask for access on its page, and {_LOG_IN}") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status == 401:
            raise PermissionError(
                f"the Hub got no valid token for {address.repo} (401), which may be private or misspelt; {_LOG_IN}"
            ) from None
        if status == 403:
            raise PermissionError(
                f"your token may not do this in {address.repo} (403); check the owner's name and the token's rights"
            ) from None
        if status == 404:
            raise FileNotFoundError(
                f"the Hub has no {address.repo} that your account can see (404); check its spelling"
            ) from None
        raise ConnectionError(f"the Hub answered {status} for {address}: {error.server_message}") from None
    except errors.FileMetadataError as error:
        raise ConnectionError(f"cannot download {address}: {error}") from None
    except errors.OfflineModeIsEnabled:
        raise ConnectionError(f"cannot reach {address} in offline mode; unset HF_HUB_OFFLINE") from None
    except httpx.TransportError as error:
        raise ConnectionError(
            f"cannot reach the Hub for {address} ({type(error).__name__}); check the connection"
        ) from None

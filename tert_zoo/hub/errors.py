"""The Hub client's errors, as advice."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import errors
from huggingface_hub.utils import httpx

from tert_zoo.hub.address import Address

_LOG_IN = "run `hf auth login`, or set HF_TOKEN"


@contextmanager
def explained(address: Address) -> Iterator[None]:
    """No message repeats a header or a malformed request, either of which may hold the token."""
    try:
        yield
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
    except (errors.RevisionResolutionError, errors.LocalEntryNotFoundError):
        raise FileNotFoundError(
            f"{address} is not in the cache, and the Hub is out of reach or offline mode is on; load it once online"
        ) from None
    except errors.OfflineModeIsEnabled:
        raise ConnectionError(f"cannot reach {address} in offline mode; unset HF_HUB_OFFLINE") from None
    except httpx.TransportError as error:
        raise ConnectionError(
            f"cannot reach the Hub for {address} ({type(error).__name__}); check the connection"
        ) from None

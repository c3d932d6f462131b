"""Files from the Hugging Face hub, by way of its cache."""

import logging
from pathlib import Path

from howsure.core.errors import HowsureError, cause


class NotInRepositoryError(HowsureError):
    """The repository is there, or may be, but this file is not."""


def download(repository: str, name: str, revision: str | None, kind: str = "model") -> Path:
    """The file's path in the cache. An error gives the cause alone, for callers to frame."""
    from huggingface_hub import errors, hf_hub_download

    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)  # or each retry is a warning of several lines
    try:
        return Path(hf_hub_download(repository, name, revision=revision, repo_type=kind))
    except errors.LocalEntryNotFoundError:
        raise NotInRepositoryError("the hub is out of reach or does not serve it") from None
    except errors.EntryNotFoundError:
        raise NotInRepositoryError(f"it has no {name}") from None
    except errors.GatedRepoError:
        raise HowsureError("it is gated; accept its terms, and run hf auth login") from None
    except errors.RevisionNotFoundError:
        raise HowsureError(f"it has no revision {revision}") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise HowsureError(f"the hub has no such {kind}") from None
    except Exception as error:  # the HTTP client's own errors share no base with the hub's
        raise HowsureError(cause(error)) from None
    finally:
        log.setLevel(level)

"""The fingerprint of a model that wraps another."""

from howsure.core.values import digest


def with_setting(fingerprint: str | None, setting: object) -> str | None:
    """None if the wrapped model has none, so that no output of the wrapper's is reused either."""
    return None if fingerprint is None else digest([fingerprint, setting])

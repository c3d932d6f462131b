"""The contract tests that howsure's own metrics and back ends pass, for a plug-in's to pass too.

Each raises AssertionError at the first fault, and otherwise returns what it checked. They need no
test framework.
"""

from howsure.testing.metrics import check_metric
from howsure.testing.models import check_model

__all__ = ["check_metric", "check_model"]

"""What each intervention moved, and what that says of the arrows."""

from skdag._responses.responses import find_responses, find_targets, find_total_responses
from skdag._responses.revision import revise

__all__ = ["find_responses", "find_targets", "find_total_responses", "revise"]

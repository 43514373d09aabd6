"""A stateful double of GitHub: its REST API and git transport, over a real bare repository."""

from .double import GitHubDouble
from .messages import Request
from .state import Issue, Pull, Ref

__all__ = ["GitHubDouble", "Issue", "Pull", "Ref", "Request"]

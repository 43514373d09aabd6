"""A real Gitea, with the same means to act and to go wrong as the double of GitHub."""

from .repository import GiteaRepository
from .server import PASSWORD, GiteaServer

__all__ = ["PASSWORD", "GiteaRepository", "GiteaServer"]

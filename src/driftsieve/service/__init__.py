"""The one way to a model, for the command line, the estimator and the server. Each command is composed here, once."""

from driftsieve.service.base import Service
from driftsieve.service.folder import FolderService
from driftsieve.service.memory import MemoryService

__all__ = ["FolderService", "MemoryService", "Service"]

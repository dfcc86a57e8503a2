from . import index
from .index import list_policies
from .loading import load, zoo_source

__all__ = ["index", "list_policies", "load", "zoo_source"]

"""Write a Mortise plugin as typed functions.

plugin = Plugin("greeter")

@plugin.tool(read_only=True)
def greet(name: str) -> str:
    '''Greets someone by name.'''
    return f"Hello, {name}!"
"""

from . import ask, context, http, kv, sql, storage
from .errors import Error
from .plugin import Plugin
from .results import Content, Page

__all__ = ["Content", "Error", "Page", "Plugin", "ask", "context", "http", "kv", "sql", "storage"]

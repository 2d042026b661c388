"""Write a Mortise plugin as typed functions.

plugin = Plugin("greeter")

@plugin.tool(read_only=True)
def greet(name: str) -> str:
    '''Greets someone by name.'''
    return f"Hello, {name}!"
"""

from . import ask, context, http, kv, platform, process, sql, storage
from .errors import Error
from .platform import Dataset, Report
from .plugin import Completion, Plugin
from .results import Content, Page

__all__ = ["Completion", "Content", "Dataset", "Error", "Page", "Plugin", "Report"]
__all__ += ["ask", "context", "http", "kv", "platform", "process", "sql", "storage"]

"""A server on the Python SDK, which speaks 2026-07-28 on stdio."""

from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, Resolve
from pydantic import BaseModel

server = MCPServer("notes", log_level="ERROR")
notes: list[str] = []


class Person(BaseModel):
    name: str


def ask_name() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


@server.tool()
async def add(text: str, context: Context) -> int:
    """Keeps a note, and counts the notes."""
    await context.report_progress(1, 2, "Halfway")
    notes.append(text)
    return len(notes)


@server.tool()
def greet(person: Annotated[Person, Resolve(ask_name)]) -> str:
    """Asks for a name."""
    return f"Hello, {person.name}!"


@server.resource("notes://{number}")
def note(number: int) -> str:
    """One note."""
    return notes[number]


server.run()

from dataclasses import dataclass

from mortise import Error, Plugin, http

API = "https://api.example.com"

plugin = Plugin(
    "my-plugin",
    version="0.1.0",
    permissions={"http": [API]},
    connection={
        "fields": [{"name": "token", "description": "An API token", "secret": True}],
        "auth": [{"type": "header", "name": "authorization", "prefix": "Bearer ", "field": "token", "origins": [API]}],
        "test": {"tool": "search_tickets", "arguments": {"query": "test"}},
    },
)


@dataclass
class Ticket:
    id: int
    title: str


@dataclass
class Found:
    tickets: list[Ticket]


@plugin.tool(read_only=True)
def search_tickets(query: str) -> Found:
    """Finds support tickets.

    Args:
        query: Words to look for.
    """
    response = http.get(f"{API}/tickets", query={"q": query})
    if response.status == 401:
        raise Error("reconnect", "The API refused the token.")
    if response.status != 200:
        raise Error("upstream", f"The API answered HTTP {response.status}.")
    return Found([Ticket(ticket["id"], ticket["title"]) for ticket in response.json()["items"]])

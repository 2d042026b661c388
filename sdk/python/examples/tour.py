from dataclasses import dataclass

from mortise import Completion, Dataset, Error, Plugin, Report, ask, context, http, kv, platform, process, sql, storage

plugin = Plugin(
    "tour",
    version="0.1.0",
    permissions={"http": ["https://api.example.com"]},
    optional_permissions={"sql": "read", "workspace": "read", "commands": ["wc -l <name>"], "datasets": ["ads/*"]},
)


@dataclass
class Greeting:
    text: str


@plugin.tool(read_only=True, view="ui://tour/card.html")
def greet(name: str, excited: bool = False) -> Greeting:
    """Greets someone by name.

    Args:
        name: Who to greet.
        excited: Whether to end on an exclamation mark.
    """
    if not name:
        raise Error("invalid_arguments", "Give a name to greet.")
    return Greeting(f"Hello, {name}{'!' if excited else '.'}")


@plugin.tool(read_only=True)
def download(url: str) -> str:
    """Gives a page's status and text."""
    response = http.get(url)
    return f"{response.status} {response.text}"


@plugin.tool
def count_visit() -> int:
    """Counts how often this tenant has called."""
    visits = int(kv.get("visits") or 0) + 1
    kv.set("visits", str(visits))
    return visits


@plugin.tool
def swap_note(note: str) -> str:
    """Keeps a note in storage, and gives as much of the one before as the caller takes."""
    before = storage.get("note") or b""
    storage.set("note", note.encode())
    return before[: context.result_budget()].decode(errors="ignore")


@plugin.tool(read_only=True)
def customers_in(city: str) -> list[str]:
    """Gives the names of the customers in a city."""
    return [name for (name,) in sql.run("select name from customers where city = $1", [city]).rows]


@plugin.tool(read_only=True)
def first_lines() -> dict[str, str]:
    """Gives the first line of each text file in the workspace."""
    return {path.name: path.read_text().partition("\n")[0] for path in context.workspace().glob("*.txt")}


@plugin.tool(read_only=True)
def count_lines(file: str) -> str:
    """Counts a file's lines with `wc`."""
    return process.run(["wc", "-l", file]).stdout.strip()


@dataclass
class Day:
    date: str
    campaignName: str


DAYS = Dataset("ads/campaign-days@1", Day)


@plugin.tool(read_only=True, report=Report("campaign_names", ttl_seconds=300, requires=[DAYS]))
def campaign_names() -> dict[str, list[str]]:
    """Lists the campaigns that ran in the last 30 days."""
    return {"names": sorted({day.campaignName for day in platform.rows(DAYS, {"days": 30})})}


@plugin.tool
def forget() -> list[str]:
    """Removes all that is kept for this tenant, and gives its keys."""
    keys = kv.keys()
    for key in keys:
        kv.delete(key)
    context.log("warning", f"forgot {context.tenant_id()}")
    return keys


@plugin.tool(read_only=True)
def work(steps: int) -> str:
    """Takes some steps, and reports each."""
    for step in range(1, steps + 1):
        context.progress(step, steps)
    return "done"


@dataclass
class Person:
    name: str


@plugin.tool(read_only=True)
def interview() -> str:
    """Asks the user's name."""
    person = ask.form("person", "What is your name?", Person)
    return f"Welcome, {person.name}." if person else "Welcome, stranger."


@plugin.tool
def crash() -> str:
    """Shows what a bug looks like."""
    return light_the_fuse()


def light_the_fuse() -> str:
    raise RuntimeError("the fuse was lit")


@plugin.prompt
def review(topic: str) -> str:
    """Asks for a review."""
    return f"Review {topic}."


@plugin.resource("notes://{id}")
def note(id: str) -> str:
    """A note, by its id."""
    return f"Note {id}"


@plugin.completions
def suggest(completion: Completion) -> list[str]:
    return [topic for topic in ["WASI", "WIT", "MCP"] if topic.startswith(completion.typed)]


@plugin.resource("ui://tour/card.html", ui={"csp": {"resourceDomains": ["https://fonts.example.com"]}})
def card() -> str:
    """The view of `greet`."""
    return "<p>A greeting.</p>"

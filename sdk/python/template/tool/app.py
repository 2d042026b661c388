from dataclasses import dataclass

from mortise import Error, Plugin

plugin = Plugin("my-plugin", version="0.1.0")


@dataclass
class Greeting:
    text: str


@plugin.tool(read_only=True)
def greet(name: str, excited: bool = False) -> Greeting:
    """Greets someone by name.

    Args:
        name: Who to greet.
        excited: Whether to end on an exclamation mark.
    """
    if not name:
        raise Error("invalid_arguments", "Give a name to greet.")
    return Greeting(f"Hello, {name}{'!' if excited else '.'}")

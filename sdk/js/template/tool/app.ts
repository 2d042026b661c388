import { Failure } from "#mortise";

/**
 * Greets someone by name.
 *
 * @param name Who to greet.
 * @param excited Whether to end on an exclamation mark.
 * @readOnly
 */
export function greet(name: string, excited = false): { text: string } {
  if (!name) throw new Failure("invalid_arguments", "Give a name to greet.");
  return { text: `Hello, ${name}${excited ? "!" : "."}` };
}

/** Granted commands, run in the tenant's workspace without a shell. */

import { host, type Output } from "./host.ts";

export type { Output };

/** A running command. The end of the call ends its whole process group. */
export interface Child {
  /** Waits for the command to end. Call it once. */
  wait(): Output;
}

/** Starts a program with its arguments. `directory` is the workspace unless given, and must be inside it. */
export function start(command: string[], directory?: string): Child {
  const child = host(({ process }) => process.start(command, directory));
  return { wait: () => host(() => child.wait()) };
}

/** Starts a program, and waits for it to end. */
export function run(command: string[], directory?: string): Output {
  return start(command, directory).wait();
}

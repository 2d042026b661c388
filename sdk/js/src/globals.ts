/** Mends the engine's globals. The build imports this before the plugin, whose packages may keep what they find. */

import { followingRedirects } from "./fetch.ts";

globalThis.fetch = followingRedirects(fetch);

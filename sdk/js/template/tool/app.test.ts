import assert from "node:assert/strict";
import test from "node:test";
import { greet } from "./app.ts";

test("greets by name", () => {
  assert.equal(greet("Ada", true).text, "Hello, Ada!");
});

import assert from "node:assert/strict";
import test from "node:test";
import { installHost } from "#mortise/testing";
import { searchTickets } from "./app.ts";

const API: Record<string, string> = {
  "https://api.example.com/tickets?q=login": '{"items": [{"id": 7, "title": "No login"}]}',
};

test("gives the tickets, or asks for a new token", () => {
  installHost({ http: ({ url }) => ({ status: 200, body: API[url] ?? "" }) });
  assert.deepEqual(searchTickets("login").tickets, [{ id: 7, title: "No login" }]);
  installHost({ http: () => ({ status: 401, body: "" }) });
  assert.throws(() => searchTickets("login"), { code: "reconnect" });
});

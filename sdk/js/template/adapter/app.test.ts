import assert from "node:assert/strict";
import test from "node:test";
import { installHost } from "#mortise/testing";
import { campaignDays } from "./app.ts";

const ROW = { day: "2026-03-09", id: "7", name: "Brand", spend: 1.5, impressions: 90, clicks: 4, conversions: 1 };
const PLATFORM: Record<string, object> = {
  "https://api.example.com/account?account=42": { currency: "EUR", zone: "Europe/Berlin" },
  "https://api.example.com/report?account=42&start=2026-03-03&end=2026-03-09": { rows: [ROW] },
};

test("gives spend in micros", () => {
  installHost({
    http: ({ url }) => ({ status: 200, body: JSON.stringify(PLATFORM[url]) }),
    settings: { account: "42" },
    today: "2026-03-10",
  });
  const page = campaignDays({ days: 7 });
  assert.partialDeepStrictEqual(page, { rows: [{ metrics: { costMicros: 1_500_000 } }], meta: { currency: "EUR" } });
});

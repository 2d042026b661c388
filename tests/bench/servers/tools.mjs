// Eight tools, as a user of either TypeScript SDK would register them. REPORT names the JSON that the reports return.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { z } from "zod";

const reportText = readFileSync(process.env.REPORT, "utf8");
const report = { content: [{ type: "text", text: reportText }], structuredContent: JSON.parse(reportText) };
const inputSchema = z.strictObject({
  platform: z.enum(["google", "meta", "tiktok", "sample"]),
  dateRange: z.enum(["last_7_days", "last_30_days", "last_90_days"]),
});
const REPORTS = ["account_health", "search_term_waste", "quality_score", "auction_insights", "pmax_breakdown", "budget_optimizer", "weekly_anomaly"];

export function withTools(server) {
  server.registerTool("ping", { description: "Checks that the server answers." }, () => {
    const pong = { ok: true, tenantId: "default", requestId: randomUUID(), serverTime: new Date().toISOString() };
    return { content: [{ type: "text", text: JSON.stringify(pong) }], structuredContent: pong };
  });
  for (const name of REPORTS) {
    server.registerTool(`get_${name}`, { description: `The ${name} report.`, inputSchema }, () => report);
  }
  return server;
}

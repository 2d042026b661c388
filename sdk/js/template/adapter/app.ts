import { context, Failure, http, type Manifest, type Page } from "#mortise";

const API = "https://api.example.com";

export const manifest: Manifest = {
  permissions: { http: [API] },
  connection: {
    fields: [
      { name: "account", description: "The ad account's id" },
      { name: "token", description: "An API token", secret: true },
    ],
    auth: [{ type: "header", name: "authorization", prefix: "Bearer ", field: "token", origins: [API] }],
    test: { dataset: "ads/campaign-days@1", query: { days: 1 } },
  },
};

interface Report {
  rows: {
    day: string;
    id: string;
    name: string;
    spend: number;
    impressions: number;
    clicks: number;
    conversions: number;
  }[];
  next?: string | null;
}

/** @dataset ads/campaign-days@1 */
export function campaignDays(query: { days: number }, cursor?: string): Page {
  const { currency, zone } = get<{ currency: string; zone: string }>("/account");
  const today = context.today(zone);
  const [start, end] = [daysBefore(today.date, query.days), daysBefore(today.date, 1)];
  const report = get<Report>("/report", { start, end, page: cursor });
  const rows = report.rows.map(({ day, id, name, spend, impressions, clicks, conversions }) => ({
    date: day,
    campaignId: id,
    campaignName: name,
    metrics: { costMicros: Math.round(spend * 1e6), impressions, clicks, conversions },
  }));
  return { rows, next: report.next ?? undefined, meta: { currency, timeZone: zone, end, validUntil: today.endsAt } };
}

function get<T>(path: string, query: http.Options["query"] = {}): T {
  const reply = http.get(API + path, { query: { account: context.settings().account, ...query } });
  if (reply.status === 200) return reply.json();
  if (reply.status === 401) throw new Failure("reconnect", "The platform refused the token.");
  if (reply.status === 429) throw new Failure("rate_limited", "The platform wants a pause.", { retryAfterSeconds: 60 });
  throw new Failure("upstream", `The platform answered HTTP ${reply.status}.`);
}

function daysBefore(date: string, days: number): string {
  return new Date(Date.parse(date) - days * 86_400_000).toISOString().slice(0, 10);
}

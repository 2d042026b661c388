import { Failure, http, type Manifest } from "#mortise";

const API = "https://api.example.com";

export const manifest: Manifest = {
  permissions: { http: [API] },
  connection: {
    fields: [{ name: "token", description: "An API token", secret: true }],
    auth: [{ type: "header", name: "authorization", prefix: "Bearer ", field: "token", origins: [API] }],
    test: { tool: "search_tickets", arguments: { query: "test" } },
  },
};

interface Ticket {
  id: number;
  title: string;
}

/**
 * Finds support tickets.
 *
 * @param query Words to look for.
 * @readOnly
 */
export function searchTickets(query: string): { tickets: Ticket[] } {
  const response = http.get(`${API}/tickets`, { query: { q: query } });
  if (response.status === 401) throw new Failure("reconnect", "The API refused the token.");
  if (response.status !== 200) throw new Failure("upstream", `The API answered HTTP ${response.status}.`);
  return { tickets: response.json<{ items: Ticket[] }>().items.map(({ id, title }) => ({ id, title })) };
}

/** What `app.ts` may export as `manifest`. The name, version and description are those in `package.json`. */
export interface Manifest {
  /** What the plugin asks for. A call gets the part of it that the operator granted. */
  permissions?: Permissions;
  /** What it can also use, which the operator grants only by name. */
  optionalPermissions?: Permissions;
  /** Limits in place of the host's, such as `{ timeout: "2m", memory: "512 MiB" }`. They need a grant too. */
  limits?: {
    timeout?: string;
    memory?: string;
    output?: string;
    response?: string;
    logs?: string;
    storage?: string;
    requests?: number;
    handles?: number;
  };
  /** What `mortise connect` asks a tenant for, and how the host attaches it to requests. */
  connection?: {
    fields: Field[];
    auth?: (Auth & { origins: string[] })[];
    test?: { dataset: string; query: unknown } | { tool: string; arguments: unknown };
    signIn?: SignIn;
  };
}

/** OAuth's authorization-code flow, which the host runs. `accessToken` or `refreshToken` names the field that it fills. */
interface SignIn {
  authorizeUrl: string;
  tokenUrl: string;
  scope?: string;
  accessToken?: string;
  refreshToken?: string;
  parameters?: Record<string, string>;
  noPkce?: boolean;
  names?: { client_id?: string; client_secret?: string; code?: string };
  jsonReplyKey?: string;
  extendGrant?: string;
  tokenProof?: string;
  accounts?: { fields: string[]; idsKey?: string };
}

interface Permissions {
  /** Origins, such as `https://api.example.com` or `https://*.example.com`. */
  http?: string[];
  /** Statements on the tenant's database. `mortise connect` then asks for its URL. */
  sql?: "read" | "write";
  /** The tenant's workspace. */
  workspace?: "read" | "write";
  /** Folders of the operator's choice, each mounted at `/mnt/NAME`. */
  folders?: Record<string, "read" | "write">;
  /** The host's environment variables, by name. `*` asks for whichever the operator names. */
  env?: string[];
  /** Patterns of commands, such as `npm run <name> -- ...`. */
  commands?: string[];
  /** The datasets that its reports read, such as `ads/*`. */
  datasets?: string[];
  /** Listing the caller's accounts, and running its `@accountReport`s on them. */
  accounts?: boolean;
  /** Asking the person at the host's machine. */
  approval?: boolean;
  /** Learning which user calls. */
  user?: boolean;
  /** Offering views. A `ui://` resource asks for these three by itself. */
  views?: boolean;
  viewOrigins?: string[];
  viewFeatures?: string[];
}

interface Field {
  name: string;
  description: string;
  /** The plugin never sees it. */
  secret?: boolean;
  optional?: boolean;
  shared?: boolean;
  pattern?: string;
}

/** `field`, `username`, `password`, `clientId`, `clientSecret` and `refreshToken` each name a field. */
type Auth =
  | { type: "header"; name: string; field: string; prefix?: string }
  | { type: "query"; name: string; field: string }
  | { type: "basic"; username: string; password: string }
  | { type: "oauth"; tokenUrl: string; clientId: string; clientSecret: string; refreshToken?: string; scope?: string };

// What the API sends. Used for type checking only.

interface Session {
  namespace: string;
  prefix: string | null;
  release: string;
  sandbox: boolean;
  assistant: boolean;
  metrics: "router" | "prometheus";
}

interface Diagnostic {
  severity: "error" | "warning" | "note";
  code: string;
  message: string;
  file: string | null;
  line: number | null;
  column: number | null;
  help: string | null;
}

interface FunctionSummary {
  name: string;
  environment: string | null;
  package: string | null;
  language: string | null;
  status: string;
  problem: string | null;
  route: string | null;
  methods: string[];
  routes: { methods: string[] }[];
  expires_at: string | null;
  cloned_from: string | null;
  version: string;
}

interface FunctionDetail extends FunctionSummary {
  code: string;
  code_error: string | null;
  file: string | null;
  files: string[];
  entrypoint: string;
  executor: string;
  built: boolean;
  variables: Record<string, string>;
  can_roll_back: boolean;
}

interface EnvironmentSummary {
  name: string;
  image: string;
  language: string | null;
  builder: string | null;
  version: number;
  poolsize: number | null;
}

interface PackageSummary {
  name: string;
  environment: string | null;
  status: string;
  built: boolean;
  created: string | null;
}

interface Trigger {
  name: string;
  function: string | null;
}

interface Inventory {
  functions: FunctionSummary[];
  environments: EnvironmentSummary[];
  packages: PackageSummary[];
  httptriggers: (Trigger & { route: string; methods: string[] })[];
  timetriggers: (Trigger & { cron: string; next_runs: string[] })[];
  mqtriggers: (Trigger & { topic: string; type: string | null })[];
  watchtriggers: (Trigger & { type: string })[];
}

interface Reply {
  status: number;
  latency_ms: number;
  response_raw: string;
  header_list: [string, string][];
  truncated: boolean;
}

interface Revision {
  number: number;
  time: string | null;
  message: string | null;
  files: { action: "create" | "update" | "delete"; path: string }[] | null;
}

interface Calls {
  calls: number;
  errors: number;
  seconds: number;
}

interface Point {
  time: string;
  calls: Calls | null;
}

interface UsageRow extends Calls {
  namespace: string;
  function: string | null;
  gb_seconds: number | null;
  cost: string | null;
  amount: string | null;
}

interface UsageReport {
  currency: string | null;
  rows: UsageRow[];
  tenants: UsageRow[];
  gaps: { from: string; to: string }[];
  notes: { message: string }[];
}

interface LogLine {
  pod?: string;
  container?: string;
  time: string | null;
  text: string;
}

/** A part of the page that follows the inventory. */
interface View {
  element: HTMLElement;
  update?: (inventory: Inventory) => void;
  /** Called when an outage has ended. */
  recover?: () => void;
}

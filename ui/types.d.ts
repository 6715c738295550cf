// What Rust sends, as `src-tauri/src/state.rs` and `crates/review` serialise it.

/** Other people's text: plain runs, and marks that stand for what would be invisible. */
export type Text = (string | { mark: string; danger: boolean })[];

export interface Problem {
  code: string;
  cause: Text;
  next: Text;
}

export type Phase =
  | { name: "starting" }
  | { name: "problem"; title: string; problem: Problem }
  | { name: "welcome"; suggested_name: string }
  | { name: "pair"; vault_changed: boolean }
  | { name: "recovery"; key: string }
  | { name: "offer"; address: string; vault: string }
  | { name: "compare"; code: string }
  | { name: "waiting"; code: string; needs_admin: boolean }
  | { name: "ready"; approver: string };

export type Sample = { name: "idle" | "running" } | { name: "ended"; heard: Text };

export type RequestState =
  | "pending"
  | "signed"
  | "approved"
  | "denied"
  | "withdrawn"
  | "expired"
  | "refused"
  | "spent"
  | "succeeded"
  | "failed"
  | "not_sent"
  | "unknown"
  | "released";

export interface Line {
  id: string;
  vault: string;
  state: RequestState;
  parked: boolean;
  kind: "tool" | "method" | "message" | "answer" | "trust";
  requester: Text;
  target: Text;
  command: Text;
  seq: number;
  crowd: number;
  signed_by: Text[];
  is_by_standing: boolean;
  note: Text | null;
  created_at: number;
}

export interface Vault {
  id: string;
  name: Text;
  url: string;
  is_local: boolean;
  is_connected: boolean;
  problem: Problem | null;
  alarm: Problem | null;
  keys: { id: string; kind: string; admin: boolean }[];
  frozen_at: number | null;
  standing: { id: string; used: number; bounds: Bounds }[];
  waiting: Line[];
  history: Line[];
}

export interface State {
  version: number;
  phase: Phase;
  unlocked: boolean;
  vaults: Vault[];
  settings: { lock_after_seconds: number };
  starts_at_login: boolean;
  wanted: { id: string; at: number } | null;
  link_problem: [number, Problem] | null;
  sample: Sample;
}

export type Aside =
  | { host: Text }
  | { resolved: Text }
  | { grouped: string }
  | { commands: { joiner: string; command: Text }[] }
  | { unsplit: string }
  | { diff: DiffLine[] }
  | { json: Field[] }
  | { binary: { media_type: string; bytes: number } };

export interface Field {
  depth: number;
  label: { key: Text } | { item: number } | "whole" | "more";
  value: { text: Text } | { literal: string } | { object: number } | { list: number };
  undeclared?: true;
  aside?: Aside;
  warnings?: Text[];
}

export interface Hazard {
  kind: string;
  path: string;
  place: Text;
  why: Text;
  field: number | null;
}

export interface ToolClaims {
  title: Text | null;
  description: Text | null;
  destructive: boolean;
  reads_only: boolean;
}

export interface Pin {
  change: "pin";
  target: Text;
  location: Text;
  was_at: Text | null;
  tools: { name: Text; rule: Rule; claims: ToolClaims; changes: DiffLine[] | null }[];
}

export type Rule = "pass" | "ask" | "block";

export interface DiffLine {
  sign: "-" | "+" | " " | "…";
  text: Text;
}

export interface Bounds {
  requester: Text;
  target: Text;
  location: Text;
  tools: { name: Text; arguments: { key: Text; is: string; value: Text }[] }[];
  uses: number;
  until: number;
}

export type Trust = Pin | Enrolment | ({ change: "stand" } & Bounds) | { change: "thaw" };

type ConstraintKind = "exactly" | "one_of" | "under" | "at_most" | "any";

export interface Offer {
  arguments: { label: Text; suggested: Typed; choices: [ConstraintKind, string][] }[];
  siblings: [string, Text][];
}

interface Typed {
  key: string;
  kind: string;
  value: string;
}

export type Amendment =
  | { rules: Rule[] }
  | { standing: { arguments: Typed[]; siblings: string[]; uses: number; seconds: number } };

export interface Search {
  words: string;
  states: string[];
  standing: boolean | null;
  before: number | null;
}

export interface ClientFile {
  client: string;
  path: string;
  shown_path: Text;
  servers: {
    name: Text;
    project: Text | null;
    state: "protected" | "unprotected" | "broken" | "skipped";
    reason: string | null;
  }[];
  is_tracked: boolean;
  problem: Text | null;
  changes: ["-" | "+", Text][];
}

export interface Connections {
  files: ClientFile[];
  hook: boolean | null;
  pins: { vault: string; key: string; target: Text; location: Text; rules: Rule[] }[];
}

export interface Enrolment {
  change: "enrol";
  name: Text;
  kind: string;
  code: Text;
  known_person: boolean;
  admin: boolean;
}

export interface Review {
  requester: Text;
  authenticated: boolean;
  action: string;
  command: Text;
  target: Text;
  principal: Text | null;
  location: Text;
  folder: Text | null;
  tool: ToolClaims | null;
  message: Text | null;
  trust: Trust | null;
  hazards: Hazard[];
}

export interface Shown {
  id: string;
  vault: string;
  digest: string;
  vault_name: Text;
  may_stand: boolean;
  takes_keychain: boolean;
  takes_passkey: boolean;
  people_needed: number;
  level: "click" | "verified";
  attested: { checked_at: number; expires_at: number } | null;
  expires_at: number;
  arming_ms: number;
  repeat_warning: string | null;
  review: Review;
  page_starts: number[];
  first_page: Field[];
}

export type Domain = "agent" | "bridge" | "vault" | "approver" | "guard" | "target";

export interface Scene {
  scene: string;
  title: string;
  promise: string;
  compromised: Domain | null;
}

export interface Stage {
  vault: string;
  members: { domain: Domain; holds: string; process: number | null }[];
  scenes: Scene[];
}

export interface Step {
  at: Domain;
  text: string;
  stop: string | null;
}

export interface Verdict extends Scene {
  held: boolean;
  paid: { to: string; amount: number }[];
  naive: { said: string; paid: Verdict["paid"] } | null;
  problem: string | null;
}

export type DemoEvent =
  | ({ type: "step" } & Step)
  | { type: "ask"; id: string; approve: boolean }
  | ({ type: "verdict" } & Verdict)
  | { type: "off_script" | "saved"; text: string };

/** Each command's arguments and answer. */
export interface Commands {
  next_state: [{ known: number | null }, State];
  start: [{}, void];
  set_up: [{ name: string; passphrase: string; recovery: boolean }, void];
  open: [{ vault: string; id: string }, Shown];
  page: [{ digest: string; index: number }, Field[]];
  close: [{}, void];
  approve: [{ digest: string; passphrase: string | null; amendment: Amendment | null }, string];
  deny: [{ vault: string; id: string; reason: string }, void];
  approve_with_passkey: [{ digest: string; amendment: Amendment | null }, string];
  offer: [{ digest: string }, Offer | null];
  freeze: [{}, void];
  thaw: [{ vault: string; at: number }, void];
  accept_history: [{ vault: string; passphrase: string }, void];
  end_standing: [{ vault: string; id: string }, void];
  history: [{ vault: string; search: Search }, Line[]];
  recall: [{ vault: string; id: string }, Shown];
  export: [{ vault: string; search: Search }, string];
  connections: [{}, Connections];
  protect: [{ file: string | null; on: boolean }, void];
  switch_hook: [{ on: boolean }, void];
  add_agent: [{ url: string; files: string[] }, string];
  reopen: [{ vault: string; key: string }, void];
  start_demo: [{}, Stage];
  order_demo: [{ vault: string; scene: string | null }, void];
  next_in_demo: [{ vault: string }, DemoEvent];
  stop_demo: [{}, void];
  start_at_login: [{ on: boolean }, void];
  lock: [{}, void];
  save_settings: [{ settings: State["settings"] }, void];
  change_passphrase: [{ old: string; new: string }, void];
  add_passkey: [{ vault: string; passphrase: string }, string | null];
  add_recovery_key: [{ vault: string; passphrase: string }, void];
  start_over: [{}, void];
  receive_link: [{ link: string }, void];
  accept_offer: [{ vault: string; name: string; passphrase: string }, void];
  confirm_code: [{}, void];
  use_recovery_key: [{ key: string }, void];
  cancel_pairing: [{}, void];
  unpair: [{ vault: string }, void];
  try_it: [{}, void];
}

declare global {
  interface Window {
    __TAURI__: { core: { invoke(command: string, args: object): Promise<any> } };
  }
}

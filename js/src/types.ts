// The JSON that Python sends (see widgets/blocks.py and widgets/explorer.py) and gets back.

export type Control = { name: string; label: string; help: string; secondary: boolean } & (
  | { type: "select"; options: string[]; value: string | null }
  | { type: "multi"; options: string[]; value: string[] }
  | { type: "number"; value: string }
  | { type: "slider"; options: string[]; value: string }
  | { type: "margins"; value: Margin[] }
);

/** Shares, or with no labels one mean. `own` holds the source's. */
export interface Margin {
  at: number;
  name: string;
  labels: string[];
  values: number[];
  own: number[];
  range: [number, number] | null;
}

export interface ChartBlock {
  type: "chart";
  title: string;
  alt: string;
  spec: string;
  values: Record<string, unknown>[];
}

export interface TableBlock {
  type: "table";
  caption: string;
  columns: { label: string; numeric: boolean }[];
  rows: string[][];
  highlight: number[];
}

export interface FramesBlock {
  type: "frames";
  label: string;
  labels: string[];
  frames: Block[][];
  start: number;
}

export type Block =
  | { type: "text"; text: string; tone: "lead" | "plain" | "muted" | "heading" }
  | { type: "note"; text: string; serious: boolean }
  | { type: "tiles"; tiles: { label: string; value: string; detail: string }[] }
  | { type: "code"; text: string }
  | { type: "controls"; controls: Control[] }
  | { type: "row"; blocks: Block[] }
  | { type: "details"; summary: string; blocks: Block[] }
  | ChartBlock
  | TableBlock
  | FramesBlock;

export type Specs = Record<string, Record<string, unknown>>;

export interface Cell {
  state: "target" | "shared" | "free" | "unobserved" | "empty";
  why: string;
  /** The short form of `why`, written in the cell. */
  remark: string;
  flagged?: boolean;
}

export interface Chip {
  name: string;
  kind: "feature" | "outcome" | "derived";
  movable: boolean;
}

export interface GridBlock {
  name: string;
  chips: Chip[];
}

export interface Grid {
  blocks: GridBlock[];
  rows: { name: string; size: string; cells: Cell[] }[];
  unused: string[];
  sentence: string;
}

export interface Status {
  running: boolean;
  blocking: boolean;
  done: number;
  total: number;
  label: string;
  marks: string[];
  message: string;
  stopped: boolean;
  undo: boolean;
  redo: boolean;
}

export interface Section {
  name: string;
  tabs: string[];
}

export interface Page {
  headline: Block[];
  sections: Section[];
  tab: string;
  blocks: Block[] | null;
  specs: Specs;
}

export interface State {
  controls: Control[];
  grid: Grid | null;
  status: Status | null;
  page: Page;
}

export type Command =
  | { type: "start" | "run" | "cancel" | "undo" | "redo" | "dismiss" | "add_block" }
  | { type: "tab"; name: string }
  | { type: "set"; name: string; value: string | string[] }
  | { type: "margin"; name: string; at?: number; values?: number[]; gesture?: number }
  | { type: "toggle"; population: string; block: string }
  | { type: "share_all"; block: string; shared: boolean }
  | { type: "move_column"; column: string; block: string | null }
  | { type: "move_block"; block: string; position: number }
  | { type: "rename_block"; block: string; name: string }
  | { type: "remove_block"; block: string };

export type Send = (command: Command) => void;

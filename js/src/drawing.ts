import { Error as ERRORS_ONLY, logger, parse, type Spec, View } from "vega";
import { expressionInterpreter } from "vega-interpreter";
import { compile, type TopLevelSpec } from "vega-lite";
import type { ChartBlock } from "./types";

const MOST_COMPILED = 64;
const WIDEST = 900;
const NARROW = 700;
const NO_ROOM_FOR_LEGENDS = 380;
const LEAST_PLOT = 130;
// Labels often differ only at their end.
const TIGHT_LABEL = {
  labels: { update: { text: { signal: "truncate(datum.label, 19, 'center')" } } },
};
const TIGHT_LINES = /\S.{0,24}(?=\s|$)|\S+/g;
const STACKED_STEP = 52;
const compiled = new Map<string, Spec>();

/** Compiling is the slow step, and a refit changes only the data, so compiled specs are kept. */
function compileOnce(name: string, spec: Record<string, unknown>, width: number): Spec {
  const [narrow, tight] = [width < NARROW, width < NO_ROOM_FOR_LEGENDS];
  const key = `${name} ${narrow} ${tight}`;
  const known = compiled.get(key);
  if (known) return known;
  const fit = stretches(spec) ? { autosize: { type: "fit-x", contains: "padding" } } : {};
  const whole = { ...spec, ...fit, ...(narrow && narrowed(spec)) } as unknown as TopLevelSpec;
  const fresh = compile(whole, { logger: logger(ERRORS_ONLY) }).spec;
  for (const legend of tight ? (fresh.legends ?? []) : []) legend.columns = 1;
  for (const axis of tight ? (fresh.axes ?? []) : []) {
    if (axis.orient === "left") axis.encode ??= TIGHT_LABEL;
    if (axis.orient !== "bottom") continue;
    axis.labelSeparation = 6;
    if (typeof axis.title === "string") axis.title = axis.title.match(TIGHT_LINES) ?? axis.title;
  }
  if (compiled.size >= MOST_COMPILED) compiled.delete(compiled.keys().next().value as string);
  compiled.set(key, fresh);
  return fresh;
}

/** A chart with the parameter `stacked` can set its words above each line, and not beside it. */
function narrowed(spec: Record<string, unknown>): object {
  const params = (spec.params ?? []) as { name: string }[];
  if (!params.some(({ name }) => name === "stacked")) return {};
  return { params: [{ name: "stacked", value: true }], height: { step: STACKED_STEP } };
}

/** Vega-Lite fits only single and layered views to a width; the rest are scaled by CSS. */
function stretches(spec: Record<string, unknown>): boolean {
  const encoding = (spec.encoding ?? {}) as object;
  const faceted = ["row", "column", "facet"].some((channel) => channel in encoding);
  return ("layer" in spec || "mark" in spec) && !faceted && !spec.usermeta;
}

export function createView(block: ChartBlock, spec: Record<string, unknown>, width: number): View {
  const runtime = parse(compileOnce(block.spec, spec, width), undefined, { ast: true });
  const view = new View(runtime, { renderer: "svg", expr: expressionInterpreter, hover: true });
  if (block.values.length > 0) view.data("table", structuredClone(block.values));
  return stretches(spec) ? view.width(Math.min(width, WIDEST)) : view;
}

/** Where labels have left the marks no room, draw wider; the page then scales the chart down. */
export async function drawWithRoom(view: View, width: number): Promise<void> {
  await view.runAsync();
  if (view.signal("autosize")?.type !== "fit-x") return;
  for (let more = 50; more <= 300 && view.width() < LEAST_PLOT; more += 50) {
    await view.width(width + more).runAsync();
  }
}

export async function download(view: View, name: string, format: "svg" | "png"): Promise<void> {
  const link = document.createElement("a");
  link.href = await view.toImageURL(format, format === "png" ? 3 : 1);
  link.download = `${name.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-") || "chart"}.${format}`;
  link.click();
}

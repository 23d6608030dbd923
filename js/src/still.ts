import type { AnyModel } from "@anywidget/types";

type Bundle = Record<string, string>;

/** The part of a JupyterLab notebook that holds the outputs. */
interface Outputs {
  length: number;
  get(index: number): { data: Bundle };
  set(index: number, output: object): void;
}
interface Manager {
  context?: { model: { cells: Iterable<{ outputs?: Outputs }> } };
}

/** A notebook that was reloaded has forgotten its display ids, and ignores Python's updates. */
export function replaceStaticCopy(model: AnyModel, data: Bundle): void {
  const name: string = model.get("_fallback_class");
  const cells = (model.widget_manager as Manager | undefined)?.context?.model.cells ?? [];
  for (const { outputs } of cells) {
    for (let index = 0; outputs && index < outputs.length; index++) {
      const html = outputs.get(index).data["text/html"];
      if (html?.includes(name) && html !== data["text/html"]) {
        outputs.set(index, { output_type: "display_data", data, metadata: {} });
      }
    }
  }
}

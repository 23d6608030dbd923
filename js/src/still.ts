import type { AnyModel } from "@anywidget/types";

interface Output {
  data: Record<string, string>;
}

/** The part of a JupyterLab notebook that holds the outputs. */
interface Outputs {
  length: number;
  get(index: number): Output;
  set(index: number, output: object): void;
}
interface Manager {
  context?: { model: { cells: Iterable<{ outputs?: Outputs }> } };
}

/** A notebook that was reloaded has forgotten its display ids, and ignores Python's updates. */
export function replaceStaticCopy(model: AnyModel, fresh: Output[]): void {
  const name: string = model.get("_fallback_class");
  const cells = (model.widget_manager as Manager | undefined)?.context?.model.cells ?? [];
  for (const { outputs } of cells) {
    for (let index = 0; outputs && index < outputs.length; index++) {
      const html = outputs.get(index).data["text/html"];
      if (!html?.includes(name)) continue;
      for (const [after, output] of fresh.entries()) {
        outputs.set(index + after, { output_type: "display_data", ...output });
      }
    }
  }
}

/** The words bear a class; the picture, which cannot, is the next output. */
export function hidingStaticCopy(model: AnyModel): string {
  const words = `.${model.get("_fallback_class")}`;
  const output = `.jp-OutputArea-child:has(${words}):not(:has(.sw))`;
  return `${words}, ${output}, ${output} + .jp-OutputArea-child {display: none !important}`;
}

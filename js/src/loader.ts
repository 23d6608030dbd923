// Each widget carries only this. The large runtime is sent once and shared by all of them.
import type { RenderProps } from "@anywidget/types";
import type { mountWidget } from "./widget";

export default {
  async render({ model, el, host }: RenderProps) {
    const runtime = await host.getWidget<{ mount: typeof mountWidget }>(model.get("_runtime"));
    return runtime.exports.mount(model, el);
  },
};

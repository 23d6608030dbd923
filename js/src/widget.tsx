import type { AnyModel } from "@anywidget/types";
import { render } from "preact";
import { App } from "./app";
import type { Send } from "./types";

const PATIENCE_MS = 3000;
const TRAITS = ["_controls", "_grid", "_status", "_page"];

/** Shows a model that Python keeps up to date, and returns the function that removes it. */
export function mountWidget(model: AnyModel, el: HTMLElement): () => void {
  let unanswered = false;
  let timer: number | undefined;
  let queued = false;
  let removed = false;

  const send: Send = (command) => {
    timer ??= window.setTimeout(() => {
      unanswered = true;
      paint();
    }, PATIENCE_MS);
    model.send(command);
  };

  function paint() {
    queued = false;
    if (removed) return;
    const [controls, grid, status, page] = TRAITS.map((name) => model.get(name));
    render(
      <App state={{ controls, grid, status, page }} send={send} live>
        <style>{`.${model.get("_fallback_class")}{display:none}`}</style>
        {unanswered && (
          <p class="sw-note" role="status">
            Waiting for Python: the kernel is busy or is not running.
          </p>
        )}
      </App>,
      el,
    );
  }

  // One message may change several traits; they are painted together.
  function schedule() {
    if (!queued) queueMicrotask(paint);
    queued = true;
  }

  function answered() {
    window.clearTimeout(timer);
    timer = undefined;
    if (unanswered) schedule();
    unanswered = false;
  }

  for (const name of TRAITS) model.on(`change:${name}`, schedule);
  model.on("msg:custom", answered);
  paint();
  // Containers and some hosts show a widget without telling Python, which has then not begun.
  if (model.get("_status")?.label === "") send({ type: "start" });

  return () => {
    removed = true;
    window.clearTimeout(timer);
    render(null, el);
  };
}

import type { AnyModel } from "@anywidget/types";
import { render } from "preact";
import { App } from "./app";
import { hidingStaticCopy, replaceStaticCopy } from "./still";
import type { Command, Grid, Page, Send, Status } from "./types";

const PATIENCE_MS = 3000;
const TRAITS = ["_controls", "_grid", "_status", "_page"];

interface Foreseen {
  command: Command;
  grid: Grid;
  page: Page;
}

const sameCommand = (first: Command, second: Command) =>
  JSON.stringify(Object.entries(first).sort()) === JSON.stringify(Object.entries(second).sort());

/** Shows a model that Python keeps up to date, and returns the function that removes it. */
export function mountWidget(model: AnyModel, el: HTMLElement): () => void {
  let unanswered = false;
  let timer: number | undefined;
  let queued = false;
  let removed = false;
  let unacknowledged = 0;
  // What Python said this command would show; painted until Python has answered.
  let foreseen: Foreseen | undefined;

  // A drag's latest step waits for the last one's answer, so that each answer gets painted.
  let waiting: Command | undefined;
  const isIdle = () => unacknowledged === 0 && !model.get("_status")?.running;

  const send: Send = (command) => {
    const isStep = (each?: Command) => (each?.type === "margin" ? each.gesture : undefined);
    if (waiting && isStep(waiting) !== isStep(command)) post(waiting);
    waiting = command;
    if (!isStep(command) || isIdle()) post(command);
    schedule();
  };

  const post: Send = (command) => {
    waiting = undefined;
    timer ??= window.setTimeout(() => {
      unanswered = true;
      paint();
    }, PATIENCE_MS);
    const ahead: Foreseen[] = unacknowledged++ === 0 ? model.get("_ahead") : [];
    foreseen = ahead.find((known) => sameCommand(known.command, command));
    if (foreseen) paint();
    model.send(command);
  };

  function paint() {
    queued = false;
    if (removed) return;
    if (waiting && isIdle()) post(waiting);
    const [controls, grid, status, page] = TRAITS.map((name) => model.get(name));
    render(
      <App
        state={{ controls, grid, status, page, ...foreseen }}
        send={send}
        live
        settled={isIdle()}
      >
        <style>{hidingStaticCopy(model)}</style>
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
    unacknowledged = Math.max(unacknowledged - 1, 0);
    schedule();
    foreseen = undefined;
    unanswered = false;
  }

  for (const name of TRAITS) model.on(`change:${name}`, schedule);
  model.on("msg:custom", (message) =>
    message.type === "still" ? replaceStaticCopy(model, message.outputs) : answered(),
  );
  paint();
  // Containers and some hosts show a widget without telling Python, which has then not begun.
  // And a state saved in mid-fit may have no Python behind it; asking brings that to light.
  const status: Status | null = model.get("_status");
  if (status?.label === "" || (status?.running && !status.blocking)) send({ type: "start" });

  return () => {
    removed = true;
    window.clearTimeout(timer);
    render(null, el);
  };
}

import type { ComponentChildren } from "preact";
import { Blocks } from "./blocks";
import { Session } from "./context";
import { Controls } from "./controls";
import { GridEditor } from "./grid/grid";
import { StatusBar } from "./status";
import { Tabs } from "./tabs";
import type { Send, State } from "./types";

declare const WIDGET_CSS: string;

interface Props {
  state: State;
  send: Send;
  live?: boolean;
  settled?: boolean;
  children?: ComponentChildren;
}

/** JupyterLab's shortcuts match the focused element itself, so marking the root is not enough. */
function keepKeys(event: FocusEvent) {
  (event.target as Element).setAttribute("data-lm-suppress-shortcuts", "true");
}

/** Any explorer: controls, perhaps a grid, progress, a headline and tabs. */
export function App({ state, send, live = false, settled = true, children }: Props) {
  const { controls, grid, status, page } = state;
  const busy = status?.running ?? false;

  function undoKeys(event: KeyboardEvent) {
    const typing = (event.target as HTMLElement).matches(
      "input[type=text], input[type=number], input[type=search]",
    );
    if (typing || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
    event.preventDefault();
    send({ type: event.shiftKey ? "redo" : "undo" });
  }

  return (
    <Session.Provider value={{ send, live, settled, specs: page.specs }}>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: a shortcut for the Undo button */}
      <div
        class="sw"
        data-lm-suppress-shortcuts="true"
        data-busy={busy}
        onKeyDown={undoKeys}
        onFocusIn={keepKeys}
      >
        {/* The styles travel with the widget because some hosts put it in a shadow root. */}
        <style>{WIDGET_CSS}</style>
        {controls.length > 0 && <Controls controls={controls} />}
        {grid && <GridEditor grid={grid} />}
        {status && <StatusBar status={status} />}
        <div class="sw-stack sw-headline" aria-live="polite">
          <Blocks blocks={page.headline} />
        </div>
        <Tabs page={page} busy={busy} />
        {children}
      </div>
    </Session.Provider>
  );
}

import { useContext, useLayoutEffect, useState } from "preact/hooks";
import { Blocks } from "./blocks";
import { Session } from "./context";
import { useUniqueId } from "./ids";
import { focusSibling, stepInRow } from "./keys";
import type { Page } from "./types";

export function Tabs({ page, busy }: { page: Page; busy: boolean }) {
  const { send } = useContext(Session);
  const id = useUniqueId();
  // The strip answers at once; the content follows when Python has it.
  const [chosen, choose] = useState(page.tab);
  useLayoutEffect(() => choose(page.tab), [page.tab]);
  const blocks = chosen === page.tab ? page.blocks : null;
  const content = blocks ? <Blocks blocks={blocks} /> : <p class="sw-muted">Computing…</p>;
  if (page.tabs.length < 2) return <div class="sw-stack sw-single">{content}</div>;

  function open(name: string) {
    choose(name);
    send({ type: "tab", name });
  }

  function move(event: KeyboardEvent, index: number) {
    const next = stepInRow(event.key, index, page.tabs.length);
    if (next === null) return;
    event.preventDefault();
    focusSibling(event, next);
    open(page.tabs[next] as string);
  }

  return (
    <div>
      <div class="sw-tabs" role="tablist" aria-label="Results">
        {page.tabs.map((name, index) => (
          <button
            key={name}
            type="button"
            role="tab"
            aria-selected={name === chosen}
            aria-controls={id}
            tabIndex={name === chosen ? 0 : -1}
            onClick={() => open(name)}
            onKeyDown={(event) => move(event, index)}
          >
            {name}
          </button>
        ))}
      </div>
      <div
        key={page.tab}
        id={id}
        class="sw-stack sw-panel"
        role="tabpanel"
        aria-label={chosen}
        aria-busy={busy}
        tabIndex={0}
      >
        {content}
      </div>
    </div>
  );
}

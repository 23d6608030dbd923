import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Blocks } from "./blocks";
import { Session } from "./context";
import { useUniqueId } from "./ids";
import { focusSibling, stepInRow } from "./keys";
import type { Page, Section } from "./types";

interface StripProps {
  label: string;
  look: string;
  panel: string;
  entries: Section[];
  chosen: string;
  open: (entry: Section) => void;
}

function Strip({ label, look, panel, entries, chosen, open }: StripProps) {
  function move(event: KeyboardEvent, index: number) {
    const next = stepInRow(event.key, index, entries.length);
    if (next === null) return;
    event.preventDefault();
    focusSibling(event, next);
    open(entries[next] as Section);
  }

  return (
    <div class={look} role="tablist" aria-label={label}>
      {entries.map((entry, index) => (
        <button
          key={entry.name}
          type="button"
          role="tab"
          title={entry.tabs.length > 1 ? entry.tabs.join(", ") : undefined}
          aria-selected={entry.tabs.includes(chosen)}
          aria-controls={panel}
          tabIndex={entry.tabs.includes(chosen) ? 0 : -1}
          onClick={() => open(entry)}
          onKeyDown={(event) => move(event, index)}
        >
          {entry.name}
        </button>
      ))}
    </div>
  );
}

export function Tabs({ page, busy }: { page: Page; busy: boolean }) {
  const { send } = useContext(Session);
  const id = useUniqueId();
  // The strip answers at once; the content follows when Python has it.
  const [chosen, choose] = useState(page.tab);
  const lastIn = useRef(new Map<string, string>()).current;
  useLayoutEffect(() => choose(page.tab), [page.tab]);
  const blocks = chosen === page.tab ? page.blocks : null;
  const content = blocks ? <Blocks blocks={blocks} /> : <p class="sw-muted">Computing…</p>;
  if (page.sections.length < 2) return <div class="sw-stack sw-single">{content}</div>;
  const section = page.sections.find(({ tabs }) => tabs.includes(chosen));

  function open({ name, tabs }: Section) {
    if (section) lastIn.set(section.name, chosen);
    const tab = tabs.find((each) => each === lastIn.get(name)) ?? (tabs[0] as string);
    choose(tab);
    send({ type: "tab", name: tab });
  }

  const shared = { panel: id, chosen, open };
  return (
    <div>
      <Strip label="Questions" look="sw-tabs" entries={page.sections} {...shared} />
      {section && section.tabs.length > 1 && (
        <Strip
          label={section.name}
          look="sw-subtabs"
          entries={section.tabs.map((name) => ({ name, tabs: [name] }))}
          {...shared}
        />
      )}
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

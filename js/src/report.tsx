import { render } from "preact";
import { useState } from "preact/hooks";
import { App } from "./app";
import { Blocks } from "./blocks";
import type { Block, Control, Grid, Section, Send, Specs } from "./types";

/** One precomputed state. `next[row][block]` is the design that a click on that cell leads to, or why there is none. */
interface Design {
  grid: Grid | null;
  next: (number | string | null)[][];
  headline: Block[];
  tabs: Record<string, Block[]>;
  sections: Section[];
}

interface Item {
  controls: Control[];
  designs: Design[];
  specs: Specs;
}

const NOT_REPORTED = "This is not the design that the author reported.";
const NEEDS_PYTHON =
  "This design was not computed for the report, so it needs Python. " +
  "The Code tab has the call to start from.";

function SavedExplorer({ item }: { item: Item }) {
  const [index, setIndex] = useState(0);
  const { grid, next, headline, tabs, sections } = item.designs[index] as Design;
  const names = Object.keys(tabs);
  const [tab, setTab] = useState(names[0] ?? "");
  const [message, setMessage] = useState("");
  const [unfolded, setUnfolded] = useState(false);

  const send: Send = (command) => {
    if (command.type === "tab") setTab(command.name);
    if (command.type !== "toggle" || !grid) return;
    const row = grid.rows.findIndex(({ name }) => name === command.population);
    const column = grid.blocks.findIndex(({ name }) => name === command.block);
    const design = next[row]?.[column] ?? null;
    setMessage(typeof design === "number" ? "" : (design ?? NEEDS_PYTHON));
    if (typeof design === "number") setIndex(design);
  };

  const marked = grid && {
    ...grid,
    rows: grid.rows.map((row, i) => ({
      ...row,
      cells: row.cells.map((cell, j) =>
        (cell.state === "shared" || cell.state === "free") && next[i]?.[j] == null
          ? { ...cell, why: "needs Python to change", remark: "needs Python" }
          : cell,
      ),
    })),
  };
  const open = names.includes(tab) ? tab : (names[0] ?? "");
  const notice = [message, index > 0 ? NOT_REPORTED : ""]
    .filter(Boolean)
    .map((text): Block => ({ type: "note", text, serious: text === message }));

  function goBack() {
    setIndex(0);
    setMessage("");
  }

  const page = {
    headline: [...notice, ...headline],
    sections: unfolded ? [] : sections,
    tab: open,
    blocks: unfolded ? [] : (tabs[open] ?? []),
    specs: item.specs,
  };
  return (
    <App state={{ controls: item.controls, grid: marked, status: null, page }} send={send}>
      {unfolded &&
        names.map((name) => (
          <div key={name} class="sw-stack">
            <h2 class="sw-section">{name}</h2>
            <Blocks blocks={tabs[name] ?? []} />
          </div>
        ))}
      <div class="sw-actions">
        {grid && index === 0 && (
          <span class="sw-muted">Click a cell to try another assumption.</span>
        )}
        {index > 0 && (
          <button type="button" onClick={goBack}>
            Back to the reported design
          </button>
        )}
        {names.length > 1 && (
          <button type="button" aria-pressed={unfolded} onClick={() => setUnfolded(!unfolded)}>
            Show every tab, for printing
          </button>
        )}
      </div>
    </App>
  );
}

/** Replaces each static summary of a saved page by its interactive version. */
export async function mountReport(encoded: string): Promise<void> {
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const items: Item[] = await new Response(json).json();
  document.querySelectorAll("[data-sw-item]").forEach((place, index) => {
    place.replaceChildren();
    render(<SavedExplorer item={items[index] as Item} />, place);
  });
  addEventListener("beforeprint", () => {
    for (const folded of document.querySelectorAll(".sw-stack > details")) {
      folded.setAttribute("open", "");
    }
  });
}

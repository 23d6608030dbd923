import { useContext, useRef, useState } from "preact/hooks";
import { Session } from "../context";
import type { Grid } from "../types";
import { GridCell } from "./cell";
import { Chips } from "./chips";
import { dropZone } from "./drag";
import { Refocus, useRefocus } from "./focus";
import { BlockHeader, sharedSet } from "./header";

const PAGE_ROWS = 8;
const clamp = (index: number, count: number) => Math.max(0, Math.min(index, count - 1));

/** Populations by blocks: which conditional laws each source is assumed to share. */
export function GridEditor({ grid }: { grid: Grid }) {
  const { send, live } = useContext(Session);
  const root = useRef<HTMLDivElement>(null);
  const refocus = useRefocus(root, grid);
  const [stop, setStop] = useState({ row: 1, column: 0 });
  const blocks = grid.blocks.map(({ name }) => name);
  // A block with many columns gets more room for its chips.
  const widths = grid.blocks.map(
    ({ chips }) =>
      `minmax(var(--sw-block-width, 124px), ${Math.min(1 + Math.floor(chips.length / 8), 5)}fr)`,
  );
  const row = clamp(stop.row, grid.rows.length);
  const column = clamp(stop.column, blocks.length);

  function navigate(event: KeyboardEvent) {
    if (!(event.target as Element).matches(".sw-cell")) return;
    const moves: Record<string, [number, number]> = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: [row, column - 1],
      ArrowRight: [row, column + 1],
      PageUp: [row - PAGE_ROWS, column],
      PageDown: [row + PAGE_ROWS, column],
      Home: [row, 0],
      End: [row, blocks.length - 1],
    };
    const move = moves[event.key];
    if (!move) return;
    event.preventDefault();
    const index = clamp(move[0], grid.rows.length) * blocks.length + clamp(move[1], blocks.length);
    root.current?.querySelectorAll<HTMLElement>(".sw-cell")[index]?.focus();
  }

  const sharing = (k: number) =>
    grid.rows.filter(({ cells }) => cells[k]?.state === "shared").map(({ name }) => name);

  return (
    <Refocus.Provider value={refocus}>
      <div ref={root} class="sw-editor" style={{ "--sw-columns": widths.join(" ") }}>
        <div
          class="sw-grid"
          role="grid"
          aria-label="What each population shares with the target"
          aria-multiselectable="true"
          onKeyDown={navigate}
        >
          <div class="sw-grid-head" role="row" tabIndex={-1}>
            <div class="sw-corner" role="columnheader" tabIndex={-1}>
              Population
            </div>
            {grid.blocks.map((block, index) => (
              <BlockHeader key={block.name} block={block} index={index} blocks={blocks} />
            ))}
          </div>
          <div class="sw-names" aria-hidden="true">
            <span />
            {blocks.map((name) => (
              <span key={name}>{name}</span>
            ))}
          </div>
          {grid.rows.map(({ name, size, cells }, i) => (
            <div key={name} role="row" tabIndex={-1}>
              <div class="sw-population" role="rowheader" title={name} tabIndex={-1}>
                <b>{name}</b>
                <span>{size}</span>
              </div>
              {cells.map((cell, j) => (
                <GridCell
                  key={blocks[j]}
                  cell={cell}
                  population={name}
                  block={blocks[j] as string}
                  column={j}
                  isTabStop={i === row && j === column}
                  onFocus={() => setStop({ row: i, column: j })}
                />
              ))}
            </div>
          ))}
          <div class="sw-sets" aria-hidden="true">
            <span />
            {blocks.map((name, k) => (
              <span key={name} title={sharedSet(k, sharing(k))}>
                {sharedSet(k, sharing(k))}
              </span>
            ))}
          </div>
        </div>
        {live && (
          <div
            class="sw-tray"
            {...dropZone(
              ({ kind, name }) =>
                kind === "column" && send({ type: "move_column", column: name, block: null }),
            )}
          >
            <span class="sw-muted">{grid.unused.length > 0 ? "Unused" : "No unused columns"}</span>
            {grid.unused.length > 0 && (
              <Chips
                chips={grid.unused.map((name) => ({ name, kind: "feature", movable: true }))}
                home={null}
                blocks={blocks}
              />
            )}
            <button type="button" class="sw-add" onClick={() => send({ type: "add_block" })}>
              + Block
            </button>
          </div>
        )}
        <p class="sw-assumption" aria-live="polite">
          {grid.sentence}
        </p>
      </div>
    </Refocus.Provider>
  );
}
